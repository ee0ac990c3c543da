package widen

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestBetween(t *testing.T) {
	const refused = ""
	for _, c := range []struct {
		from, to    string
		rule        StructRule
		value, want string
	}{
		{"INT", "BIGINT", SameFields, `[1,null]`, `[1,null]`},
		{"BIGINT", "INT", AnyFields, `[1]`, refused},
		{"BIGINT", "DOUBLE", AnyFields, `[1]`, refused},
		{"INT", "DECIMAL(12,2)", SameFields, `[7]`, `["7"]`},
		{"INT", "DECIMAL(11,2)", SameFields, `[7]`, refused},
		{"DECIMAL(10,2)", "DECIMAL(9,2)", SameFields, `[1]`, refused},
		{"ARRAY<INT>", "ARRAY<BIGINT>", SameFields, `[[1,2],null,[]]`, `[[1,2],null,[]]`},
		{"STRUCT<a: INT>", "STRUCT<a: INT, b: INT>", SameFields, `[]`, refused},
		{"STRUCT<a: INT>", "STRUCT<b: INT, A: BIGINT>", MoreFields, `[{"a":1},null]`, `[{"A":1,"b":null},null]`},
		{"STRUCT<a: INT, b: INT>", "STRUCT<b: INT, a: INT>", MoreFields, `[]`, refused},
		{"STRUCT<a: INT, b: INT>", "STRUCT<b: INT>", AnyFields, `[{"a":1,"b":2}]`, `[{"b":2}]`},
	} {
		row, err := types.ParseSchema("x " + c.from + ", y " + c.to)
		check.OK(t, err)
		from, to := row.Fields[0].Type, row.Fields[1].Type
		got := refused
		if convert, ok := Between(from, to, c.rule); ok {
			converted, err := convert(columntest.Arena(t), columntest.Parse(t, from.Arrow(), c.value))
			check.OK(t, err)
			if !arrow.TypeEqual(converted.DataType(), to.Arrow()) {
				t.Errorf("%s to %s gives %s", c.from, c.to, converted.DataType())
			}
			got = columntest.JSON(t, converted)
		}
		if got != c.want {
			t.Errorf("%s to %s: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}
