// Package variant reads and writes the values of the VARIANT type, in the binary encoding that Parquet specifies.
//
// A variant is two byte strings: its metadata, which is a dictionary of object keys, and its value, which refers to those keys
// by number. A Value borrows both and a Builder reuses its buffers, so neither allocates for each row, as arrow-go's
// variant package does.
//
// A Value trusts its bytes. Those that come from outside the process must pass Validate first.
package variant

import (
	"encoding/binary"
	"math"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
)

// A Kind is the type of a value, regardless of how wide its encoding is.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Boolean
	Integer
	Double
	Decimal
	Date
	Timestamp
	TimestampNTZ
	Float
	Binary
	String
	UUID
	Object
	Array
	unsupported
)

// The basic types, which are the two low bits of a value's first byte.
const (
	basicPrimitive = iota
	basicShortString
	basicObject
	basicArray
)

// The types of primitive values, which are the six high bits of the first byte.
const (
	idNull = iota
	idTrue
	idFalse
	idInt8
	idInt16
	idInt32
	idInt64
	idDouble
	idDecimal4
	idDecimal8
	idDecimal16
	idDate
	idTimestamp
	idTimestampNTZ
	idFloat
	idBinary
	idString
	idUUID = 20
)

// primitives gives the kind of each primitive type, and the bytes that follow its first. For a string, those hold the length.
var primitives = [...]struct {
	kind Kind
	size int
}{
	idNull: {Null, 0}, idTrue: {Boolean, 0}, idFalse: {Boolean, 0},
	idInt8: {Integer, 1}, idInt16: {Integer, 2}, idInt32: {Integer, 4}, idInt64: {Integer, 8}, idDouble: {Double, 8},
	idDecimal4: {Decimal, 5}, idDecimal8: {Decimal, 9}, idDecimal16: {Decimal, 17},
	idDate: {Date, 4}, idTimestamp: {Timestamp, 8}, idTimestampNTZ: {TimestampNTZ, 8}, idFloat: {Float, 4},
	idBinary: {Binary, 4}, idString: {String, 4},
	// These are times of day and timestamps in nanoseconds, which Spark lacks too.
	17: {unsupported, 8}, 18: {unsupported, 8}, 19: {unsupported, 8},
	idUUID: {UUID, 16},
}

// A Value is a variant, or a part of one. The zero Value stands for SQL's NULL, and only its method Exists may be called.
type Value struct {
	metadata []byte
	// data starts with the value, and may go on beyond it.
	data []byte
}

// New returns the variant with the given encoding, which it borrows.
func New(metadata, value []byte) Value { return Value{metadata, value} }

// Exists reports whether v is a value, which may be of the kind Null, and not SQL's NULL.
func (v Value) Exists() bool { return len(v.data) > 0 }

// Kind returns the value's type.
func (v Value) Kind() Kind {
	switch v.data[0] & 3 {
	case basicShortString:
		return String
	case basicObject:
		return Object
	case basicArray:
		return Array
	}
	return primitives[v.data[0]>>2].kind
}

// Bool returns a Boolean.
func (v Value) Bool() bool { return v.data[0]>>2 == idTrue }

// Int returns an Integer, the days of a Date, or the microseconds of a timestamp.
func (v Value) Int() int64 { return signed(v.data[1:], primitives[v.data[0]>>2].size) }

// Float returns a Float or a Double.
func (v Value) Float() float64 {
	if v.data[0]>>2 == idFloat {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(v.data[1:])))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(v.data[1:]))
}

// Decimal returns a Decimal without the trailing zeros of its fraction, which is how Spark reads one.
func (v Value) Decimal() (digits decimal.Num, scale int32) {
	digits, scale = v.storedDecimal()
	for ; scale > 0; scale-- {
		shorter, _ := decimal.Of(digits, 1).Fit(maxPrecision, 0)
		if shorter.Mul(decimal128.FromI64(10)) != digits {
			break
		}
		digits = shorter
	}
	return digits, scale
}

const maxPrecision = 38

func (v Value) storedDecimal() (digits decimal.Num, scale int32) {
	scale, size := int32(v.data[1]), primitives[v.data[0]>>2].size-1
	if size <= 8 {
		return decimal128.FromI64(signed(v.data[2:], size)), scale
	}
	return decimal128.New(signed(v.data[10:], 8), binary.LittleEndian.Uint64(v.data[2:])), scale
}

// Bytes returns a String, a Binary or a UUID.
func (v Value) Bytes() []byte {
	if v.data[0]&3 == basicShortString || v.data[0]>>2 == idUUID {
		return v.data[1:v.scalarSize()]
	}
	return v.data[5:v.scalarSize()]
}

// scalarSize returns the length of the encoding of a value that is neither an object nor an array.
func (v Value) scalarSize() int {
	id := int(v.data[0] >> 2)
	switch {
	case v.data[0]&3 == basicShortString:
		return 1 + id
	case id == idBinary || id == idString:
		return 5 + unsigned(v.data[1:], 4)
	}
	return 1 + primitives[id].size
}

// Members gives access to the fields of an object, or to the elements of an array.
type Members struct {
	// Len is their number.
	Len int
	of  Value
	// ids, offsets and values are where those three lists start. An array has no ids, and its idSize is zero.
	ids, offsets, values int
	idSize, offsetSize   int
}

// Members returns the parts of an Object or an Array.
func (v Value) Members() Members {
	m := v.layout()
	m.Len = unsigned(v.data[1:], m.ids-1)
	m.offsets = m.ids + m.Len*m.idSize
	m.values = m.offsets + (m.Len+1)*m.offsetSize
	return m
}

// layout returns what the first byte of an object or an array tells.
func (v Value) layout() Members {
	header := int(v.data[0] >> 2)
	m := Members{of: v, ids: 2, offsetSize: header&3 + 1}
	isLarge := header&4 != 0
	if v.data[0]&3 == basicObject {
		m.idSize, isLarge = header>>2&3+1, header&16 != 0
	}
	if isLarge {
		m.ids = 5
	}
	return m
}

func (m *Members) id(i int) int { return unsigned(m.of.data[m.ids+i*m.idSize:], m.idSize) }
func (m *Members) offset(i int) int {
	return unsigned(m.of.data[m.offsets+i*m.offsetSize:], m.offsetSize)
}

// Value returns an element, or the value of a field.
func (m *Members) Value(i int) Value { return Value{m.of.metadata, m.of.data[m.values+m.offset(i):]} }

// Key returns the name of a field. It aliases the variant.
func (m *Members) Key(i int) string {
	metadata, id := m.of.metadata, m.id(i)
	size := int(metadata[0]>>6) + 1
	keys := metadata[1+size*(unsigned(metadata[1:], size)+2):]
	return column.AsString(keys[unsigned(metadata[1+size*(id+1):], size):unsigned(metadata[1+size*(id+2):], size)])
}

// Field returns a field of an object. The result does not exist if v is no object, or has no such field.
func (v Value) Field(key string) Value {
	if !v.Exists() || v.Kind() != Object {
		return Value{}
	}
	const maxScanned = 32
	m := v.Members()
	from, to := 0, m.Len
	// Spark sorts keys as UTF-16, and the specification as UTF-8. The two orders agree about where an ASCII key lies.
	if m.Len > maxScanned && !strings.ContainsFunc(key, func(r rune) bool { return r >= utf8.RuneSelf }) {
		from = sort.Search(m.Len, func(i int) bool { return m.Key(i) >= key })
		to = min(from+1, m.Len)
	}
	for i := from; i < to; i++ {
		if m.Key(i) == key {
			return m.Value(i)
		}
	}
	return Value{}
}

// Element returns an element of an array. The result does not exist if v is no array, or is too short.
func (v Value) Element(index int) Value {
	if !v.Exists() || v.Kind() != Array {
		return Value{}
	}
	m := v.Members()
	if index >= m.Len {
		return Value{}
	}
	return m.Value(index)
}

// unsigned reads a little-endian number of up to four bytes.
func unsigned(data []byte, size int) (n int) {
	for i, b := range data[:size] {
		n |= int(b) << (8 * i)
	}
	return n
}

// signed reads a little-endian number of up to eight bytes, in two's complement.
func signed(data []byte, size int) (n int64) {
	for i, b := range data[:size] {
		n |= int64(b) << (8 * i)
	}
	return n << (64 - 8*size) >> (64 - 8*size)
}
