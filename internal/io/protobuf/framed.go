package protobuf

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/schemaregistry"
)

// In Confluent's framing, the id of a .proto file is followed by the place of the message in it:
// its index among the file's messages, and for a nested one its index within each that encloses it.

// Writers returns what reads the framed records of a subject. Protobuf finds fields by number, so the program reads them all.
// The writer's schema serves to refuse a record of another message, whose fields would be taken for those of the same numbers.
func (p *Program) Writers(subject schemaregistry.Subject) *schemaregistry.Writers {
	compile := func(registered schemaregistry.Schema) (func() schemaregistry.Decoder, error) {
		writer, err := Parse(registered.Text, registered.References...)
		return func() schemaregistry.Decoder { return p.newFramedDecoder(writer) }, err
	}
	return &schemaregistry.Writers{Subject: subject, Compile: compile}
}

func (p *Program) newFramedDecoder(writer *Schema) schemaregistry.Decoder {
	decode := p.NewDecoder()
	var accepted []byte // the place that the last sound record had, as it was written
	return func(record []byte, rows *column.Builder) error {
		if accepted == nil || !bytes.HasPrefix(record, accepted) {
			place, rest, err := schemaregistry.MessagePlace(record)
			if err != nil {
				return err
			}
			if err := p.checkPlace(writer, place); err != nil {
				return err
			}
			accepted = record[:len(record)-len(rest)]
		}
		return decode(record[len(accepted):], rows)
	}
}

// checkPlace refuses the place of another message. Producers differ in whether they count the entries of maps.
func (p *Program) checkPlace(writer *Schema, place []int) error {
	err := fmt.Errorf("there is no message at the place %v", place)
	for _, countEntries := range []bool{true, false} {
		written := writer.at(place, countEntries)
		if written != nil && written.Name() == p.name {
			return nil
		}
		if written != nil {
			err = fmt.Errorf("the message %s was written, which cannot be read as %s", written.FullName(), p.name)
		}
	}
	return err
}

// at returns the message at a place in the main file, or nil.
func (s *Schema) at(place []int, countEntries bool) (m Message) {
	siblings := s.main.Messages()
	for _, index := range place {
		messages := counted(siblings, countEntries)
		if index < 0 || index >= len(messages) {
			return nil
		}
		m, siblings = messages[index], messages[index].Messages()
	}
	return m
}

// counted lists messages with or without the entries of maps, which a descriptor has and a text usually does not.
func counted(all protoreflect.MessageDescriptors, countEntries bool) (messages []Message) {
	for i := range all.Len() {
		if m := all.Get(i); countEntries || !m.IsMapEntry() {
			messages = append(messages, m)
		}
	}
	return messages
}

// Frame returns what goes before each message, given the id of the schema's main file.
func (s *Schema) Frame(id uint32, m Message) ([]byte, error) {
	if m.ParentFile().Path() != s.main.Path() {
		return nil, fmt.Errorf("the subject's schema only imports %s, and a frame can name only a message that it defines", m.FullName())
	}
	countEntries := strings.Contains(s.Text, "map_entry") // places are those of the text
	var place []int
	for {
		siblings := s.main.Messages()
		outer, nested := m.Parent().(Message)
		if nested {
			siblings = outer.Messages()
		}
		index := slices.IndexFunc(counted(siblings, countEntries), func(other Message) bool { return other.Name() == m.Name() })
		place = slices.Insert(place, 0, index)
		if !nested {
			return schemaregistry.Frame(id, place...), nil
		}
		m = outer
	}
}
