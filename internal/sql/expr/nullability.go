package expr

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// Nullability says where a value is known never to be NULL. The zero value allows NULL everywhere, so it is always safe.
//
// It only describes a result to users. No kernel, optimization or stored type depends on it.
type Nullability struct {
	NotNull bool
	// Parts describes a struct's fields, an array's element, or a map's key and value. It holds only in the rows where
	// the value itself is not NULL. A part beyond the end of the slice allows NULL everywhere.
	Parts []Nullability
}

// A NullRule derives the nullability of a call from that of its arguments.
type NullRule func(args []Nullability) Nullability

// NeverNull returns the nullability of a value that is never NULL, and has the given parts.
func NeverNull(parts ...Nullability) Nullability { return Nullability{NotNull: true, Parts: parts} }

// AllNotNull reports whether none of the values is ever NULL.
func AllNotNull(values []Nullability) bool {
	return !slices.ContainsFunc(values, func(n Nullability) bool { return !n.NotNull })
}

// Part returns the nullability of part i.
func (n Nullability) Part(i int) Nullability {
	if i < len(n.Parts) {
		return n.Parts[i]
	}
	return Nullability{}
}

// NotNullIf returns n with the same parts, for a value that is never NULL if the condition holds.
func (n Nullability) NotNullIf(condition bool) Nullability {
	n.NotNull = condition
	return n
}

// AnyOf returns the nullability of a value that may be any of the given ones, which have one type.
func AnyOf(values ...Nullability) Nullability {
	if len(values) == 0 {
		return NeverNull()
	}
	merged := values[0]
	for _, other := range values[1:] {
		parts := make([]Nullability, min(len(merged.Parts), len(other.Parts)))
		for i := range parts {
			parts[i] = AnyOf(merged.Parts[i], other.Parts[i])
		}
		merged = Nullability{NotNull: merged.NotNull && other.NotNull, Parts: parts}
	}
	return merged
}

// Nullabilities holds what is known about some columns. Any other column allows NULL everywhere.
type Nullabilities map[*Column]Nullability

// Of derives the nullability of an expression over the columns.
func (known Nullabilities) Of(e Expr) Nullability {
	switch e := e.(type) {
	case *Column:
		return known[e]
	case *Variable:
		return known[&e.Column]
	case *Literal:
		return NullabilityIn(e.Value, e.T, []int32{0}).NotNullIf(!e.IsNull() && !e.Nullable)
	case *Clock:
		return NeverNull()
	case *Call:
		return known.ofCall(e)
	case *Lambda:
		return known.Of(e.Body)
	case *Case:
		return AnyOf(append(known.OfEach(e.Then), known.Of(e.Else))...)
	case *Coalesce:
		args := known.OfEach(e.Args)
		return AnyOf(args...).NotNullIf(slices.ContainsFunc(args, func(n Nullability) bool { return n.NotNull }))
	case *And, *Or:
		return AnyOf(known.OfEach(Children(e))...)
	}
	return Nullability{}
}

// OfEach derives the nullability of each expression.
func (known Nullabilities) OfEach(exprs []Expr) []Nullability {
	derived := make([]Nullability, len(exprs))
	for i, e := range exprs {
		derived[i] = known.Of(e)
	}
	return derived
}

func (known Nullabilities) ofCall(call *Call) Nullability {
	if call.Nulls == nil {
		return Nullability{}
	}
	var args []Nullability
	for _, arg := range call.Args {
		if lambda, ok := arg.(*Lambda); ok && call.ParamNulls != nil {
			params := call.ParamNulls(args)
			for i, param := range lambda.Params {
				known[&param.Column] = params.Part(i)
			}
		}
		args = append(args, known.Of(arg))
	}
	return call.Nulls(args)
}

// NullabilityIn returns where the given rows of an array of type t hold no NULL.
func NullabilityIn(arr arrow.Array, t *types.Type, rows []int32) Nullability {
	valid := column.Valid(arr)
	present := slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return valid.Null(int(row)) })
	n := Nullability{NotNull: len(present) == len(rows)}
	switch t.Kind {
	case types.KindStruct:
		for i, field := range column.Fields(arr) {
			n.Parts = append(n.Parts, NullabilityIn(field, t.Fields[i].Type, present))
		}
	case types.KindArray:
		elements, indexes := elementsIn(arr, present)
		n.Parts = []Nullability{NullabilityIn(elements, t.Elem, indexes)}
	case types.KindMap:
		entries, indexes := elementsIn(arr, present)
		fields := column.Fields(entries)
		n.Parts = []Nullability{NullabilityIn(fields[0], t.Key, indexes), NullabilityIn(fields[1], t.Elem, indexes)}
	}
	return n
}

// elementsIn returns the elements of an array of lists, and the indexes of those that belong to the given rows.
func elementsIn(lists arrow.Array, rows []int32) (elements arrow.Array, indexes []int32) {
	offsets, elements := column.Elements(lists)
	for _, row := range rows {
		for i := offsets[row]; i < offsets[row+1]; i++ {
			indexes = append(indexes, i)
		}
	}
	return elements, indexes
}

// Mark returns the field with its nullability, and that of the fields inside it, set as n says.
func (n Nullability) Mark(field arrow.Field) arrow.Field {
	field.Nullable = !n.NotNull
	if len(n.Parts) == 0 {
		return field
	}
	switch dt := field.Type.(type) {
	case *arrow.StructType:
		fields := dt.Fields()
		for i := range fields {
			fields[i] = n.Part(i).Mark(fields[i])
		}
		field.Type = arrow.StructOf(fields...)
	case *arrow.ListType:
		field.Type = arrow.ListOfField(n.Part(0).Mark(dt.ElemField()))
	case *arrow.MapType:
		field.Type = arrow.MapOfFields(n.Part(0).NotNullIf(true).Mark(dt.KeyField()), n.Part(1).Mark(dt.ItemField()))
	}
	return field
}
