package protobuf_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// An answer is an expression's type and its value as JSON, or else its error.
type answer struct{ Type, Value, Error string }

func evaluate(t *testing.T, expression string) answer {
	session := arrowstream.NewSession(arrowstream.Options{HTTPClient: http.DefaultClient})
	rows, err := arrowstream.Collect[answer](t.Context(), session.SQL(`SELECT typeof(v) AS type, '' AS error,
		to_json(array(v), map('ignoreNullFields', 'false', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')) AS value
		FROM (SELECT `+expression+" AS v)"))
	if err != nil {
		return answer{Error: err.Error()}
	}
	return rows[0]
}

func expectEach(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		if got := evaluate(t, c[0]); !strings.Contains(got.Value+got.Error, c[1]) || strings.Contains(got.Error, "hunter2") {
			t.Errorf("%s\n got %v\nwant %s", c[0], got, c[1])
		}
	}
}

// differences holds our answer, by a part of the expression, where Spark alters a value or fails needlessly. docs/protobuf.md lists them.
var differences = map[string]string{
	"X'0a0a08ffffffffffffffff7f'":         "in the field at, the value is out of range",
	"named_struct('u32', 4294967296L)":    "in the field u32, the value is out of range",
	"'2024-01-01 00:00:00.123456'":        `["0A0B088081C8AC06108094EF3A1205080110E807"]`,
	"'1969-12-31 23:59:59.5'":             `["0A1108FFFFFFFFFFFFFFFFFF011080CAB5EE01"]`,
	"'shop.Order.Note'":                   `[{"text":"a"}]`,
	"'enums.as.ints', 'true')), 'Scalars": "18FFFFFFFF0F20FFFFFFFFFFFFFFFFFF01",
	"'true')), 'Wrapped'":                 `["0A02080512030A01611A0B08FFFFFFFFFFFFFFFFFF01220208012A070A016112020801"]`,
	"'true')), 'Hollow'":                  `["080112001A00"]`,
}

// ourErrors holds what we say where Spark has no name for a condition, or one that we do not use.
var ourErrors = map[string]string{
	"INTERNAL_ERROR": "an array has a NULL", "Py4JJavaError": "cannot be written as a repeated field",
	"CANNOT_CONVERT_SQL_VALUE_TO_PROTOBUF_ENUM_TYPE": "the enum shop.Color has no",
}

// The answers are those of Spark 4.1.2 with spark-protobuf 4.1.4, as testdata/record.py has recorded them.
func TestAnswersAreSparks(t *testing.T) {
	t.Chdir("testdata")
	recorded, err := os.ReadFile("spark.jsonl")
	check.OK(t, err)
	met := map[string]bool{}
	for line := range strings.Lines(string(recorded)) {
		var spark struct {
			Expression string
			answer
		}
		check.OK(t, json.Unmarshal([]byte(line), &spark))
		agrees := func(got answer) bool { return got == spark.answer }
		if spark.Error != "" {
			agrees = func(got answer) bool { return strings.Contains(got.Error, cmp.Or(ourErrors[spark.Error], spark.Error)) }
		}
		for part, ours := range differences {
			if strings.Contains(spark.Expression, part) {
				met[part] = true
				agrees = func(got answer) bool { return strings.Contains(got.Value+got.Error, ours) }
			}
		}
		for _, expression := range []string{spark.Expression, strings.ReplaceAll(spark.Expression, "shop.desc", "shop.proto")} {
			if got := evaluate(t, expression); !agrees(got) {
				t.Errorf("%s\n  got %v\nSpark %v", expression, got, spark.answer)
			}
		}
	}
	if len(met) != len(differences) {
		t.Errorf("only these differences have a case: %v", met)
	}
}

const item = `syntax = "proto3"; message Item { int32 id = 1; }`

func TestWaysToGiveASchema(t *testing.T) {
	set, err := os.ReadFile("testdata/shop.desc")
	check.OK(t, err)
	t.Chdir(t.TempDir())
	check.OK(t, os.MkdirAll(filepath.Join("acme", "v1"), 0o777))
	for name, text := range map[string]string{
		"acme/item.proto":     "\uFEFF" + strings.ReplaceAll(item, ";", ";\r\n"),
		"acme/v1/order.proto": `syntax = "proto3"; import "acme/item.proto"; message Order { Item item = 500; }`,
		"broken.proto":        "syntax = \"proto3\";\nmessage Item { int32 id; }",
		"item.txt":            item,
	} {
		check.OK(t, os.WriteFile(name, []byte(text), 0o666))
	}
	expectEach(t, [][2]string{
		{fmt.Sprintf("from_protobuf(X'0801', 'Item', X'%x')", set), `[{"id":1,"name":null}]`},
		{"from_protobuf(X'0801', 'Item', '" + item + "')", `[{"id":1}]`},
		{"from_protobuf(NULL, NULL, '" + item + "', NULL)", `[null]`},
		{"from_protobuf(X'a21f020801', 'Order', 'acme/v1/order.proto')", `[{"item":{"id":1}}]`},
		{`from_protobuf(X'0a020801', 'M', 'syntax = "proto3"; import "confluent/meta.proto"; import "google/type/date.proto";
			message M { google.type.Date d = 1 [(confluent.field_meta).doc = "x"]; }').d.year`, "[1]"},
		{`from_protobuf(X'0a050a01611005', 'M', 'syntax = "proto3"; message M { repeated CountsEntry counts = 1;
			message CountsEntry { option map_entry = true; string key = 1; int32 value = 2; } }')`, `[{"counts":{"a":5}}]`},
		{`from_protobuf(X'', 'M', 'syntax = "proto3"; message M { int32 a = 1; int32 b = 1; }')`, "same tag"},
		{`from_protobuf(X'', 'M', 'import "other.proto"; message M {}')`, `the import "other.proto" was not found`},
		{"from_protobuf(X'', 'Item', 'broken.proto')", "broken.proto:2:"},
		{"from_protobuf(X'', 'Item', 'item.txt')", "it is not a descriptor set"},
		{"from_protobuf(X'', 'Item', 'absent.desc')", "PROTOBUF_DESCRIPTOR_FILE_NOT_FOUND"},
		{"from_protobuf(X'', 'Item', 'acme')", "is not a file"},
		{"from_protobuf(X'', 'com.acme.Item')", "there are no Java classes"},
		{"from_protobuf(X'', 'Itme', '" + item + "')", `did you mean "Item"`},
		{"from_protobuf(X'', 'Item', '" + item + "', map('enums.as.int', 'true'))", `did you mean "enums.as.ints"`},
		{`from_protobuf(X'', 'M', 'syntax = "proto3"; message M { M a = 1; M b = 2; M c = 3; M d = 4; }',
			map('recursive.fields.max.depth', '10'))`, "more than 100000 fields"},
		{"hex(to_protobuf(named_struct('numbers', array(), 'tags', array()), 'Order', " + fmt.Sprintf("X'%x'))", set), `[""]`},
	})
	rows, err := arrowstream.Collect[struct{ ID int32 }](t.Context(), arrowstream.NewSession(arrowstream.Options{}).SQL("SELECT 7 AS id").
		Select(fn.FromProtobuf(fn.ToProtobuf(fn.Expr("struct(id)"), "Item", item), "Item", item).As("m")).SelectExpr("m.id"))
	if err != nil || rows[0].ID != 7 {
		t.Errorf("the round trip in Go gave %v, %v", rows, err)
	}
}

func TestRegistry(t *testing.T) {
	registry := srfake.New(srfake.WithAuth("Bearer hunter2"))
	defer registry.Close()
	const orders = `syntax = "proto3"; import "item.proto";
		message Order { map<string, int32> m = 9; Item item = 1; message Note { string text = 1; } } message Refund { Item item = 1; }`
	registry.SeedSchema("item", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: item})
	registry.SeedSchema("orders", 1, 2, sr.Schema{
		Type: sr.TypeProtobuf, Schema: orders, References: []sr.SchemaReference{{Name: "item.proto", Subject: "item", Version: 1}},
	})
	registry.SeedSchema("avro", 1, 3, sr.Schema{Schema: `"int"`})
	registry.SeedSchema("json", 1, 4, sr.Schema{Type: sr.TypeJSON, Schema: `{"type": "object"}`})
	options := func(subject string) string {
		return fmt.Sprintf("map('schema.registry.address', '%s', 'schema.registry.subject', '%s', '%s', 'hunter2')",
			registry.URL(), subject, "confluent.schema.registry.bearer.auth.token")
	}
	read := func(data, message string) string {
		return fmt.Sprintf("from_protobuf(X'%s', %s, NULL, %s)", strings.ReplaceAll(data, " ", ""), message, options("orders"))
	}
	write := func(value, message, schema, subject string) string {
		return fmt.Sprintf("hex(to_protobuf(%s, %s, %s, %s))", value, message, schema, options(subject))
	}
	expectEach(t, [][2]string{
		{read("0000000002 00 0a020801", "NULL"), `[{"m":{},"item":{"id":1}}]`},
		{read("0000000002 0200 0a020801", "'Order'"), `"item":{"id":1}`},
		{read("0000000002 0202 0a020801", "'Refund'"), `[{"item":{"id":1}}]`},
		{read("0000000002 040000 0a0161", "'Order.Note'"), `[{"text":"a"}]`},
		{read("0000000002 040002 0a0161", "'Order.Note'"), `[{"text":"a"}]`},
		{read("0000000002 0202 0a020801", "NULL"), "the message Refund was written, which cannot be read as Order"},
		{read("0000000002 0208", "NULL"), "no message at the place [4]"},
		{read("0000000002", "NULL"), "which of the schema's messages"},
		{read("0000000003 00", "NULL"), "with schema 3, it is AVRO, not PROTOBUF"},
		{read("0a020801", "NULL"), "does not start with a zero byte"},
		{write("named_struct('item', named_struct('id', 1))", "NULL", "NULL", "orders"), `["0000000002000A020801"]`},
		{write("named_struct('text', 'a')", "'Order.Note'", "NULL", "orders"), `["00000000020400000A0161"]`},
		{write("named_struct('id', 1)", "'Item'", "NULL", "orders"), "only imports Item"},
		{write("named_struct('id', 1)", "'Item'", "'"+item+"'", "item"), `["0000000001000801"]`},

		{"from_json(from_registry_json(X'00000000047b2261223a317d'), 'a INT')", `[{"a":1}]`},
		{"from_registry_json(binary('{}'))", "does not start with a zero byte"},
		{"from_registry_json(binary('{}'), map('mode', 'PERMISSIVE'))", "[null]"},
		{"hex(to_registry_json('{}', NULL, " + options("json") + "))", `["00000000047B7D"]`},
		{`hex(to_registry_json('{}', '{"type": "array"}', ` + options("new") + "))", `["00000000057B7D"]`},
		{"to_registry_json('{}', NULL, " + options("avro") + ")", "it is AVRO, not JSON"},
	})
}
