package protobuf

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/rowcodec"
)

// valueEncoder writes one value of a field, without its tag. The pairs of types are those that Spark takes.
func valueEncoder(t *types.Type, fd protoreflect.FieldDescriptor) (encode Encoder, err error) {
	switch m := fd.Message(); {
	case m == nil && fd.Enum() != nil:
		encode = enumEncoder(t, fd.Enum())
	case m == nil:
		encode = scalarEncoder(t, fd.Kind())
	case t.Kind == types.KindStruct:
		encode, err = NewEncoder(t, m)
	case timeType(m) != nil && timeType(m).Kind == t.Kind:
		encode = timeEncoder(m, t.Kind == types.KindTimestamp)
	case isWrapper(m):
		encode, err = fieldEncoder(t, m.Fields().Get(0))
	}
	switch {
	case err != nil:
		return nil, err
	case encode == nil:
		return nil, fmt.Errorf("a value of type %.200s cannot be written as Protobuf's %s", t, fd.Kind())
	case fd.Message() != nil:
		return messageEncoder(fd, encode), nil
	}
	return encode, nil
}

// scalarEncoder returns nil if the kind cannot hold the type.
func scalarEncoder(t *types.Type, kind protoreflect.Kind) Encoder {
	switch from, to := t.Kind, scalars[kind].t.Kind; {
	case from == types.KindBoolean && to == from:
		return func(arr arrow.Array) Appender {
			values := column.Bools(arr)
			return func(buf []byte, row int) ([]byte, error) {
				return append(buf, byte(protowire.EncodeBool(values.Get(row)))), nil
			}
		}
	case from == types.KindByte && to == types.KindInt:
		return integerEncoder[int8](kind)
	case from == types.KindShort && to == types.KindInt:
		return integerEncoder[int16](kind)
	case (from == types.KindInt || from == types.KindDate) && to == types.KindInt, from == types.KindFloat && to == from:
		return integerEncoder[int32](kind) // a float goes as its bits
	case (from == types.KindLong || from == types.KindDouble) && to == from:
		return integerEncoder[int64](kind)
	case from == types.KindLong && kind == protoreflect.Uint32Kind:
		return rowcodec.Fixed(func(buf []byte, n int64) ([]byte, error) {
			return appendUnsigned(buf, uint64(n), 0 <= n && n <= math.MaxUint32)
		})
	case from == types.KindDecimal && t.Scale == 0 && kind == protoreflect.Uint64Kind:
		return rowcodec.Fixed(func(buf []byte, n decimal.Num) ([]byte, error) {
			return appendUnsigned(buf, n.LowBits(), n.HighBits() == 0)
		})
	case from == types.KindString && to == from:
		return rowcodec.Bytes(func(buf, text []byte) ([]byte, error) { return protowire.AppendBytes(buf, asUTF8(text)), nil })
	case from == types.KindBinary && to == from:
		return rowcodec.Bytes(func(buf, data []byte) ([]byte, error) { return protowire.AppendBytes(buf, data), nil })
	}
	return nil
}

func integerEncoder[T int8 | int16 | int32 | int64](kind protoreflect.Kind) Encoder {
	wire := wireType(kind)
	return rowcodec.Fixed(func(buf []byte, n T) ([]byte, error) {
		return appendNumber(buf, wire, integerOnWire(kind, int64(n))), nil
	})
}

func appendNumber(buf []byte, wire protowire.Type, number uint64) []byte {
	switch wire {
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(buf, uint32(number))
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(buf, number)
	}
	return protowire.AppendVarint(buf, number)
}

func appendUnsigned(buf []byte, n uint64, fits bool) ([]byte, error) {
	if !fits {
		return buf, errRange
	}
	return protowire.AppendVarint(buf, n), nil
}

func enumEncoder(t *types.Type, e protoreflect.EnumDescriptor) Encoder {
	numbers, known := map[string]int32{}, map[int32]bool{}
	for i := range e.Values().Len() {
		v := e.Values().Get(i)
		numbers[string(v.Name())], known[int32(v.Number())] = int32(v.Number()), true
	}
	switch t.Kind {
	case types.KindString:
		return rowcodec.Bytes(func(buf, name []byte) ([]byte, error) {
			number, ok := numbers[string(name)]
			if !ok {
				return buf, fmt.Errorf("the enum %s has no value %.80q", e.FullName(), name)
			}
			return protowire.AppendVarint(buf, uint64(number)), nil
		})
	case types.KindInt:
		return rowcodec.Fixed(func(buf []byte, number int32) ([]byte, error) {
			if !known[number] {
				return buf, fmt.Errorf("the enum %s has no number %d", e.FullName(), number)
			}
			return protowire.AppendVarint(buf, uint64(number)), nil
		})
	}
	return nil
}

// timeEncoder writes seconds and nanoseconds. In a Duration the nanoseconds have the same
// sign as the seconds, and in a Timestamp they are never negative.
func timeEncoder(m Message, isTimestamp bool) Encoder {
	numbers := [2]protowire.Number{m.Fields().Get(0).Number(), m.Fields().Get(1).Number()}
	return rowcodec.Fixed(func(buf []byte, micros int64) ([]byte, error) {
		seconds := micros / 1e6
		if isTimestamp {
			seconds = civil.FloorDiv(micros, 1e6)
		}
		for i, part := range [2]int64{seconds, (micros - seconds*1e6) * 1000} {
			if part != 0 {
				buf = protowire.AppendVarint(protowire.AppendTag(buf, numbers[i], protowire.VarintType), uint64(part))
			}
		}
		return buf, nil
	})
}
