package schemaregistry

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A Format is the language of a schema.
type Format = sr.SchemaType

// The formats that a registry holds.
const (
	Avro     = sr.TypeAvro
	Protobuf = sr.TypeProtobuf
	JSON     = sr.TypeJSON
)

// A Schema is the text of a registered schema, with those that it refers to.
type Schema struct {
	ID   uint32
	Text string
	// References is in dependency order: each schema comes after those that it refers to.
	References []Reference
}

// A Reference is a schema with the name by which another schema refers to it: an Avro type's name, or the path of a Protobuf import.
type Reference struct{ Name, Text string }

// A Subject is where the schemas of some values are registered. Its name may start with a context, as in ":.staging:orders-value".
// The name may be empty for reading, and then ids are those of the default context.
type Subject struct {
	Client *Client
	Name   string
	Format Format
}

const maxReferences = 100

func subjectPath(subject string) string { return "/subjects/" + url.PathEscape(subject) }

// ByID returns a schema. An error matches ErrUnanswered, unless the registry has no usable schema of that id.
func (s Subject) ByID(id uint32) (Schema, error) {
	path := fmt.Sprint("/schemas/ids/", id)
	if s.Name != "" { // an id means one schema only within a context, which the registry finds from the subject
		path += "?subject=" + url.QueryEscape(s.Name)
	}
	found, err := s.Client.send(path, nil)
	if err != nil {
		return Schema{}, err
	}
	found.ID = int(id)
	return s.complete(found)
}

// Latest returns the subject's latest schema.
func (s Subject) Latest() (Schema, error) {
	found, err := s.Client.send(subjectPath(s.Name)+"/versions/latest", nil)
	if err != nil {
		return Schema{}, err
	}
	schema, err := s.complete(found)
	if err != nil {
		return Schema{}, fmt.Errorf("cannot use the latest schema of %q: %w", s.Name, err)
	}
	return schema, nil
}

// ID returns the id that a schema has in the subject. If it has none and register is set, it is added.
func (s Subject) ID(text string, register bool) (uint32, error) {
	path := subjectPath(s.Name)
	if register {
		path += "/versions"
	}
	found, err := s.Client.send(path, &sr.Schema{Schema: text, Type: s.Format})
	if errors.Is(err, errNoSchema) {
		err = fault.Failed("", "%w in the subject %q", err, s.Name).WithHint("register it, or leave auto.register.schemas out")
	}
	return uint32(found.ID), err
}

// complete checks a schema's format, and fetches its references.
func (s Subject) complete(found sr.SubjectSchema) (Schema, error) {
	if found.Type != s.Format {
		return Schema{}, fmt.Errorf("it is %s, not %s", found.Type, s.Format)
	}
	schema := Schema{ID: uint32(found.ID), Text: found.Schema.Schema}
	fetched := map[sr.SchemaReference]bool{}
	var follow func(references []sr.SchemaReference, context string) error
	follow = func(references []sr.SchemaReference, context string) error {
		for _, reference := range references {
			if contextOf(reference.Subject) == "" {
				reference.Subject = context + reference.Subject
			}
			if fetched[reference] {
				continue
			}
			fetched[reference] = true
			if len(fetched) > maxReferences {
				return fmt.Errorf("it refers to more than %d others", maxReferences)
			}
			other, err := s.Client.send(fmt.Sprintf("%s/versions/%d?deleted=true", subjectPath(reference.Subject), reference.Version), nil)
			if err != nil {
				return err
			}
			if err := follow(other.References, contextOf(reference.Subject)); err != nil {
				return err
			}
			schema.References = append(schema.References, Reference{reference.Name, other.Schema.Schema})
		}
		return nil
	}
	err := follow(found.References, cmp.Or(contextOf(found.Subject), contextOf(s.Name)))
	return schema, err
}

// contextOf returns the start of a subject's name that gives its context, such as ":.staging:", or "".
func contextOf(subject string) string {
	rest, qualified := strings.CutPrefix(subject, ":.")
	if !qualified {
		return ""
	}
	context, _, _ := strings.Cut(rest, ":")
	return ":." + context + ":"
}
