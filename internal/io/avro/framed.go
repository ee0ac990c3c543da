package avro

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/schemaregistry"
)

// In Confluent's wire format, a value has Avro's binary encoding, with one exception: if
// the whole schema is "bytes", the length prefix is left out.

// ParseRegistered parses a schema from a registry, after the schemas that define the types it refers to.
func ParseRegistered(registered schemaregistry.Schema) (*Schema, error) {
	p, parsed := newParser(), map[string]bool{}
	for _, reference := range registered.References {
		if parsed[reference.Text] { // one schema may define several of the names
			continue
		}
		parsed[reference.Text] = true
		if _, err := p.parse(reference.Text); err != nil {
			return nil, err
		}
	}
	return p.parse(registered.Text)
}

// Writers returns the decoders that read a subject's framed records in the reader's schema, whichever schemas wrote them.
func Writers(subject schemaregistry.Subject, reader *Schema) *schemaregistry.Writers {
	compile := func(registered schemaregistry.Schema) (func() schemaregistry.Decoder, error) {
		writer, err := ParseRegistered(registered)
		if err != nil {
			return nil, err
		}
		program, err := Compile(writer, reader)
		if writer.kind == kindBytes {
			return program.newBareDecoder, err
		}
		return func() schemaregistry.Decoder { return program.Decode }, err
	}
	return &schemaregistry.Writers{Subject: subject, Compile: compile}
}

// newBareDecoder returns a decoder of "bytes" values that lack their length prefix.
func (p *Program) newBareDecoder() schemaregistry.Decoder {
	var whole []byte
	return func(value []byte, rows *column.Builder) error {
		whole = appendBytes(whole[:0], value)
		return p.Decode(whole, rows)
	}
}

// ForFrames adapts an encoder to Confluent's wire format, in which a schema of plain "bytes" has no length prefix.
func (encode Encoder) ForFrames(s *Schema) Encoder {
	if s.kind != kindBytes {
		return encode
	}
	return func(arr arrow.Array) Appender {
		appendValue := encode(arr)
		return func(buf []byte, row int) ([]byte, error) {
			start := len(buf)
			buf, err := appendValue(buf, row)
			_, lengthSize := binary.Varint(buf[start:])
			return append(buf[:start], buf[start+lengthSize:]...), err
		}
	}
}
