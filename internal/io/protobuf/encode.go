package protobuf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/rowcodec"
)

// An Appender adds the encoding of a row to buf, or says why the schema cannot hold it.
type Appender = rowcodec.Appender

// An Encoder makes the Appender for an array. Goroutines may share it.
type Encoder func(arr arrow.Array) Appender

var errNullItem = errors.New("an array has a NULL, which a repeated field cannot hold")

// A member is a field of a message, and the field of a struct that fills it.
type member struct {
	fd     protoreflect.FieldDescriptor
	column int
	encode Encoder
	// ifNull is written for a NULL: the default of a field that must be there, and otherwise nothing.
	ifNull []byte
	// laterInOneof lists the later columns of the same oneof. As in Spark, the last one that is not NULL wins.
	laterInOneof []int
}

// NewEncoder returns an encoder that writes structs of a type as a message. Fields match by name, and are written in order of number.
func NewEncoder(t *types.Type, m Message) (Encoder, error) {
	members, err := match(t, m)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.fd.Number(), b.fd.Number()) })
	return func(arr arrow.Array) Appender {
		columns := column.Fields(arr)
		valid, appenders := make([]column.Validity, len(columns)), make([]Appender, len(members))
		for i, each := range members {
			valid[each.column], appenders[i] = column.Valid(columns[each.column]), each.encode(columns[each.column])
		}
		return func(buf []byte, row int) (_ []byte, err error) {
			for i := range members {
				switch each := &members[i]; {
				case valid[each.column].Null(row):
					buf = append(buf, each.ifNull...)
				case !slices.ContainsFunc(each.laterInOneof, func(later int) bool { return !valid[later].Null(row) }):
					if buf, err = appenders[i](buf, row); err != nil {
						return buf, rowcodec.InField(string(each.fd.Name()), err)
					}
				}
			}
			return buf, nil
		}
	}, nil
}

func match(t *types.Type, m Message) (members []member, err error) {
	filled := map[protoreflect.FieldNumber]bool{}
	for i, f := range t.Fields {
		fd := findField(m, f.Name)
		switch {
		case f.Name == placeholder:
			continue
		case fd == nil:
			return nil, fmt.Errorf("the message %s has no field %s", m.FullName(), f.Name)
		case filled[fd.Number()]:
			return nil, fmt.Errorf("two fields of the struct are named %s", f.Name)
		}
		filled[fd.Number()] = true
		each := member{fd: fd, column: i}
		if each.encode, err = fieldEncoder(f.Type, fd); err != nil {
			return nil, rowcodec.InField(f.Name, err)
		}
		if fd.Cardinality() == protoreflect.Required || m.IsMapEntry() {
			each.ifNull = appendDefault(nil, fd)
		}
		if oneof := fd.ContainingOneof(); oneof != nil {
			for j := range members {
				if members[j].fd.ContainingOneof() == oneof {
					members[j].laterInOneof = append(members[j].laterInOneof, i)
				}
			}
		}
		members = append(members, each)
	}
	for i := range m.RequiredNumbers().Len() {
		if number := m.RequiredNumbers().Get(i); !filled[number] {
			return nil, fmt.Errorf("the struct lacks the required field %s", m.Fields().ByNumber(number).Name())
		}
	}
	return members, nil
}

// findField returns the field with a name, or nil. It prefers a match in the same letter case.
func findField(m Message, name string) protoreflect.FieldDescriptor {
	fields := m.Fields()
	if fd := fields.ByName(protoreflect.Name(name)); fd != nil {
		return fd
	}
	for i := range fields.Len() {
		if strings.EqualFold(string(fields.Get(i).Name()), name) {
			return fields.Get(i)
		}
	}
	return nil
}

// fieldEncoder writes a field with its tags.
func fieldEncoder(t *types.Type, fd protoreflect.FieldDescriptor) (Encoder, error) {
	switch {
	case t.Kind == types.KindNull:
		return func(arrow.Array) Appender { return nil }, nil // it has no value to write
	case t.Kind == types.KindMap && fd.IsMap():
		return repeatedEncoder(types.Struct(types.Field{Name: "key", Type: t.Key}, types.Field{Name: "value", Type: t.Elem}), fd)
	case t.Kind == types.KindArray && fd.Cardinality() == protoreflect.Repeated:
		return repeatedEncoder(t.Elem, fd)
	case fd.Cardinality() == protoreflect.Repeated:
		return nil, fmt.Errorf("a value of type %.200s cannot be written as a repeated field", t)
	}
	encode, err := valueEncoder(t, fd)
	// A field without explicit presence omits a zero value. Spark still writes empty bytes.
	omitZero := !fd.HasPresence() && !fd.ContainingMessage().IsMapEntry() && fd.Kind() != protoreflect.BytesKind
	return tagged(fd, encode, omitZero), err
}

func tagged(fd protoreflect.FieldDescriptor, encode Encoder, omitZero bool) Encoder {
	tag := protowire.AppendTag(nil, fd.Number(), wireType(fd.Kind()))
	return func(arr arrow.Array) Appender {
		appendValue := encode(arr)
		return func(buf []byte, row int) ([]byte, error) {
			start := len(buf)
			buf, err := appendValue(append(buf, tag...), row)
			// A value is its type's zero value exactly if its encoding consists only of zero bytes.
			if omitZero && !slices.ContainsFunc(buf[start+len(tag):], func(b byte) bool { return b != 0 }) {
				return buf[:start], err
			}
			return buf, err
		}
	}
}

func repeatedEncoder(item *types.Type, fd protoreflect.FieldDescriptor) (Encoder, error) {
	encode, err := fieldEncoder(types.Null, fd)
	if item.Kind != types.KindNull {
		encode, err = valueEncoder(item, fd)
	}
	packed := fd.IsPacked()
	if !packed {
		encode = tagged(fd, encode, false)
	}
	packedTag := protowire.AppendTag(nil, fd.Number(), protowire.BytesType)
	return func(arr arrow.Array) Appender {
		offsets, items := column.Elements(arr)
		valid, appendItem := column.Valid(items), encode(items)
		return func(buf []byte, row int) (_ []byte, err error) {
			from, to := int(offsets[row]), int(offsets[row+1])
			if packed && from < to {
				buf = append(append(buf, packedTag...), 0)
			}
			start := len(buf)
			for i := from; i < to && err == nil; i++ {
				if valid.Null(i) {
					return buf, errNullItem
				}
				buf, err = appendItem(buf, i)
			}
			if packed && from < to {
				buf = setLength(buf, start)
			}
			return buf, err
		}
	}, err
}

// messageEncoder writes a message with its length prefix, or a group with its end tag.
func messageEncoder(fd protoreflect.FieldDescriptor, content Encoder) Encoder {
	isGroup, endTag := fd.Kind() == protoreflect.GroupKind, protowire.EncodeTag(fd.Number(), protowire.EndGroupType)
	return func(arr arrow.Array) Appender {
		appendContent := content(arr)
		if isGroup {
			return func(buf []byte, row int) ([]byte, error) {
				buf, err := appendContent(buf, row)
				return protowire.AppendVarint(buf, endTag), err
			}
		}
		return func(buf []byte, row int) ([]byte, error) {
			start := len(buf) + 1
			buf, err := appendContent(append(buf, 0), row)
			return setLength(buf, start), err
		}
	}
}

// setLength writes the length of buf[start:] into the one byte that was reserved
// before it, and moves the content if the length needs more.
func setLength(buf []byte, start int) []byte {
	length := len(buf) - start
	if extra := protowire.SizeVarint(uint64(length)) - 1; extra > 0 {
		buf = append(buf, make([]byte, extra)...)
		copy(buf[start+extra:], buf[start:])
	}
	protowire.AppendVarint(buf[:start-1], uint64(length))
	return buf
}

func appendDefault(buf []byte, fd protoreflect.FieldDescriptor) []byte {
	v, wire := defaultOf(fd), wireType(fd.Kind())
	buf = protowire.AppendTag(buf, fd.Number(), wire)
	switch wire {
	case protowire.BytesType:
		return protowire.AppendBytes(buf, v.data)
	case protowire.StartGroupType:
		return protowire.AppendGroup(buf, fd.Number(), nil)
	}
	return appendNumber(buf, wire, v.number)
}
