package deltalog

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A Change creates or alters a table. A nil field keeps what the table has.
type Change struct {
	// Schema has all the columns. One that the table has already must keep its Metadata, which identifies it under column mapping.
	Schema      *Field
	PartitionBy []string
	Description *string
	// Set and Unset are table properties, as the user has written them.
	Set   map[string]string
	Unset []string
}

// An Evolution is a table's definition after a Change.
type Evolution struct {
	// Actions are those that a commit needs to make the change. They are nil if it changes nothing.
	Actions  []Action
	Protocol *Protocol
	Metadata *Metadata
	Schema   *Field
}

// Snapshot returns the definition as a snapshot without files, which is enough for a Scanner.
func (e Evolution) Snapshot() *Snapshot {
	return &Snapshot{Protocol: e.Protocol, Metadata: e.Metadata, Schema: e.Schema}
}

// Evolve returns the definition that a change gives the table, or with which it creates the table if s is before version 0.
// It gives new columns their identity under column mapping, and raises the protocol as far as the result needs.
func (s *Snapshot) Evolve(change Change) (Evolution, error) {
	set, err := CanonicalProperties(change.Set)
	if err != nil {
		return Evolution{}, err
	}
	next := Evolution{Protocol: cmp.Or(s.Protocol, &Protocol{MinReaderVersion: 1, MinWriterVersion: 2}), Metadata: s.changed(change, set)}
	if err := s.assignColumnIDs(next.Metadata); err != nil {
		return Evolution{}, err
	}
	if next.Schema, err = next.Metadata.Schema(); err != nil {
		return Evolution{}, err
	}
	if err := next.checkNames(s.Schema); err != nil {
		return Evolution{}, err
	}
	next.Protocol = next.Protocol.requested(set).supporting(featuresUsed(next.Metadata, next.Schema))
	if next.Protocol != s.Protocol {
		next.Actions = append(next.Actions, Action{Protocol: next.Protocol})
	}
	if !reflect.DeepEqual(next.Metadata, s.Metadata) {
		next.Actions = append(next.Actions, Action{Metadata: next.Metadata})
	}
	return next, nil
}

// changed returns a copy of the table's metadata with a change applied. set is the canonical form of change.Set.
func (s *Snapshot) changed(change Change, set map[string]string) *Metadata {
	m := *cmp.Or(s.Metadata, &Metadata{
		ID:               uuid.NewString(),
		Format:           Format{Provider: "parquet", Options: map[string]string{}},
		PartitionColumns: []string{},
		CreatedTime:      new(time.Now().UnixMilli()),
	})
	// The text is kept if it means the same, since other writers spell a schema differently.
	if change.Schema != nil && (s.Schema == nil || change.Schema.String() != s.Schema.String()) {
		m.SchemaString = change.Schema.String()
	}
	if change.PartitionBy != nil {
		m.PartitionColumns = slices.Clone(change.PartitionBy)
	}
	m.Description = cmp.Or(change.Description, m.Description)
	m.Configuration = orEmpty(maps.Clone(m.Configuration))
	for _, name := range change.Unset {
		if key, _ := canonicalKey(name); key != maxColumnID {
			delete(m.Configuration, key)
		}
	}
	for key, value := range set {
		if !isProtocolRequest(key) {
			m.Configuration[key] = value
		}
	}
	return &m
}

// checkNames refuses names that the table's features do not allow. old is the schema before the change, or nil.
func (e Evolution) checkNames(old *Field) error {
	for _, reserved := range ChangeColumns.Fields {
		if e.Metadata.RecordsChanges() && e.Schema.Part(reserved.Name) != nil {
			return fault.Invalid(fault.Position{}, "DELTA_TABLE_ALREADY_CONTAINS_CDC_COLUMNS",
				"a table with a change data feed cannot have a column named %q", reserved.Name).WithHint("rename it, or leave it out")
		}
	}
	if e.Metadata.MapsColumns() {
		return nil
	}
	known := map[string]bool{}
	for f := range old.structFields {
		known[f.Name] = true
	}
	for f := range e.Schema.structFields {
		if !known[f.Name] && strings.ContainsAny(f.Name, " ,;{}()\n\t=") {
			return fault.Invalid(fault.Position{}, "DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES",
				"the name %q has a space or one of ,;{}()=, which a Delta table's columns cannot", f.Name).
				WithHint("rename it with AS, or give the table the property %s = name", mappingMode)
		}
	}
	return nil
}

// structFields iterates over the columns of a schema and the fields of all structs inside them, each before its own fields. f may be nil.
func (f *Field) structFields(yield func(*Field) bool) {
	var visit func(*Field) bool
	visit = func(parent *Field) bool {
		for _, part := range parent.Parts {
			if parent.Type.Kind == types.KindStruct && !yield(part) || !visit(part) {
				return false
			}
		}
		return true
	}
	if f != nil {
		visit(f)
	}
}
