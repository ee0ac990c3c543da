package functions

import (
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func jsonFunctions() []function {
	return []function{
		{"from_json", "str, schema[, options]", "JSON as a struct, array or map, with NULL for what does not fit. Among the options are mode, timeZone, dateFormat and timestampFormat.", bindFromJSON},
		{"to_json", "expr[, options]", "A struct, array or map as JSON. The options are ignoreNullFields, timeZone, dateFormat, timestampFormat and timestampNTZFormat.", bindToJSON},
		{"get_json_object", "json, path", "The text at a path such as `$.items[0].name` or `$.items[*].id`, or NULL.", bindGetJSONObject},
		{"json_array_length", "json", "The count of a JSON array's elements, or NULL for anything else.", scalar(types.Int, neverFails, liftRows(jsonArrayLength), types.String)},
		{"json_object_keys", "json", "A JSON object's keys, or NULL for anything else.", scalar(types.Array(types.String), neverFails, liftRows(jsonObjectKeys), types.String)},
		{"from_registry_json", "bin[, options]", "The JSON that follows a schema registry's frame, as text.", bindFromRegistryJSON},
		{"to_registry_json", "str, schema, options", "JSON behind the frame of its schema in a registry.", bindToRegistryJSON},
		{"schema_of_json", "json[, options]", "The type of a constant document, as from_json takes it.", bindSchemaOfJSON},
		{"from_csv", "str, schema[, options]", "A record as a struct, with NULL for what does not fit. Among the options are sep, quote, nullValue, mode and timestampFormat.", bindFromCSV},
		{"to_csv", "struct[, options]", "A struct as a record. Among the options are sep, quote, quoteAll, nullValue and timestampFormat.", bindToCSV},
		{"schema_of_csv", "str[, options]", "The type of a constant record, as from_csv takes it.", bindSchemaOfCSV},
	}
}

func bindToJSON(c *call) expr.Expr {
	t := c.typeOf(0)
	if !t.IsNested() {
		return c.refuse("DATATYPE_MISMATCH.INVALID_JSON_SCHEMA", "to_json takes a struct, an array or a map, not %s", t)
	}
	settings := render.JSONOptions{TimeZone: c.TimeZone}
	options := c.options(1)
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if err := setJSONOption(&settings, name, options[name]); err != nil {
			return c.report(err)
		}
	}
	return c.lifted(types.String, neverFails, printed(func(arr arrow.Array) render.Appender { return render.JSON(arr, t, settings) }))
}

func setJSONOption(o *render.JSONOptions, name, value string) (err error) {
	switch name {
	case "ignorenullfields":
		var ignore bool
		ignore, err = parseSwitch("ignoreNullFields", value)
		o.KeepNulls = !ignore
	case "timezone":
		o.TimeZone, err = text.ParseZone(value)
	case "dateformat":
		o.DateFormat, err = text.CompilePattern(value)
	case "timestampformat":
		o.TimestampFormat, err = text.CompilePattern(value)
	case "timestampntzformat":
		o.TimestampNTZFormat, err = text.CompilePattern(value)
	default:
		known := []string{"dateFormat", "ignoreNullFields", "timeZone", "timestampFormat", "timestampNTZFormat"}
		err = unknownOption("to_json", name, known)
	}
	return err
}
