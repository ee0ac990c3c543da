package functions

import (
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/base/variant"
	"github.com/arrowstream/arrowstream/internal/io/format/jsonl"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func variantFunctions() []function {
	return []function{
		{"parse_json", "str", "Parses JSON as a variant. Malformed JSON, or a repeated key, is an error.", bindParseJSON},
		{"try_parse_json", "str", "Like parse_json, but NULL for malformed input.", tryVariant(bindParseJSON)},
		{"variant_get", "variant, path[, type]",
			"The part at a path such as `$.items[0].name`, cast to a type such as 'int'. It is NULL if there is no such part.", bindVariantGet},
		{"try_variant_get", "variant, path[, type]", "Like variant_get, but NULL for a value that cannot be cast.", tryVariant(bindVariantGet)},
		{":", "variant, path", "The part at a path, as a variant. Written v:items[0].name, and often followed by a cast such as ::int.",
			bindVariantPath},
		{"is_variant_null", "variant", "Whether a variant is JSON's null. It is false for SQL's NULL.", bindIsVariantNull},
		{"schema_of_variant", "variant", "The type of the value in a variant, such as `OBJECT<a: BIGINT>`.", bindSchemaOfVariant},
		{"to_variant_object", "expr", "Converts a struct, a map or an array to a variant. Structs and maps become objects.", bindToVariantObject},
	}
}

func holdsVariant(e expr.Expr) bool { return e.Type().Contains(types.KindVariant) }

// wantVariant requires a variant as the first argument. A string is not cast to one, because it would not be parsed.
func (c *call) wantVariant() {
	if c.kindOf(0) == types.KindString {
		c.report(fault.Failed("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "argument 1 of %s must be variant, not string", c.name).
			WithHint("convert JSON text with parse_json"))
	}
	c.want(types.Variant, types.String)
}

func bindParseJSON(c *call) expr.Expr {
	if kind := c.kindOf(0); kind != types.KindString && kind != types.KindNull {
		return c.mismatch(0, types.String)
	}
	c.want(types.String)
	return c.lifted(types.Variant, alwaysFails, func(r *run, args []arrow.Array) arrow.Array {
		documents, out := column.StringsOf(args[0]), column.NewBuilder(r.arena, r.dt, r.rows)
		var parser jsonl.VariantParser
		for row := 0; row < r.rows && r.err == nil; row++ {
			if r.valid.Null(row) {
				out.AppendNull()
			} else if err := parser.Parse(documents.Bytes(row), out); err != nil {
				out.AppendNull()
				r.malformedJSON(documents.String(row), err)
			}
		}
		return out.Finish()
	})
}

func (c *rowState) malformedJSON(document string, cause error) {
	if !c.raises {
		return
	}
	why := cause.Error()
	if e, ok := fault.Copy(cause); ok {
		why = e.Message
	}
	c.raise(fault.Failed("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", "malformed JSON %.80q: %s", document, why).
		WithHint("use try_parse_json to get NULL for malformed input"))
}

// A pathStep selects the element of an array at index or, if that is negative, the field of an object.
type pathStep struct {
	key   string
	index int
}

func parseVariantPath(path string) ([]pathStep, error) {
	var steps []pathStep
	rest, ok := strings.CutPrefix(path, "$")
	for ok && rest != "" {
		step := pathStep{index: -1}
		switch {
		case rest[0] == '.':
			end := 1 + strings.IndexAny(rest[1:]+".", ".[")
			step.key, rest, ok = rest[1:end], rest[end:], end > 1
		case strings.HasPrefix(rest, `['`), strings.HasPrefix(rest, `["`):
			quote := rest[1:2]
			step.key, rest, ok = strings.Cut(rest[2:], quote+"]")
			ok = ok && !strings.Contains(step.key, quote)
		case rest[0] == '[':
			digits, after := text.CutDigits(rest[1:])
			index, err := strconv.Atoi(digits)
			rest, ok = strings.CutPrefix(after, "]")
			step.index, ok = index, ok && err == nil
		default:
			ok = false
		}
		steps = append(steps, step)
	}
	if !ok {
		return nil, fault.Failed("INVALID_VARIANT_GET_PATH", "%.*q is not a path into a variant", quotedLength, path).
			WithHint("write $ and then any number of steps such as .name, ['name'] or [0]")
	}
	return steps, nil
}

func follow(v variant.Value, path []pathStep) variant.Value {
	for _, step := range path {
		if step.index < 0 {
			v = v.Field(step.key)
		} else {
			v = v.Element(step.index)
		}
	}
	return v
}

func bindVariantPath(c *call) expr.Expr {
	if c.kindOf(0) != types.KindVariant {
		return c.report(fault.Failed("COLUMN_IS_NOT_VARIANT_TYPE", "a path after a colon needs a variant, not %s", c.typeOf(0)).
			WithHint("use parse_json for JSON text, or a dot for the field of a struct"))
	}
	return c.apply("variant_get", c.args...)
}

func bindVariantGet(c *call) expr.Expr {
	c.wantVariant()
	to := types.Variant
	if len(c.args) == 3 {
		var err error
		if to, err = parseSchema(c.constantString(2)); err != nil {
			return c.report(err)
		}
	}
	convert := c.variantReader(to)
	if convert == nil {
		return c.report(c.noCast(types.Variant, to))
	}
	pathOf, compiling := prepare(c, 1, parseVariantPath)
	lenient, policy := c.try, alwaysFails
	if c.try || to.Kind == types.KindVariant {
		policy = compiling
	}
	c.try = false // A malformed path is an error for try_variant_get too.
	return c.lifted(to, policy, func(r *run, args []arrow.Array) arrow.Array {
		variants, paths := variant.ColumnOf(args[0]), column.StringsOf(args[1])
		parts := make([]variant.Value, r.rows)
		for row := r.next(0); row < r.rows; row = r.next(row + 1) {
			path, ok := pathOf(&r.rowState, paths.String(row))
			if !ok {
				return nil
			}
			parts[row] = follow(variants.At(row), path)
		}
		r.raises = !lenient
		return convert(r, parts)
	})
}

func bindIsVariantNull(c *call) expr.Expr {
	c.wantVariant()
	return c.custom(types.Boolean, neverFails, func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		variants := variant.ColumnOf(args[0])
		bits, out := column.NewBools(a, rows, nil)
		for row := range rows {
			if v := variants.At(row); v.Exists() && v.Kind() == variant.Null {
				bits.Set(row)
			}
		}
		return out, nil
	})
}

func bindToVariantObject(c *call) expr.Expr {
	from := c.typeOf(0)
	if !from.IsNested() || !variant.CanHold(from) {
		return c.report(fault.Failed("DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION", "to_variant_object cannot convert %s", from).
			WithHint("give it a struct, an array, or a map with strings as keys; CAST any other value AS VARIANT"))
	}
	return c.lifted(types.Variant, alwaysFails, encodeVariants(from))
}

var variantMember = types.Struct(
	types.Field{Name: "pos", Type: types.Int},
	types.Field{Name: "key", Type: types.String},
	types.Field{Name: "value", Type: types.Variant},
)

// bindVariantExplode returns an array that has a struct for each row of variant_explode.
func bindVariantExplode(c *call) expr.Expr {
	c.wantVariant()
	return c.lifted(types.Array(variantMember), neverFails, liftRows(func(r *run, args []arrow.Array) func(int) listResult {
		variants := variant.ColumnOf(args[0])
		var builder variant.Builder
		return func(row int) listResult {
			v := variants.At(row)
			if v.Kind() != variant.Object && v.Kind() != variant.Array {
				return listResult{}
			}
			members := v.Members()
			for i := range members.Len {
				column.Append(r.elements.Child(0), int32(i))
				if v.Kind() == variant.Object {
					r.elements.Child(1).AppendString(members.Key(i))
				} else {
					r.elements.Child(1).AppendNull()
				}
				r.copyVariant(&builder, members.Value(i), r.elements.Child(2))
				r.elements.EndStruct()
			}
			return listResult{}
		}
	}))
}
