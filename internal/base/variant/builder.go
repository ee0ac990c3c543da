package variant

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/fault"
)

const (
	version = 1
	// MaxSize is the most bytes in the value or the metadata of a variant, as in Spark.
	MaxSize = 128 << 20
	// maxRemembered bounds the keys that a Builder keeps from one variant to the next.
	maxRemembered = 1 << 14
)

// A Builder encodes one variant after another. The zero value is ready to use.
//
// A scalar takes one call. An array is Begin, then Element and a value for each element, and then EndArray. An object is Begin,
// then Key and a value for each field, and then EndObject. Finish ends the variant, and reports any error in it.
type Builder struct {
	data []byte
	// members holds the members of all the open objects and arrays, outermost first.
	members []member
	depth   int
	// keys are those of the current variant, by id. known has those of earlier ones too, so that a repeated key is not allocated.
	keys    []*key
	known   map[string]*key
	scratch []byte
	err     error
}

type key struct {
	name string
	// id is the key's index in Builder.keys, if the current variant uses it.
	id int
}

type member struct {
	key   *key
	start int
}

// A Mark is the start of an object or an array that is being built.
type Mark struct{ data, members int }

func (b *Builder) primitive(id byte, value uint64, size int) {
	b.data = appendNumber(append(b.data, id<<2), value, size)
}

func appendNumber(buf []byte, n uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(buf, n)[:len(buf)+size]
}

// Null adds a null.
func (b *Builder) Null() { b.primitive(idNull, 0, 0) }

// Bool adds a boolean.
func (b *Builder) Bool(value bool) {
	if value {
		b.primitive(idTrue, 0, 0)
	} else {
		b.primitive(idFalse, 0, 0)
	}
}

// Int adds an integer, in the fewest bytes that hold it.
func (b *Builder) Int(n int64) {
	id := byte(idInt64)
	switch n {
	case int64(int8(n)):
		id = idInt8
	case int64(int16(n)):
		id = idInt16
	case int64(int32(n)):
		id = idInt32
	}
	b.primitive(id, uint64(n), primitives[id].size)
}

// Double adds a double.
func (b *Builder) Double(f float64) { b.primitive(idDouble, math.Float64bits(f), 8) }

// Decimal adds a decimal of up to 38 digits.
func (b *Builder) Decimal(digits decimal.Num, scale int32) {
	id := byte(idDecimal16)
	switch {
	case scale <= 9 && digits.FitsInPrecision(9):
		id = idDecimal4
	case scale <= 18 && digits.FitsInPrecision(18):
		id = idDecimal8
	}
	b.primitive(id, uint64(scale), 1)
	b.data = appendNumber(b.data, digits.LowBits(), min(primitives[id].size-1, 8))
	if id == idDecimal16 {
		b.data = appendNumber(b.data, uint64(digits.HighBits()), 8)
	}
}

// String adds a string.
func (b *Builder) String(s []byte) {
	const maxShort = 63
	if len(s) <= maxShort {
		b.data = append(b.data, byte(len(s))<<2|basicShortString)
	} else {
		b.primitive(idString, uint64(len(s)), 4)
	}
	b.data = append(b.data, s...)
}

// UUID adds a UUID of sixteen bytes.
func (b *Builder) UUID(id []byte) { b.data = append(append(b.data, idUUID<<2), id...) }

// Value adds a copy of another variant, or of a part of one.
func (b *Builder) Value(v Value) {
	kind := v.Kind()
	if kind != Object && kind != Array {
		b.data = append(b.data, v.data[:v.scalarSize()]...)
		return
	}
	mark, m := b.Begin(), v.Members()
	for i := range m.Len {
		if kind == Object {
			b.Key(m.Key(i))
		} else {
			b.Element()
		}
		b.Value(m.Value(i))
	}
	if kind == Object {
		b.EndObject(mark)
	} else {
		b.EndArray(mark)
	}
}

// Begin starts an object or an array.
func (b *Builder) Begin() Mark {
	b.depth++
	if b.depth > MaxDepth && b.err == nil {
		b.err = tooDeep()
	}
	return Mark{len(b.data), len(b.members)}
}

// Element starts an element of the innermost array.
func (b *Builder) Element() { b.members = append(b.members, member{start: len(b.data)}) }

// Key starts a field of the innermost object. It borrows name only until it returns.
func (b *Builder) Key(name string) {
	k := b.known[name]
	if k == nil {
		if b.known == nil {
			b.known = map[string]*key{}
		}
		k = &key{name: strings.Clone(name)}
		b.known[k.name] = k
	}
	if k.id >= len(b.keys) || b.keys[k.id] != k {
		k.id = len(b.keys)
		b.keys = append(b.keys, k)
	}
	b.members = append(b.members, member{k, len(b.data)})
}

// EndArray ends the array that started at mark.
func (b *Builder) EndArray(mark Mark) { b.end(mark, basicArray, 0) }

// EndObject ends the object that started at mark.
func (b *Builder) EndObject(mark Mark) {
	fields, maxID := b.members[mark.members:], 0
	slices.SortFunc(fields, func(x, y member) int { return strings.Compare(x.key.name, y.key.name) })
	for i, field := range fields {
		maxID = max(maxID, field.key.id)
		if i > 0 && field.key == fields[i-1].key && b.err == nil {
			b.err = fault.Failed("VARIANT_DUPLICATE_KEY", "an object has the key %.80q twice, which a variant cannot", field.key.name)
		}
	}
	b.end(mark, basicObject, sizeOf(maxID))
}

// end inserts the header of an object or an array before its values.
func (b *Builder) end(mark Mark, basic byte, idSize int) {
	members, size := b.members[mark.members:], len(b.data)-mark.data
	offsetSize, countSize, isLarge := sizeOf(size), 1, 0
	if len(members) > math.MaxUint8 {
		countSize, isLarge = 4, 1
	}
	flags := isLarge<<2 | (offsetSize - 1)
	if basic == basicObject {
		flags = isLarge<<4 | (idSize-1)<<2 | (offsetSize - 1)
	}
	header := appendNumber(append(b.scratch[:0], byte(flags)<<2|basic), uint64(len(members)), countSize)
	if basic == basicObject {
		for _, m := range members {
			header = appendNumber(header, uint64(m.key.id), idSize)
		}
	}
	for _, m := range members {
		header = appendNumber(header, uint64(m.start-mark.data), offsetSize)
	}
	b.scratch = appendNumber(header, uint64(size), offsetSize)
	b.data = slices.Insert(b.data, mark.data, b.scratch...)
	b.members = b.members[:mark.members]
	b.depth--
}

// sizeOf returns the bytes that hold n.
func sizeOf(n int) int { return max(1, (bits.Len(uint(n))+7)/8) }

// Fail makes Finish return err, unless there is an earlier error. It ignores nil.
func (b *Builder) Fail(err error) { b.err = cmp.Or(b.err, err) }

// Finish appends the variant to a column of variants, and resets the builder. After an error, it appends nothing.
func (b *Builder) Finish(out *column.Builder) error {
	defer b.Reset()
	total := 0
	for _, k := range b.keys {
		total += len(k.name)
	}
	if max(total, len(b.data)) > MaxSize {
		b.Fail(fault.Failed("VARIANT_SIZE_LIMIT", "a variant cannot be larger than %d MiB", MaxSize>>20).
			WithHint("keep such a value as a STRING"))
	}
	if b.err != nil {
		return b.err
	}
	size := sizeOf(max(total, len(b.keys)))
	metadata := appendNumber(append(b.scratch[:0], byte(size-1)<<6|version), uint64(len(b.keys)), size)
	offset := 0
	for _, k := range b.keys {
		metadata = appendNumber(metadata, uint64(offset), size)
		offset += len(k.name)
	}
	metadata = appendNumber(metadata, uint64(offset), size)
	for _, k := range b.keys {
		metadata = append(metadata, k.name...)
	}
	b.scratch = metadata
	Append(out, metadata, b.data)
	return nil
}

// Reset discards the variant that is being built.
func (b *Builder) Reset() {
	b.data, b.members, b.keys, b.depth, b.err = b.data[:0], b.members[:0], b.keys[:0], 0, nil
	if len(b.known) > maxRemembered {
		b.known = nil
	}
}
