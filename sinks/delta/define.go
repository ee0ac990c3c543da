package delta

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/tabledef"
)

// This file and alter.go carry out SQL's statements about a table's definition.

// These keys of a field's metadata hold what CREATE TABLE says about a column.
const (
	commentKey    = "comment"
	generationKey = "delta.generationExpression"
)

// A creation is the CREATE TABLE statement that a sink carries out.
type creation struct {
	metastore.Definition
	replace bool
}

// A definer is the tabledef.Table of a sink.
type definer struct{ Sink }

func (s Sink) definer() definer { return definer{s} }

func init() {
	tabledef.TableOf = func(sink sinks.Sink) (tabledef.Table, bool) {
		if table, ok := sink.(interface{ definer() definer }); ok {
			return table.definer(), true
		}
		return nil, false
	}
}

// Creating returns the sink for SQL's CREATE TABLE. The definition and the rows of its one batch are committed as one version.
// With replace, they take the place of any table that is there, whose history is kept. The sink must then run in complete mode.
func (s definer) Creating(definition metastore.Definition, replace bool) sinks.Sink {
	s.creation, s.OverwriteSchema = &creation{definition, replace}, replace
	if definition.Columns != nil {
		s.TxnAppID, s.TxnVersion = "", nil // The statement writes no rows, so these are meant for the INSERT that follows it.
	}
	return s.Sink
}

// operation returns the name that the table's history has for the statement.
func (c *creation) operation() string {
	name := "CREATE TABLE"
	if c.replace {
		name = "CREATE OR REPLACE TABLE"
	}
	if c.Columns == nil {
		name += " AS SELECT"
	}
	return name
}

// checkCreatable refuses a version of the table that the sink's statement must not write to.
func (t *table) checkCreatable(s *deltalog.Snapshot) error {
	if t.creation == nil || t.creation.replace || s.Version < 0 {
		return nil
	}
	return invalid("TABLE_OR_VIEW_ALREADY_EXISTS", "there is a Delta table at %s already", t.Path).
		WithHint("write IF NOT EXISTS to keep it, or CREATE OR REPLACE to replace it")
}

// define adds the statement's definition to the change that gives a version of the table the query's columns.
func (t *table) define(s *deltalog.Snapshot, change *deltalog.Change) {
	c := t.creation
	for _, column := range c.Columns {
		describeField(change.Schema.Part(column.Name), column)
	}
	change.Set = map[string]string{}
	maps.Copy(change.Set, t.Properties)
	maps.Copy(change.Set, c.Properties)
	if c.Comment != "" || s.Version >= 0 && s.Metadata.Description != nil {
		change.Description = &c.Comment
	}
	if s.Version >= 0 {
		change.Unset = slices.DeleteFunc(slices.Collect(maps.Keys(s.Metadata.Configuration)), outlivesReplacement)
	}
}

// outlivesReplacement reports whether a property describes the table's history, and so is kept when the table is replaced.
func outlivesReplacement(key string) bool {
	return strings.HasPrefix(key, "delta.columnMapping.") || strings.Contains(strings.ToLower(key), "incommittimestamp")
}

// describeField gives a new field the attributes of a column.
func describeField(field *deltalog.Field, column metastore.Column) {
	field.Nullable = !column.NotNull
	setMetadata(field, commentKey, column.Comment)
	setMetadata(field, generationKey, column.Generated)
}

// setMetadata sets a key of a field's metadata, or removes it if the value is empty.
func setMetadata(field *deltalog.Field, key, value string) {
	metadata := map[string]any{}
	maps.Copy(metadata, field.Metadata)
	metadata[key] = value
	if value == "" {
		delete(metadata, key)
	}
	field.Metadata = metadata
}

// Definition returns the table's latest columns, comment and properties, for SQL's DESCRIBE and SHOW.
func (s definer) Definition(ctx context.Context) (metastore.Definition, error) {
	t, err := s.openExisting(ctx, deltalog.WithoutFiles)
	if err != nil {
		return metastore.Definition{}, err
	}
	metadata := t.snapshot.Metadata
	definition := metastore.Definition{PartitionBy: metadata.PartitionColumns, Properties: metadata.Configuration}
	if metadata.Description != nil {
		definition.Comment = *metadata.Description
	}
	for i, field := range t.snapshot.Schema.Parts {
		column := metastore.Column{Field: t.snapshot.Schema.Type.Fields[i], NotNull: !field.Nullable, Generated: field.Generation()}
		column.Comment, _ = field.Metadata[commentKey].(string)
		definition.Columns = append(definition.Columns, column)
	}
	return definition, nil
}

// Truncate removes all of the table's rows in one version, for SQL's TRUNCATE TABLE. Earlier versions stay readable until VACUUM.
func (s definer) Truncate(ctx context.Context) error {
	t, err := s.openExisting(ctx, deltalog.WithFiles)
	if err != nil {
		return err
	}
	info := deltalog.Info{Operation: "TRUNCATE", Parameters: map[string]string{}, IsBlindAppend: false}
	return t.commit(ctx, "truncate", info, func(latest *deltalog.Snapshot) (removals []deltalog.Action, err error) {
		if latest.Metadata.Is("delta.appendOnly", "true") {
			return nil, invalid("DELTA_CANNOT_MODIFY_APPEND_ONLY", "the Delta table %s is appendOnly, so it cannot be truncated", t.Path).
				WithHint("set its property delta.appendOnly to false")
		}
		for _, file := range latest.Ordered() {
			removals = append(removals, file.Removal(true))
		}
		return removals, t.unsupported(latest.CheckProtocol())
	})
}
