package functions

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/base/variant"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/kernels"
)

// toVariant casts to a variant. Structs and maps need to_variant_object, because an object does not keep the order of its fields.
func (k caster) toVariant(from *types.Type) conversion {
	if !variant.CanHold(from) || from.Contains(types.KindStruct) || from.Contains(types.KindMap) {
		return conversion{}
	}
	return k.checked(types.Variant, encodeVariants(from))
}

func encodeVariants(from *types.Type) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		encode, out := variant.NewEncoder(args[0], from), column.NewBuilder(r.arena, r.dt, r.rows)
		var builder variant.Builder
		for row := range r.rows {
			if r.valid.Null(row) {
				out.AppendNull()
				continue
			}
			encode(&builder, row)
			r.finishVariant(&builder, out)
		}
		return out.Finish()
	}
}

func (c *rowState) finishVariant(b *variant.Builder, out *column.Builder) {
	if err := b.Finish(out); err != nil {
		out.AppendNull()
		c.raise(err)
	}
}

// copyVariant appends a part of a variant as a variant of its own, whose metadata has only the keys that it uses.
func (c *rowState) copyVariant(b *variant.Builder, part variant.Value, out *column.Builder) {
	b.Value(part)
	c.finishVariant(b, out)
}

// fromVariant casts a variant. As in Spark, a value that does not fit is an error even without ANSI mode.
func (k caster) fromVariant(to *types.Type) conversion {
	convert := k.variantReader(to)
	if convert == nil {
		return conversion{}
	}
	k.raises = k.raises || !k.ANSI
	return k.checked(to, func(r *run, args []arrow.Array) arrow.Array {
		variants, values := variant.ColumnOf(args[0]), make([]variant.Value, r.rows)
		for row := range values {
			values[row] = variants.At(row)
		}
		return convert(r, values)
	})
}

// A variantReader converts variants to an array of one type. A value that does not fit fails the run, or else becomes NULL.
type variantReader func(r *run, values []variant.Value) arrow.Array

// variantReader returns nil if variants cannot be cast to the type.
func (s Settings) variantReader(to *types.Type) variantReader {
	switch {
	case !variant.CanHold(to):
		return nil
	case to.Kind == types.KindVariant:
		return readVariants
	case to.Kind == types.KindStruct:
		return s.structReader(to)
	case to.IsNested():
		return s.collectionReader(to)
	}
	return s.newScalarReader(to).read
}

func readVariants(r *run, values []variant.Value) arrow.Array {
	out := column.NewBuilder(r.arena, types.Variant.Arrow(), len(values))
	var builder variant.Builder
	for _, v := range values {
		if v.Exists() {
			r.copyVariant(&builder, v, out)
		} else {
			out.AppendNull()
		}
	}
	return out.Finish()
}

func isNullVariant(v variant.Value) bool { return !v.Exists() || v.Kind() == variant.Null }

// misfit reports a value that cannot be cast, unless it is a null, which fits every type.
func (c *rowState) misfit(v variant.Value, to *types.Type) {
	if c.raises && c.err == nil && !isNullVariant(v) {
		shown := render.AppendVariant(nil, v, nil)
		c.err = fault.Failed("INVALID_VARIANT_CAST", "the variant %.*s cannot be cast to %s", quotedLength, shown, to).
			WithHint("use try_variant_get or try_cast to get NULL")
	}
}

// ofKind returns which values are of a kind, and reports the others as not fitting the type.
func (r *run) ofKind(values []variant.Value, kind variant.Kind, to *types.Type) column.Validity {
	valid := column.AllValid(r.arena, len(values))
	for row, v := range values {
		if !v.Exists() || v.Kind() != kind {
			valid.SetNull(row)
			r.misfit(v, to)
		}
	}
	return valid
}

func (s Settings) structReader(to *types.Type) variantReader {
	dt, readers := to.Arrow(), make([]variantReader, len(to.Fields))
	for i, field := range to.Fields {
		readers[i] = s.variantReader(field.Type)
	}
	return func(r *run, values []variant.Value) arrow.Array {
		valid := r.ofKind(values, variant.Object, to)
		fields, parts := make([]arrow.Array, len(readers)), make([]variant.Value, len(values))
		for i, read := range readers {
			for row, v := range values {
				parts[row] = v.Field(to.Fields[i].Name)
			}
			fields[i] = read(r, parts)
		}
		return column.NewStruct(r.arena, dt, len(values), fields, valid)
	}
}

// collectionReader reads arrays as arrays, and objects as maps.
func (s Settings) collectionReader(to *types.Type) variantReader {
	dt, read, kind := to.Arrow(), s.variantReader(to.Elem), variant.Array
	if to.Kind == types.KindMap {
		kind = variant.Object
	}
	return func(r *run, values []variant.Value) arrow.Array {
		valid, offsets := r.ofKind(values, kind, to), column.Scratch[int32](r.arena, len(values)+1)
		keys := column.NewBuilder(r.arena, types.String.Arrow(), len(values))
		var parts []variant.Value
		offsets[0] = 0
		for row, v := range values {
			if !valid.Null(row) {
				members := v.Members()
				for i := range members.Len {
					parts = append(parts, members.Value(i))
					if kind == variant.Object {
						keys.AppendString(members.Key(i))
					}
				}
			}
			offsets[row+1] = int32(len(parts))
		}
		elements := read(r, parts)
		if kind == variant.Object {
			elements = column.NewStruct(r.arena, dt.(*arrow.MapType).Elem(), len(parts), []arrow.Array{keys.Finish(), elements}, nil)
		}
		return column.NewList(r.arena, dt, offsets, elements, valid)
	}
}

// scalarTypes are the SQL types of the scalars in a variant. The kind of a scalar is its index here, except that decimals
// follow those, one for each scale.
var scalarTypes = func() []*types.Type {
	all := []*types.Type{
		variant.Boolean: types.Boolean, variant.Integer: types.Long, variant.Double: types.Double, variant.Date: types.Date,
		variant.Timestamp: types.Timestamp, variant.TimestampNTZ: types.TimestampNTZ, variant.Float: types.Float,
		variant.Binary: types.Binary, variant.String: types.String, firstDecimal - 1: nil,
	}
	for scale := range int32(types.MaxPrecision + 1) {
		all = append(all, types.Decimal(types.MaxPrecision, scale))
	}
	return all
}()

const firstDecimal = int(variant.Array) + 1

// A scalarReader casts variants to a type that is not nested. It gathers the scalars of each type in a column, which an
// ordinary cast then converts.
type scalarReader struct {
	Settings
	to *types.Type
	dt arrow.DataType
	// casts has the conversion from each of scalarTypes, if there is one.
	casts []conversion
}

func (s Settings) newScalarReader(to *types.Type) *scalarReader {
	s.ANSI = true
	reader := &scalarReader{Settings: s, to: to, dt: to.Arrow(), casts: make([]conversion, len(scalarTypes))}
	for i, from := range scalarTypes {
		if from != nil {
			reader.casts[i] = caster{Settings: s}.conversion(from, to)
		}
	}
	return reader
}

func (s *scalarReader) read(r *run, values []variant.Value) arrow.Array {
	groups := make([]*column.Builder, len(scalarTypes))
	groupOf, picks := column.Scratch[uint8](r.arena, len(values)), column.Scratch[int32](r.arena, len(values))
	for row, v := range values {
		group := s.groupOf(v)
		groupOf[row], picks[row] = uint8(group), -1
		if s.casts[group].kernel == nil {
			continue
		}
		if groups[group] == nil {
			groups[group] = column.NewBuilder(r.arena, scalarTypes[group].Arrow(), len(values)-row)
		}
		picks[row] = int32(groups[group].Len())
		s.appendScalar(&r.rowState, groups[group], v)
	}
	all, starts := column.NewBuilder(r.arena, s.dt, len(values)), make([]int32, len(groups))
	for group, scalars := range groups {
		if scalars != nil {
			cast, _ := s.casts[group].apply(r.arena, scalars.Finish()) // it gives NULL instead of failing
			starts[group] = int32(all.Len())
			all.AppendRows(cast, 0, cast.Len())
		}
	}
	for row, group := range groupOf {
		picks[row] += starts[group]
	}
	out := kernels.TakeOrNull(r.arena, all.Finish(), picks)
	if valid := column.Valid(out); valid != nil {
		for row, v := range values {
			if valid.Null(row) {
				r.misfit(v, s.to)
			}
		}
	}
	return out
}

// groupOf returns the index in scalarTypes of the type as which a value is cast. It is zero if there is none.
func (s *scalarReader) groupOf(v variant.Value) int {
	if !v.Exists() {
		return 0
	}
	kind := v.Kind()
	switch {
	case kind >= variant.UUID && s.to.Kind == types.KindString:
		return int(variant.String)
	case kind == variant.Integer && s.to.Kind == types.KindTimestamp:
		// An ordinary cast saturates, or wraps around, where this one fails.
		if _, fits := multiplyExact(v.Int(), civil.Second); !fits {
			return 0
		}
	case kind == variant.Decimal:
		digits, scale := v.Decimal()
		if s.to.Kind == types.KindTimestamp {
			if _, fits := decimal.Of(digits, scale).Shift(6).Int64(); !fits {
				return 0
			}
		}
		return firstDecimal + int(scale)
	}
	return int(kind)
}

func (s *scalarReader) appendScalar(c *rowState, out *column.Builder, v variant.Value) {
	switch v.Kind() {
	case variant.Boolean:
		out.AppendBool(v.Bool())
	case variant.Integer, variant.Timestamp, variant.TimestampNTZ:
		column.Append(out, v.Int())
	case variant.Date:
		column.Append(out, int32(v.Int()))
	case variant.Float:
		column.Append(out, float32(v.Float()))
	case variant.Double:
		column.Append(out, v.Float())
	case variant.Decimal:
		digits, _ := v.Decimal()
		column.Append(out, digits)
	case variant.String, variant.Binary:
		out.AppendBytes(v.Bytes())
	case variant.UUID:
		out.AppendString(c.keep(render.AppendUUID(c.buffer(), v.Bytes())))
	default:
		out.AppendString(c.keep(render.AppendVariant(c.buffer(), v, s.TimeZone)))
	}
}
