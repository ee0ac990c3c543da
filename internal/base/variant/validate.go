package variant

import (
	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// MaxDepth is the deepest nesting of objects and arrays in a variant, as in Spark's JSON.
const MaxDepth = 1000

func malformed(why string) error {
	return fault.Failed("MALFORMED_VARIANT", "a variant is malformed: %s", why).
		WithHint("write the file again, or leave the column out of the query")
}

// ValidateMetadata reports whether the metadata of a variant is safe to read.
func ValidateMetadata(metadata []byte) error {
	if len(metadata) == 0 || metadata[0]&15 != version {
		return malformed("its metadata is not of version 1")
	}
	size := int(metadata[0]>>6) + 1
	if len(metadata) < 1+size {
		return malformed("its metadata ends too soon")
	}
	keys := unsigned(metadata[1:], size)
	room := len(metadata) - 1 - size*(keys+2)
	if room < 0 {
		return malformed("its metadata ends too soon")
	}
	previous := 0
	for i := range keys + 1 {
		offset := unsigned(metadata[1+size*(i+1):], size)
		if offset < previous || offset > room {
			return malformed("a key lies outside its metadata")
		}
		previous = offset
	}
	return nil
}

// Validate reports whether v is safe to read. Its metadata must have passed ValidateMetadata.
func (v Value) Validate() error {
	unclaimed := len(v.data)
	return v.validate(0, &unclaimed)
}

// validate subtracts the bytes of each part from unclaimed. Parts that share their bytes would otherwise let a short variant
// stand for a huge one.
func (v Value) validate(depth int, unclaimed *int) error {
	const tooShort = "a value ends too soon"
	if !v.Exists() {
		return malformed(tooShort)
	}
	claim := func(size int) bool {
		*unclaimed -= size
		return size <= len(v.data) && *unclaimed >= 0
	}
	if basic := v.data[0] & 3; basic < basicObject {
		id := int(v.data[0] >> 2)
		switch {
		case basic == basicPrimitive && (id >= len(primitives) || primitives[id].kind == unsupported):
			return fault.Failed("UNKNOWN_PRIMITIVE_TYPE_IN_VARIANT", "a variant holds a value of the type %d, which is not supported", id).
				WithHint("write times of day as strings, and timestamps in microseconds")
		case basic == basicPrimitive && len(v.data) <= primitives[id].size, !claim(v.scalarSize()):
			return malformed(tooShort)
		case v.Kind() == Decimal:
			return v.validateDecimal()
		}
		return nil
	}
	if depth >= MaxDepth {
		return tooDeep()
	}
	if len(v.data) < v.layout().ids {
		return malformed(tooShort)
	}
	m := v.Members()
	if !claim(m.values) {
		return malformed(tooShort)
	}
	keys := unsigned(v.metadata[1:], int(v.metadata[0]>>6)+1)
	for i := range m.Len {
		if m.values+m.offset(i) > len(v.data) || m.idSize > 0 && m.id(i) >= keys {
			return malformed("a member lies outside it")
		}
		if err := m.Value(i).validate(depth+1, unclaimed); err != nil {
			return err
		}
	}
	return nil
}

func (v Value) validateDecimal() error {
	digits, scale := v.storedDecimal()
	if scale > maxPrecision || digits.Abs().Sign() < 0 || !digits.FitsInPrecision(maxPrecision) {
		return malformed("a decimal has more than 38 digits")
	}
	return nil
}

func tooDeep() error {
	return fault.Failed("VARIANT_SIZE_LIMIT", "a variant cannot be nested more than %d deep", MaxDepth).
		WithHint("keep such a value as a STRING")
}
