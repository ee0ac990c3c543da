package delta

import (
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
)

// A fitting describes how a query's rows map onto a version of the table.
type fitting struct {
	// rows has the query's columns, with the table's names and types.
	rows *types.Type
	// schema is the table's schema once it has all those columns, and changes are the actions that alter it accordingly.
	schema      *deltalog.Field
	changes     []deltalog.Action
	partitionBy []string
}

// fit maps the given columns onto a version of the table, which may not exist yet.
func (t *table) fit(s *deltalog.Snapshot, given *types.Type, partitionBy []string) (f fitting, err error) {
	if s.Version < 0 {
		return create(given, partitionBy)
	}
	if err := t.unsupported(s.CheckWritable()); err != nil {
		return f, err
	}
	if t.OverwriteSchema {
		return recreate(s, given, partitionBy)
	}
	f.partitionBy = s.Metadata.PartitionColumns
	if partitionBy != nil && !slices.EqualFunc(partitionBy, f.partitionBy, strings.EqualFold) {
		return f, options.Blame("partitionBy", invalid("DELTA_METADATA_MISMATCH", "the Delta table %s is partitioned by (%s), and not by (%s)",
			t.Path, strings.Join(f.partitionBy, ", "), strings.Join(partitionBy, ", ")).
			WithHint("leave the partitioning out to use the table's, or write to a new table"))
	}
	if f.rows, f.schema, err = t.match(s.Schema, given, ""); err != nil || f.schema.Type.Equal(s.Schema.Type) {
		return f, err
	}
	f.changes = f.alter(s)
	return f, nil
}

// alter returns the actions that give a version of the table the fitting's columns and partitioning.
func (f fitting) alter(s *deltalog.Snapshot) (changes []deltalog.Action) {
	altered := *s.Metadata
	altered.SchemaString = f.schema.String()
	altered.PartitionColumns = append([]string{}, f.partitionBy...)
	if protocol := s.Protocol.For(f.schema.Type); protocol != s.Protocol {
		changes = append(changes, deltalog.Action{Protocol: protocol})
	}
	return append(changes, deltalog.Action{Metadata: &altered})
}

// recreate is like create for an existing table, which keeps its ID and properties.
func recreate(s *deltalog.Snapshot, given *types.Type, partitionBy []string) (fitting, error) {
	f, err := create(given, partitionBy)
	f.changes = nil
	if err == nil && (f.schema.String() != s.Schema.String() || !slices.Equal(f.partitionBy, s.Metadata.PartitionColumns)) {
		f.changes = f.alter(s)
	}
	return f, err
}

func create(given *types.Type, partitionBy []string) (f fitting, err error) {
	f = fitting{rows: given, partitionBy: append([]string{}, partitionBy...)}
	for i, name := range partitionBy {
		if at := given.Index(name); at >= 0 {
			f.partitionBy[i] = given.Fields[at].Name
		}
	}
	if f.schema, err = deltalog.NewField("", given); err != nil {
		return f, err
	}
	f.changes = []deltalog.Action{{Protocol: (*deltalog.Protocol)(nil).For(given)}, {Metadata: &deltalog.Metadata{
		ID: uuid.NewString(), Format: deltalog.Format{Provider: "parquet", Options: map[string]string{}}, SchemaString: f.schema.String(),
		PartitionColumns: f.partitionBy, CreatedTime: new(time.Now().UnixMilli()), Configuration: map[string]string{},
	}}}
	return f, nil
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
				WithHint("%s; to add it, set the option mergeSchema to true", fault.Suggest(part.Name, field.Type.Names()))
		}
		if err != nil {
			return nil, nil, err
		}
		storedParts = append(storedParts, &deltalog.Field{Name: part.Name, Type: part.Type})
	}
	for _, part := range field.Parts {
		if kind == types.KindStruct && !part.Nullable && given.Index(part.Name) < 0 {
			return nil, nil, invalid("DELTA_MISSING_NOT_NULL_COLUMN_VALUE",
				"the query lacks the column %q, which is NOT NULL in the Delta table %s", part.Name, t.Path).
				WithHint("select it")
		}
	}
	return field.WithParts(kind, storedParts).Type, field.WithParts(kind, parts), nil
}
