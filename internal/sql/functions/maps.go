package functions

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

func mapFunctions() []function {
	return []function{
		{"struct", "[expr, ...]", "A struct of the values. Each field takes the name of its column or alias.", nil},
		{"named_struct", "[name, value, ...]", "A struct of the named values.", bindNamedStruct},
		{"map", "[key, value, ...]", "A map of the given keys and values. Keys must be distinct and not NULL.", bindMap},
		{"map_from_arrays", "keys, values", "A map built from an array of keys and an array of values, which must have the same length.",
			bindMapFromArrays},
		{"map_from_entries", "entries", "A map built from an array of structs, each with a key and a value.", bindMapFromEntries},
		{"map_concat", "[map, ...]", "A map with the entries of all the maps. No key may occur twice.", bindMapConcat},
		{"str_to_map", "str[, between[, within]]", "Parses text such as 'a:1,b:2' as a map. Both delimiters are regular expressions.",
			withDefault(1, expr.String(","), withDefault(2, expr.String(":"), bindStringToMap))},
		{"map_keys", "map", "The keys, as an array.", func(c *call) expr.Expr {
			return c.lifted(types.Array(c.mapArgument(0).Key), neverFails, elementField(0))
		}},
		{"map_values", "map", "The values, as an array.", func(c *call) expr.Expr {
			return c.lifted(types.Array(c.mapArgument(0).Elem), neverFails, elementField(1))
		}},
		{"map_entries", "map", "The entries, as an array of structs of key and value.", bindMapEntries},
		{"map_contains_key", "map, key", "Whether the map has the key.", func(c *call) expr.Expr {
			return c.apply("array_contains", c.apply("map_keys", c.args[0]), c.args[1])
		}},
	}
}

// pairs splits the arguments into those at even positions and those at odd positions.
func (c *call) pairs() (firsts, seconds []expr.Expr) {
	if len(c.args)%2 != 0 {
		c.refuse("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "%s takes its arguments in pairs, but has %d", c.name, len(c.args))
		return nil, nil
	}
	for pair := range slices.Chunk(c.args, 2) {
		firsts = append(firsts, pair[0])
		seconds = append(seconds, pair[1])
	}
	return firsts, seconds
}

func bindNamedStruct(c *call) expr.Expr {
	_, values := c.pairs()
	fields := make([]types.Field, len(values))
	for i, value := range values {
		fields[i] = types.Field{Name: c.constantString(2 * i), Type: value.Type()}
	}
	t := types.Struct(fields...)
	dt := t.Arrow()
	c.args = values
	return c.custom(t, neverFails, func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		return column.NewStruct(a, dt, rows, args, nil), nil
	})
}

func bindMap(c *call) expr.Expr {
	keys, values := c.pairs()
	c.unify(keys)
	c.unify(values)
	c.args = []expr.Expr{c.apply("array", keys...), c.apply("array", values...)}
	return bindMapFromArrays(c)
}

// buildMap returns a call that builds maps from the keys and values that gather extracts from a batch, and checks the keys.
func (c *call) buildMap(key, value *types.Type, gather func(*run, []arrow.Array) (offsets []int32, keys, values arrow.Array)) expr.Expr {
	if key.Contains(types.KindMap) || key.Contains(types.KindCalendar) || key.Contains(types.KindVariant) {
		return c.refuse("DATATYPE_MISMATCH.INVALID_MAP_KEY_TYPE", "a map cannot have keys of %s", key)
	}
	return c.lifted(types.Map(key, value), alwaysFails, func(r *run, args []arrow.Array) arrow.Array {
		offsets, keys, values := gather(r, args)
		if r.err == nil {
			r.checkKeys(offsets, keys, key)
		}
		if r.err != nil {
			return nil
		}
		entries := column.NewStruct(r.arena, r.dt.(*arrow.MapType).Elem(), keys.Len(), []arrow.Array{keys, values}, nil)
		return column.NewList(r.arena, r.dt, offsets, entries, r.valid)
	})
}

func bindMapFromArrays(c *call) expr.Expr {
	return c.buildMap(c.array(0).Elem, c.array(1).Elem, func(r *run, args []arrow.Array) (offsets []int32, keys, values arrow.Array) {
		offsets, keys = liveElements(r.arena, column.Mask(r.arena, args[0], r.valid))
		valueOffsets, values := liveElements(r.arena, column.Mask(r.arena, args[1], r.valid))
		if !slices.Equal(offsets, valueOffsets) {
			r.fail("", "the arrays of a map's keys and of its values differ in length")
		}
		return offsets, keys, values
	})
}

func bindMapFromEntries(c *call) expr.Expr {
	entry := c.array(0).Elem
	if len(entry.Fields) != 2 {
		return c.mismatch(0, "an array of structs of two fields")
	}
	key, value := entry.Fields[0].Type, entry.Fields[1].Type
	return c.buildMap(key, value, func(r *run, args []arrow.Array) (offsets []int32, keys, values arrow.Array) {
		r.valid = withoutNullElements(r, args[0])
		offsets, entries := liveElements(r.arena, column.Mask(r.arena, args[0], r.valid))
		parts := column.Fields(entries)
		return offsets, parts[0], parts[1]
	})
}

func bindStringToMap(c *call) expr.Expr {
	c.want(types.String)
	c.args = []expr.Expr{c.apply("split", c.args[0], c.args[1]), c.args[2]}
	within, _ := prepare(c, 1, compileRegex)
	return c.buildMap(types.String, types.String, func(r *run, args []arrow.Array) (offsets []int32, keys, values arrow.Array) {
		offsets, elements := liveElements(r.arena, column.Mask(r.arena, args[0], r.valid))
		pairs, delimiters := column.StringsOf(elements), column.StringsOf(args[1])
		before := column.NewBuilder(r.arena, elements.DataType(), elements.Len())
		after := column.NewBuilder(r.arena, elements.DataType(), elements.Len())
		for row := range r.rows {
			for i := int(offsets[row]); i < int(offsets[row+1]); i++ {
				re, ok := within(&r.rowState, delimiters.String(row))
				if !ok {
					return nil, nil, nil
				}
				key, value, found := r.cut(re, pairs.String(i))
				before.AppendString(key)
				if found {
					after.AppendString(value)
				} else {
					after.AppendNull()
				}
			}
		}
		return offsets, before.Finish(), after.Finish()
	})
}

func bindMapConcat(c *call) expr.Expr {
	c.optional(0, c.cast(c.apply("map"), types.Map(types.String, types.String)))
	for i := range c.args {
		c.mapArgument(i)
	}
	c.unify(c.args)
	for i, arg := range c.args {
		c.args[i] = c.apply("map_entries", arg)
	}
	return c.apply("map_from_entries", concatArrays(c))
}

// checkKeys fails if a map's key is NULL or repeats.
func (r *run) checkKeys(offsets []int32, keys arrow.Array, t *types.Type) {
	if column.Valid(keys).Nulls(keys.Len()) > 0 {
		r.fail("NULL_MAP_KEY", "a map cannot have a NULL key")
	}
	order, all := vector.Comparator(keys, keys), vector.Sequence(r.arena, 0, keys.Len())
	compare := func(i, j int32) int { return order(int(i), int(j)) }
	for row := 0; row < r.rows && r.err == nil; row++ {
		list := all[offsets[row]:offsets[row+1]]
		slices.SortFunc(list, compare)
		for i := 1; i < len(list) && r.err == nil; i++ {
			if compare(list[i-1], list[i]) == 0 {
				r.fail("DUPLICATED_MAP_KEY", "a map has the key %s twice", render.Text(keys, t, nil)(nil, int(list[i])))
			}
		}
	}
}

func bindMapEntries(c *call) expr.Expr {
	return c.lifted(types.Array(entryType(c.mapArgument(0))), neverFails, func(r *run, args []arrow.Array) arrow.Array {
		offsets, entries := column.Elements(args[0])
		return column.NewList(r.arena, r.dt, offsets, column.Retype(r.arena, entries, r.dt.(*arrow.ListType).Elem()), r.valid)
	})
}

// options returns an argument that must be a constant map of strings, with its keys in lower case.
func (c *call) options(i int) map[string]string {
	if i >= len(c.args) {
		return nil
	}
	coerced, ok := c.Coerce(c.args[i], types.Map(types.String, types.String))
	var literal *expr.Literal
	if ok {
		literal, ok = constant(coerced)
	}
	if !ok {
		c.refuse("INVALID_OPTIONS.NON_MAP_FUNCTION", "the options of %s must be a constant, such as map('name', 'value')", c.name)
		return nil
	}
	offsets, entries := column.Elements(literal.Value)
	parts, options := column.Fields(entries), map[string]string{}
	for entry := int(offsets[0]); entry < int(offsets[1]); entry++ {
		if parts[1].IsValid(entry) {
			options[strings.ToLower(column.StringAt(parts[0], entry))] = column.StringAt(parts[1], entry)
		}
	}
	return options
}

func unknownOption(function, name string, known []string) error {
	unknown := fault.Failed("INVALID_OPTIONS", "%s has no option %q", function, fault.OptionName(name))
	if fault.IsLikeOption(name, known) {
		return unknown.WithHint("%s", fault.Suggest(name, known))
	}
	return unknown.WithHint("alternate names and values, and choose from %s", strings.Join(known, ", "))
}
