package functions

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/jsonl"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A jsonPath is a parsed JSON path. An invalid path matches nothing.
type jsonPath struct {
	jsonl.Path
	valid bool
}

func bindGetJSONObject(c *call) expr.Expr {
	c.want(types.String)
	pathOf, _ := prepare(c, 1, func(source string) (jsonPath, error) {
		path, valid := jsonl.ParsePath(source)
		return jsonPath{path, valid}, nil
	})
	return c.lifted(types.String, neverFails, liftRows(func(r *run, args []arrow.Array) func(int) string {
		var x jsonl.Extractor
		documents, paths := column.StringsOf(args[0]), column.StringsOf(args[1])
		return func(row int) string {
			path, _ := pathOf(&r.rowState, paths.String(row))
			value, found := x.Get(documents.Bytes(row), path.Path)
			r.nullIf(!found || !path.valid)
			return column.AsString(value)
		}
	}))
}

func jsonArrayLength(r *run, args []arrow.Array) func(int) int32 {
	var x jsonl.Extractor
	documents := column.StringsOf(args[0])
	return func(row int) int32 {
		n, ok := x.Length(documents.Bytes(row))
		r.nullIf(!ok)
		return int32(n)
	}
}

func jsonObjectKeys(r *run, args []arrow.Array) func(int) listResult {
	var x jsonl.Extractor
	documents := column.StringsOf(args[0])
	add := func(key []byte, _ func() []byte) { r.elements.AppendBytes(key) }
	return func(row int) listResult {
		before := r.elements.Len()
		if !x.Members(documents.Bytes(row), add) {
			r.elements.Truncate(before)
			r.null = true
		}
		return listResult{}
	}
}

func bindJSONTuple(c *call) expr.Expr {
	fields := make([]types.Field, len(c.args)-1)
	for i := range c.args {
		if c.kindOf(i) != types.KindString {
			return c.refuse("DATATYPE_MISMATCH.NON_STRING_TYPE", "all arguments of json_tuple must be strings")
		}
	}
	for i := range fields {
		fields[i] = types.Field{Name: "c" + strconv.Itoa(i), Type: types.String}
	}
	t := types.Struct(fields...)
	return c.apply("array", c.custom(t, neverFails, loop(jsonTuples).kernel(t, false)))
}

// jsonTuples parses each document once, however many keys are requested. If a key is repeated, its last value that is not null wins.
func jsonTuples(r *run, args []arrow.Array) arrow.Array {
	var x jsonl.Extractor
	out, documents, given := column.NewBuilder(r.arena, r.dt, r.rows), column.StringsOf(args[0]), column.Valid(args[0])
	keys, row := make([]stringList, len(args)-1), 0
	for i := range keys {
		keys[i] = stringListOf(args[i+1])
	}
	offer := func(key []byte, value func() []byte) {
		var text []byte
		read := false
		for i := range keys {
			if keys[i].valid.Null(row) || keys[i].strings.String(row) != string(key) {
				continue
			}
			if !read {
				text, read = value(), true
			}
			if text != nil {
				out.Child(i).Truncate(row)
				out.Child(i).AppendBytes(text)
			}
		}
	}
	for ; row < r.rows; row++ {
		if given.Null(row) || !x.Members(documents.Bytes(row), offer) {
			out.Truncate(row)
		}
		for i := range keys {
			appendNulls(out.Child(i), row+1-out.Child(i).Len())
		}
		out.EndStruct()
	}
	return out.Finish()
}

func bindSchemaOfJSON(c *call) expr.Expr {
	document := c.constantString(0)
	if len(c.options(1)) > 0 {
		return c.report(fault.Failed("UNSUPPORTED_FEATURE", "options of schema_of_json are not supported").WithHint("write the schema out"))
	}
	t, ok := jsonl.TypeOf([]byte(document))
	if !ok {
		return c.refuse("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", "%.*q is not JSON", quotedLength, document)
	}
	return expr.String(formatType(t))
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// formatType formats an inferred type as Spark does.
func formatType(t *types.Type) string {
	switch t.Kind {
	case types.KindArray:
		return "ARRAY<" + formatType(t.Elem) + ">"
	case types.KindMap:
		return "MAP<" + formatType(t.Key) + ", " + formatType(t.Elem) + ">"
	case types.KindStruct:
		fields := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			if !plainName.MatchString(field.Name) {
				field.Name = "`" + strings.ReplaceAll(field.Name, "`", "``") + "`"
			}
			fields[i] = field.Name + ": " + formatType(field.Type)
		}
		return "STRUCT<" + strings.Join(fields, ", ") + ">"
	}
	return strings.ToUpper(t.String())
}
