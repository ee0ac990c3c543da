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
		{"from_json", "str, schema[, options]",
			"Parses JSON as a struct, array, map or variant, with NULL for values that do not match the schema. " +
				"The options include mode, timeZone, dateFormat and timestampFormat.",
			bindFromJSON},
		{"to_json", "expr[, options]",
			"Formats a struct, array, map or variant as JSON. " +
				"The options are ignoreNullFields, timeZone, dateFormat, timestampFormat and timestampNTZFormat.",
			bindToJSON},
		{"get_json_object", "json, path", "The text at a JSON path such as `$.items[0].name` or `$.items[*].id`, or NULL if there is none.",
			bindGetJSONObject},
		{"json_array_length", "json", "The number of elements in a JSON array, or NULL if the text is not an array.",
			scalar(types.Int, neverFails, liftRows(jsonArrayLength), types.String)},
		{"json_object_keys", "json", "The keys of a JSON object, or NULL if the text is not an object.",
			scalar(types.Array(types.String), neverFails, liftRows(jsonObjectKeys), types.String)},
		{"from_registry_json", "bin[, options]", "Removes the schema registry's header from a message, and gives the JSON text after it.",
			bindFromRegistryJSON},
		{"to_registry_json", "str, schema, options", "Adds the schema registry's header, with the id of the schema, to JSON text.",
			bindToRegistryJSON},
		{"schema_of_json", "json[, options]", "Infers the schema of a constant JSON document, in the form that from_json accepts.",
			bindSchemaOfJSON},
		{"from_csv", "str, schema[, options]",
			"Parses a CSV record as a struct, with NULL for values that do not match the schema. " +
				"The options include sep, quote, nullValue, mode and timestampFormat.",
			bindFromCSV},
		{"to_csv", "struct[, options]",
			"Formats a struct as a CSV record. The options include sep, quote, quoteAll, nullValue and timestampFormat.", bindToCSV},
		{"schema_of_csv", "str[, options]", "Infers the schema of a constant CSV record, in the form that from_csv accepts.", bindSchemaOfCSV},
	}
}

func bindToJSON(c *call) expr.Expr {
	t := c.typeOf(0)
	if !t.IsNested() && t.Kind != types.KindVariant {
		return c.refuse("DATATYPE_MISMATCH.INVALID_JSON_SCHEMA", "to_json takes a struct, an array, a map or a variant, not %s", t)
	}
	settings := render.JSONOptions{TimeZone: c.TimeZone}
	options := c.options(1)
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if err := setJSONOption(&settings, c.TimeParser, name, options[name]); err != nil {
			return c.report(err)
		}
	}
	return c.lifted(types.String, neverFails, formatRows(func(arr arrow.Array) render.Appender { return render.JSON(arr, t, settings) }))
}

func setJSONOption(o *render.JSONOptions, policy text.Policy, name, value string) (err error) {
	switch name {
	case "ignorenullfields":
		var ignore bool
		ignore, err = parseBoolOption("ignoreNullFields", value)
		o.KeepNulls = !ignore
	case "timezone":
		o.TimeZone, err = text.ParseZone(value)
	case "dateformat":
		o.DateFormat, err = policy.CompilePattern(value, text.InRecords)
	case "timestampformat":
		o.TimestampFormat, err = policy.CompilePattern(value, text.InRecords)
	case "timestampntzformat":
		o.TimestampNTZFormat, err = text.CompilePattern(value)
	default:
		known := []string{"dateFormat", "ignoreNullFields", "timeZone", "timestampFormat", "timestampNTZFormat"}
		err = unknownOption("to_json", name, known)
	}
	return err
}
