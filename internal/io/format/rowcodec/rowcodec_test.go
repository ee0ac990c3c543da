package rowcodec

import (
	"errors"
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestAppendersCountRowsFromTheStartOfASlice(t *testing.T) {
	numbers := array.NewSlice(columntest.Parse(t, arrow.PrimitiveTypes.Int32, `[1,2,3]`), 1, 3)
	words := array.NewSlice(columntest.Parse(t, arrow.BinaryTypes.String, `["a","b","c"]`), 1, 3)
	appendNumber := Fixed(func(buf []byte, n int32) ([]byte, error) { return fmt.Append(buf, n), nil })(numbers)
	appendWord := Bytes(func(buf, word []byte) ([]byte, error) { return append(buf, word...), nil })(words)
	buf, err := appendNumber(nil, 1)
	check.OK(t, err)
	buf, err = appendWord(buf, 0)
	check.OK(t, err)
	if string(buf) != "3b" {
		t.Errorf("got %q, want 3b", buf)
	}
}

func TestNestedFieldsFormOnePath(t *testing.T) {
	err := InField("order", InField("price", errors.New("the value is NULL")))
	check.Error(t, err, "in the field order.price, the value is NULL")
}
