package delta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
)

// A fitting describes how a query's rows map onto a version of the table.
type fitting struct {
	// rows has the query's columns, with the table's names and types.
	// written has those, and then the generated columns and partition columns that they lack.
	rows, written *types.Type
	// schema and metadata are the table's once it has all those columns, and changes are the actions that alter it accordingly.
	schema      *deltalog.Field
	metadata    *deltalog.Metadata
	changes     []deltalog.Action
	partitionBy []string
}

// definition returns the table as it is after the fitting's changes, without its files.
func (f fitting) definition() *deltalog.Snapshot {
	return &deltalog.Snapshot{Metadata: f.metadata, Schema: f.schema}
}

// fit maps the given columns onto a version of the table, which may not exist yet.
func (t *table) fit(s *deltalog.Snapshot, given *types.Type, partitionBy []string) (f fitting, err error) {
	if err := t.checkCreatable(s); err != nil {
		return f, err
	}
	if s.Version < 0 {
		return t.create(s, given, partitionBy)
	}
	if err := t.unsupported(s.CheckWritable()); err != nil {
		return f, err
	}
	if t.OverwriteSchema {
		return t.create(s, given, partitionBy)
	}
	f = fitting{metadata: s.Metadata, partitionBy: s.Metadata.PartitionColumns}
	if partitionBy != nil && !slices.EqualFunc(partitionBy, f.partitionBy, strings.EqualFold) {
		return f, options.Blame("partitionBy", invalid("DELTA_METADATA_MISMATCH", "the Delta table %s is partitioned by (%s), and not by (%s)",
			t.Path, strings.Join(f.partitionBy, ", "), strings.Join(partitionBy, ", ")).
			WithHint("leave the partitioning out to use the table's, or write to a new table"))
	}
	if f.rows, f.schema, err = t.match(s.Schema, given, ""); err != nil {
		return f, err
	}
	f.written = types.Struct(slices.Clone(f.rows.Fields)...)
	for _, part := range f.schema.Parts {
		if (part.Generation() != "" || s.PartitionKey(part.Name) != nil) && f.rows.Index(part.Name) < 0 {
			f.written.Fields = append(f.written.Fields, types.Field{Name: part.Name, Type: part.Type})
		}
	}
	if f.schema.Type.Equal(s.Schema.Type) {
		return f, nil
	}
	return f.evolved(s, deltalog.Change{Schema: f.schema})
}

// evolved returns the fitting with the definition that a change gives a version of the table.
func (f fitting) evolved(s *deltalog.Snapshot, change deltalog.Change) (fitting, error) {
	next, err := s.Evolve(change)
	f.schema, f.metadata, f.changes = next.Schema, next.Metadata, next.Actions
	return f, err
}

// create returns the fitting that gives the table exactly the given columns. An existing table keeps its ID and properties.
func (t *table) create(s *deltalog.Snapshot, given *types.Type, partitionBy []string) (f fitting, err error) {
	f = fitting{rows: given, written: given, partitionBy: append([]string{}, partitionBy...)}
	for i, name := range partitionBy {
		if at := given.Index(name); at >= 0 {
			f.partitionBy[i] = given.Fields[at].Name
		}
	}
	change := deltalog.Change{PartitionBy: f.partitionBy}
	if change.Schema, err = deltalog.NewField("", given); err != nil {
		return f, err
	}
	if s.Version < 0 {
		change.Set = t.Properties
	} else {
		change.Schema.InheritMapping(s.Schema)
	}
	if t.creation != nil {
		t.define(s, &change)
	}
	return f.evolved(s, change)
}

// nameValues names the columns of a bare VALUES list, which are col1, col2 and so on, for the table's columns in order.
// They may be followed by columns that have their own names. It returns any other columns unchanged.
func (t *table) nameValues(given *types.Type) *types.Type {
	if t.snapshot.Version < 0 || t.OverwriteSchema || t.MergeSchema || len(given.Fields) != len(t.snapshot.Schema.Parts) {
		return given
	}
	unnamed := slices.DeleteFunc(t.snapshot.Schema.Type.Names(), func(name string) bool { return given.Index(name) >= 0 })
	named := slices.Clone(given.Fields)
	for i, name := range unnamed {
		if named[i].Name != fmt.Sprint("col", i+1) || t.snapshot.Schema.Part(named[i].Name) != nil {
			return given
		}
		named[i].Name = name
	}
	return types.Struct(named...)
}

// match pairs the parts of the given type with those of a table field, by name. It returns the
// type in which to store such values, and the field with any parts that mergeSchema adds.
func (t *table) match(field *deltalog.Field, given *types.Type, path string) (stored *types.Type, merged *deltalog.Field, err error) {
	kind := field.Type.Kind
	if !given.IsNested() || given.Kind != kind {
		return field.Type, field, nil
	}
	parts := slices.Clone(field.Parts)
	storedParts := []*deltalog.Field{}
	for i, part := range deltalog.PartsOf(field.Name, given) {
		inner := path
		if kind == types.KindStruct {
			i = field.Type.Index(part.Name)
			inner = strings.TrimPrefix(path+"."+part.Name, ".")
		}
		if i >= 0 {
			part.Name = parts[i].Name
			part.Type, parts[i], err = t.match(parts[i], part.Type, inner)
		} else if t.MergeSchema {
			parts = append(parts, nil)
			parts[len(parts)-1], err = deltalog.NewField(part.Name, part.Type)
		} else {
			err = invalid("DELTA_METADATA_MISMATCH", "the Delta table %s has no column %q", t.Path, inner).
				WithHint("%s; to rename it, use AS; to add it, set the option mergeSchema to true", fault.Suggest(part.Name, field.Type.Names()))
		}
		if err != nil {
			return nil, nil, err
		}
		storedParts = append(storedParts, &deltalog.Field{Name: part.Name, Type: part.Type})
	}
	for _, part := range field.Parts {
		if kind == types.KindStruct && !part.Nullable && given.Index(part.Name) < 0 && part.Generation() == "" {
			return nil, nil, invalid("DELTA_MISSING_NOT_NULL_COLUMN_VALUE",
				"the query lacks the column %q, which is NOT NULL in the Delta table %s", part.Name, t.Path).
				WithHint("select it")
		}
	}
	return field.WithParts(kind, storedParts).Type, field.WithParts(kind, parts), nil
}
