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

// In Confluent's wire format, the id of a .proto file is followed by the message's index path: its index among
// the file's messages and, for a nested message, its index within each enclosing one.

// Writers returns the decoders for a subject's framed records. Protobuf identifies fields by number, so one program reads every
// version. The writer's schema is used only to refuse a record of a different message, whose fields would otherwise be misread.
func (p *Program) Writers(subject schemaregistry.Subject) *schemaregistry.Writers {
	compile := func(registered schemaregistry.Schema) (func() schemaregistry.Decoder, error) {
		writer, err := Parse(registered.Text, registered.References...)
		return func() schemaregistry.Decoder { return p.newFramedDecoder(writer) }, err
	}
	return &schemaregistry.Writers{Subject: subject, Compile: compile}
}

func (p *Program) newFramedDecoder(writer *Schema) schemaregistry.Decoder {
	decode := p.NewDecoder()
	var accepted []byte // the encoded index path of the last record that was accepted
	return func(record []byte, rows *column.Builder) error {
		if accepted == nil || !bytes.HasPrefix(record, accepted) {
			path, rest, err := schemaregistry.MessagePlace(record)
			if err != nil {
				return err
			}
			if err := p.checkPath(writer, path); err != nil {
				return err
			}
			accepted = record[:len(record)-len(rest)]
		}
		return decode(record[len(accepted):], rows)
	}
}

// checkPath refuses an index path that leads to a different message. Producers differ in whether the indices count map entries.
func (p *Program) checkPath(writer *Schema, path []int) error {
	err := fmt.Errorf("there is no message at the place %v", path)
	for _, countEntries := range []bool{true, false} {
		written := writer.at(path, countEntries)
		if written != nil && written.Name() == p.name {
			return nil
		}
		if written != nil {
			err = fmt.Errorf("the message %s was written, which cannot be read as %s", written.FullName(), p.name)
		}
	}
	return err
}

// at returns the message at an index path in the main file, or nil.
func (s *Schema) at(path []int, countEntries bool) (m Message) {
	siblings := s.main.Messages()
	for _, index := range path {
		messages := counted(siblings, countEntries)
		if index < 0 || index >= len(messages) {
			return nil
		}
		m, siblings = messages[index], messages[index].Messages()
	}
	return m
}

// counted lists messages with or without the synthetic map entries, which a descriptor has and source text usually does not.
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
	countEntries := strings.Contains(s.Text, "map_entry") // indices refer to the source text
	var path []int
	for {
		siblings := s.main.Messages()
		outer, nested := m.Parent().(Message)
		if nested {
			siblings = outer.Messages()
		}
		index := slices.IndexFunc(counted(siblings, countEntries), func(other Message) bool { return other.Name() == m.Name() })
		path = slices.Insert(path, 0, index)
		if !nested {
			return schemaregistry.Frame(id, path...), nil
		}
		m = outer
	}
}
