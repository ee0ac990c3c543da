package protobuf

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/format/rowcodec"
	"github.com/arrowstream/arrowstream/internal/io/schemaregistry"
)

var (
	errMalformed = errors.New("it ends too soon, or is not Protobuf")
	errWireType  = errors.New("what was written is of another type")
	errEnum      = errors.New("the enum has no such number")
	errRequired  = errors.New("a value is required")
	errUTF8      = errors.New("the string is not UTF-8")
	errRange     = errors.New("the value is out of range")
)

// NewDecoder returns a function that adds a message to a builder of the program's type, or nothing if it is malformed.
func (p *Program) NewDecoder() schemaregistry.Decoder {
	slots := make([]value, p.root.allSlots)
	return func(record []byte, b *column.Builder) error {
		rows := b.Len()
		err := p.decodeStruct(p.root, record, slots, b)
		if err != nil {
			b.Truncate(rows)
		}
		return err
	}
}

// decodeStruct works in two passes, because fields can come in any order and a later value replaces an earlier one. First scan
// keeps the last value of each singular field in its slot, and then the slots are appended to their columns.
func (p *Program) decodeStruct(m *message, data []byte, slots []value, b *column.Builder) error {
	if err := p.scan(m, data, slots, b); err != nil {
		return err
	}
	for i := range m.fields {
		switch f := &m.fields[i]; {
		case f.required && !slots[i].set:
			return rowcodec.InField(f.name, errRequired)
		case f.op == opDropped:
		case f.repeated:
			b.Child(f.column).EndList()
		default:
			if err := p.addSingular(f, &slots[i], slots[m.slots:], b.Child(f.column)); err != nil {
				return rowcodec.InField(f.name, err)
			}
		}
	}
	if m.hasPlaceholder {
		b.Child(0).AppendNull()
	}
	b.EndStruct()
	return nil
}

// scan fills slots[:m.slots] with the singular fields, and appends the items of repeated fields to the lists of the struct b.
func (p *Program) scan(m *message, data []byte, slots []value, b *column.Builder) error {
	clear(slots[:m.slots])
	for len(data) > 0 {
		number, wire, size := protowire.ConsumeTag(data)
		if size < 0 {
			return errMalformed
		}
		data = data[size:]
		var v value
		size = v.consume(number, wire, data)
		if size < 0 {
			return errMalformed
		}
		data = data[size:]
		at := m.find(number)
		if at < 0 {
			continue
		}
		f := &m.fields[at]
		var err error
		switch {
		case wire != f.wire && f.repeated && wire == protowire.BytesType && f.wire != protowire.StartGroupType:
			err = p.addPacked(m, f, v.data, b.Child(f.column).Child(0))
		case wire != f.wire:
			err = p.typeMismatch(m, errWireType)
		case f.enum != nil && f.enum.excludes(v.number):
			err = p.typeMismatch(m, errEnum)
		case !f.repeated:
			keep(f, at, &v, slots)
		case f.op != opDropped:
			err = p.add(f, &v, slots[m.slots:], b.Child(f.column).Child(0))
		}
		if err != nil {
			return rowcodec.InField(f.name, err)
		}
	}
	return nil
}

// consume reads a value and returns its size, which is negative if the value is malformed.
func (v *value) consume(number protowire.Number, wire protowire.Type, data []byte) (size int) {
	switch wire {
	case protowire.VarintType:
		v.number, size = protowire.ConsumeVarint(data)
	case protowire.BytesType:
		v.data, size = protowire.ConsumeBytes(data)
	case protowire.Fixed64Type:
		v.number, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, size = protowire.ConsumeFixed32(data)
		v.number = uint64(bits)
	case protowire.StartGroupType:
		v.data, size = protowire.ConsumeGroup(number, data)
	default:
		return -1
	}
	return size
}

// find returns the index of the field with the given number, or -1.
func (m *message) find(number protowire.Number) int {
	if int(number) < len(m.small) {
		return int(m.small[number]) - 1
	}
	if at, ok := m.large[number]; ok {
		return at
	}
	return -1
}

func (e *enum) excludes(number uint64) bool { return e.closed && e.names[int32(number)] == "" }

// typeMismatch handles a value that has a field's number but not its type. Protobuf treats it as an unknown
// field. Spark treats it as a sign of the wrong schema, but only in the outermost message.
func (p *Program) typeMismatch(m *message, err error) error {
	if m == p.root {
		return err
	}
	return nil
}

// keep puts the value of a singular field in its slot.
func keep(f *field, at int, v *value, slots []value) {
	if f.oneof != 0 {
		chosen := &slots[f.oneof]
		if chosen.set && int(chosen.number) != at {
			slots[chosen.number] = value{}
		}
		chosen.number, chosen.set = uint64(at), true
	}
	slot := &slots[at]
	if slot.set && f.message != nil {
		slot.data = append(slot.data, v.data...) // the parts of a message merge as if they were one
		return
	}
	// The capacity is cut so that such an append never writes to the input.
	slot.number, slot.data, slot.set = v.number, v.data[:len(v.data):len(v.data)], true
}

func (p *Program) addPacked(m *message, f *field, data []byte, items *column.Builder) (err error) {
	for len(data) > 0 && err == nil {
		var v value
		size := v.consume(0, f.wire, data)
		if size < 0 {
			return errMalformed
		}
		data = data[size:]
		if f.enum != nil && f.enum.excludes(v.number) {
			err = p.typeMismatch(m, errEnum)
		} else {
			err = p.add(f, &v, nil, items)
		}
	}
	return err
}

func (p *Program) addSingular(f *field, v *value, slots []value, b *column.Builder) error {
	if !v.set || f.implicit && f.isZero(v) {
		v = &f.absent
	}
	if !v.set {
		b.AppendNull()
		return nil
	}
	return p.add(f, v, slots, b)
}

func (f *field) isZero(v *value) bool {
	switch f.op {
	case op32, opZigZag32, opUnsigned32, opEnumName:
		return uint32(v.number) == 0
	}
	return v.number == 0 && len(v.data) == 0
}

// add appends one value. The slots are scratch space for a nested message.
func (p *Program) add(f *field, v *value, slots []value, b *column.Builder) error {
	switch f.op {
	case opBool:
		b.AppendBool(v.number != 0)
	case op32:
		column.Append(b, uint32(v.number))
	case op64:
		column.Append(b, v.number)
	case opZigZag32:
		column.Append(b, int32(protowire.DecodeZigZag(v.number&math.MaxUint32)))
	case opZigZag64:
		column.Append(b, protowire.DecodeZigZag(v.number))
	case opUnsigned32:
		column.Append(b, v.number&math.MaxUint32)
	case opUnsigned64:
		column.Append(b, decimal128.FromU64(v.number))
	case opEnumName:
		b.AppendString(f.enum.nameOf(int32(v.number)))
	case opBytes:
		b.AppendBytes(v.data)
	case opString:
		if !utf8.Valid(v.data) {
			return errUTF8
		}
		b.AppendBytes(v.data)
	case opLenientString:
		b.AppendBytes(asUTF8(v.data))
	case opStruct:
		return p.decodeStruct(f.message, v.data, slots, b)
	default:
		return p.addWellKnown(f, v.data, slots, b)
	}
	return nil
}

func (e *enum) nameOf(number int32) string {
	if name, known := e.names[number]; known {
		return name
	}
	return fmt.Sprintf("UNKNOWN_ENUM_VALUE_%s_%d", e.name, number) // as Java has it
}

// asUTF8 replaces each invalid byte with U+FFFD.
func asUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return []byte(string(bytes.Runes(text)))
}

// addWellKnown appends a well-known message that maps to a single SQL value. None of these has a repeated field.
func (p *Program) addWellKnown(f *field, data []byte, slots []value, b *column.Builder) error {
	if err := p.scan(f.message, data, slots, nil); err != nil {
		return err
	}
	switch f.op {
	case opWrapper:
		return p.addSingular(&f.message.fields[0], &slots[0], nil, b)
	case opTime:
		seconds, micros := int64(slots[0].number), int64(int32(slots[1].number)/1000)
		whole := seconds * 1e6
		if whole/1e6 != seconds || (whole+micros < whole) != (micros < 0) {
			return errRange
		}
		column.Append(b, whole+micros)
		return nil
	}
	text, err := protojson.MarshalOptions{Resolver: p.known}.Marshal(&anypb.Any{TypeUrl: string(slots[0].data), Value: slots[1].data})
	if err != nil {
		return err
	}
	var compact bytes.Buffer // protojson varies its spaces on purpose
	err = json.Compact(&compact, text)
	b.AppendBytes(compact.Bytes())
	return err
}
