package expr

import (
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// Null returns the NULL of a type.
func Null(t *types.Type) *Literal {
	return &Literal{T: t, Value: column.NewNulls(column.Heap(), t.Arrow(), 1)}
}

// Fixed returns a constant of a fixed-width type. The Go type of value must have exactly the width of t.
func Fixed[T any](t *types.Type, value T) *Literal {
	return literal(t, func(b *column.Builder) { column.Append(b, value) })
}

// Bool returns TRUE or FALSE.
func Bool(value bool) *Literal {
	return literal(types.Boolean, func(b *column.Builder) { b.AppendBool(value) })
}

// String returns a string constant.
func String(value string) *Literal {
	return literal(types.String, func(b *column.Builder) { b.AppendString(value) })
}

// Binary returns a binary constant.
func Binary(value []byte) *Literal {
	return literal(types.Binary, func(b *column.Builder) { b.AppendBytes(value) })
}

func literal(t *types.Type, add func(*column.Builder)) *Literal {
	b := column.NewBuilder(column.Heap(), t.Arrow(), 1)
	add(b)
	return &Literal{T: t, Value: b.Finish()}
}

// IsNull reports whether the constant is NULL.
func (l *Literal) IsNull() bool { return column.Valid(l.Value).Null(0) }

// IsTrue reports whether the constant is the boolean TRUE.
func (l *Literal) IsTrue() bool {
	return l.T.Kind == types.KindBoolean && !l.IsNull() && column.Bools(l.Value).Get(0)
}

// Text returns the value of a string or binary constant that is not NULL.
func (l *Literal) Text() string { return column.StringAt(l.Value, 0) }

// Int returns the value of a constant that is not NULL and is stored as an integer. That covers the
// four integer types, dates, timestamps, and day-time and year-month intervals.
func (l *Literal) Int() int64 {
	switch column.Width(l.Value.DataType()) {
	case 1:
		return int64(column.Values[int8](l.Value)[0])
	case 2:
		return int64(column.Values[int16](l.Value)[0])
	case 4:
		return int64(column.Values[int32](l.Value)[0])
	}
	return column.Values[int64](l.Value)[0]
}
