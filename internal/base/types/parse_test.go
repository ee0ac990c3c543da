package types

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for ddl, want := range map[string]*Type{
		"LONG":                         Long,
		"varchar(10)":                  String,
		"Numeric":                      Decimal(10, 0),
		"dec(38, 38)":                  Decimal(38, 38),
		"timestamp without time zone":  TimestampNTZ,
		"interval":                     Calendar,
		"interval hour to second":      Interval(Hour, Second),
		"array<array<array<int>>>":     Array(Array(Array(Int))),
		"map<string, struct<>>":        Map(String, Struct()),
		"struct<a: int, `b``.c` date>": Struct(Field{"a", Int}, Field{"b`.c", Date}),
	} {
		for _, text := range []string{ddl, want.DDL()} {
			if got, err := Parse(text); err != nil || !got.Equal(want) {
				t.Errorf("%s: got %v, %v", text, got, err)
			}
		}
	}
}

func TestParseSchema(t *testing.T) {
	want := Struct(Field{"struct", Int}, Field{"b", String})
	for _, ddl := range []string{"struct INT NOT NULL, b STRING COMMENT 'x'", "STRUCT<struct: int, b: string>"} {
		if got, err := ParseSchema(ddl); err != nil || !got.Equal(want) {
			t.Errorf("%s: got %v, %v", ddl, got, err)
		}
	}
}

func TestParseSchemaErrors(t *testing.T) {
	for ddl, want := range map[string]string{
		"":                        "expected a column name",
		"a strng":                 `did you mean "string"?`,
		"a int b int":             `expected nothing more, found "b"`,
		"a array<int":             `expected ">"`,
		"a decimal(2, 3)":         "no room",
		"a decimal(99999999999)":  "expected a whole number",
		"a interval hour to year": "no interval from hour to year",
	} {
		if _, err := ParseSchema(ddl); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", ddl, err, want)
		}
	}
}
