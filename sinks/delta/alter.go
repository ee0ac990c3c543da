package delta

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/sinks"
)

const constraintPrefix = "delta.constraints."

// Alter commits the alterations of SQL's ALTER TABLE as one version. It rewrites no file.
// If they add a rule, it first checks all rows against that, including any that another writer adds meanwhile.
func (s definer) Alter(ctx context.Context, alterations []metastore.Alteration, compiler sinks.Compiler) error {
	t, err := s.openExisting(ctx, deltalog.WithFiles)
	if err != nil {
		return err
	}
	verified := map[string]bool{}
	info := deltalog.Info{Operation: operationOf(alterations[0]), Parameters: map[string]string{}, IsBlindAppend: true}
	return t.commit(ctx, "alter", info, func(latest *deltalog.Snapshot) ([]deltalog.Action, error) {
		if err := t.unsupported(latest.CheckProtocol()); err != nil {
			return nil, err
		}
		edit, err := newRedefinition(latest, alterations)
		if err != nil {
			return nil, err
		}
		next, err := latest.Evolve(edit.Change)
		if err != nil || !edit.affectsRules {
			return next.Actions, err
		}
		var files []*deltalog.Add
		for key, file := range latest.Files {
			if edit.addsRule && !verified[key] {
				files = append(files, file)
				verified[key] = true
			}
		}
		// Even without files, this refuses a constraint or a generated column that has lost a column which it reads.
		return next.Actions, t.verify(ctx, next.Snapshot(), files, compiler)
	})
}

// operationOf returns the name that a table's history has for an alteration.
func operationOf(alteration metastore.Alteration) string {
	switch alteration.(type) {
	case metastore.AddColumn:
		return "ADD COLUMNS"
	case metastore.DropColumn:
		return "DROP COLUMNS"
	case metastore.RenameColumn:
		return "RENAME COLUMN"
	case metastore.AlterColumn:
		return "CHANGE COLUMN"
	case metastore.AddConstraint:
		return "ADD CONSTRAINT"
	case metastore.DropConstraint:
		return "DROP CONSTRAINT"
	case metastore.UnsetProperties:
		return "UNSET TBLPROPERTIES"
	}
	return "SET TBLPROPERTIES"
}

// A redefinition is the change that some alterations make to one version of a table.
type redefinition struct {
	deltalog.Change
	metadata *deltalog.Metadata
	// addsRule means that the table's rows must be checked, and affectsRules that its expressions must be.
	addsRule, affectsRules bool
}

func newRedefinition(s *deltalog.Snapshot, alterations []metastore.Alteration) (*redefinition, error) {
	schema, err := s.Metadata.Schema() // This is a copy, which may be changed in place.
	if err != nil {
		return nil, err
	}
	r := &redefinition{metadata: s.Metadata}
	r.Change = deltalog.Change{Schema: schema, PartitionBy: slices.Clone(s.Metadata.PartitionColumns), Set: map[string]string{}}
	for _, alteration := range alterations {
		if err := r.apply(alteration); err != nil {
			return nil, err
		}
	}
	for key := range r.Set {
		r.addsRule = r.addsRule || strings.HasPrefix(strings.ToLower(key), constraintPrefix)
	}
	r.affectsRules = r.affectsRules || r.addsRule
	return r, nil
}

func (r *redefinition) apply(alteration metastore.Alteration) error {
	switch a := alteration.(type) {
	case metastore.SetProperties:
		maps.Copy(r.Set, a.Properties)
	case metastore.UnsetProperties:
		r.Unset = append(r.Unset, a.Keys...)
	case metastore.SetComment:
		r.Description = &a.Comment
	case metastore.AddConstraint:
		key := constraintPrefix + strings.ToLower(a.Name)
		if condition, exists := r.metadata.Configuration[key]; exists {
			return invalid("DELTA_CONSTRAINT_ALREADY_EXISTS", "the table has a constraint %s (%s) already", a.Name, condition).
				WithHint("choose another name, or drop that one first")
		}
		r.Set[key] = a.Condition
	case metastore.DropConstraint:
		key := constraintPrefix + strings.ToLower(a.Name)
		if _, exists := r.metadata.Configuration[key]; !exists && !a.IfExists {
			return invalid("DELTA_CONSTRAINT_DOES_NOT_EXIST", "the table has no constraint %s", a.Name).
				WithHint("SHOW TBLPROPERTIES lists those that it has")
		}
		r.Unset = append(r.Unset, key)
	case metastore.AddColumn:
		return r.addColumn(a)
	case metastore.DropColumn:
		return r.dropColumn(a)
	case metastore.RenameColumn:
		return r.renameColumn(a)
	case metastore.AlterColumn:
		return r.alterColumn(a)
	}
	return nil
}

func (r *redefinition) addColumn(add metastore.AddColumn) error {
	if add.Column.NotNull || add.Column.Generated != "" {
		return invalid("DELTA_OPERATION_NOT_ALLOWED", "the new column %q would be NULL in the rows that the table has", add.Column.Name).
			WithHint("leave NOT NULL and GENERATED out; once the column is filled, ALTER COLUMN can SET NOT NULL")
	}
	parent, err := r.structAt(add.Parent)
	if err != nil {
		return err
	}
	field, err := deltalog.NewField(add.Column.Name, add.Column.Type)
	if err != nil {
		return err
	}
	describeField(field, add.Column)
	if err := checkFree(parent, field.Name); err != nil {
		return err
	}
	return place(parent, field, add.Placement)
}

func (r *redefinition) dropColumn(drop metastore.DropColumn) error {
	parent, at, err := r.fieldAt(drop.Path)
	switch {
	case err != nil && drop.IfExists:
		return nil
	case err != nil:
		return err
	case !r.metadata.MapsColumns():
		return needsMapping("DELTA_UNSUPPORTED_DROP_COLUMN", "dropped")
	case parent == r.Schema && slices.Contains(r.PartitionBy, parent.Parts[at].Name):
		return invalid("DELTA_UNSUPPORTED_DROP_PARTITION_COLUMN", "the table is partitioned by %q", parent.Parts[at].Name).
			WithHint("use CREATE OR REPLACE TABLE ... AS to write it with other partitions")
	case len(parent.Parts) == 1 || parent == r.Schema && len(parent.Parts) == len(r.PartitionBy)+1:
		return invalid("DELTA_DROP_COLUMN_ON_SINGLE_FIELD_SCHEMA", "%q is the last column that holds data", strings.Join(drop.Path, ".")).
			WithHint("drop the whole table or struct")
	}
	parent.Parts = slices.Delete(parent.Parts, at, at+1)
	r.affectsRules = true
	return nil
}

func (r *redefinition) renameColumn(rename metastore.RenameColumn) error {
	parent, at, err := r.fieldAt(rename.Path)
	if err != nil {
		return err
	}
	if !r.metadata.MapsColumns() {
		return needsMapping("DELTA_UNSUPPORTED_RENAME_COLUMN", "renamed")
	}
	field := parent.Parts[at]
	if err := checkFree(parent, rename.To); err != nil && !strings.EqualFold(field.Name, rename.To) {
		return err
	}
	if i := slices.Index(r.PartitionBy, field.Name); i >= 0 && parent == r.Schema {
		r.PartitionBy[i] = rename.To
	}
	field.Name = rename.To
	r.affectsRules = true
	return nil
}

func needsMapping(condition, done string) error {
	return invalid(condition, "a column can be %s only under column mapping, since the table's files have it by name", done).
		WithHint("first run ALTER TABLE ... SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name'), which older readers do not support")
}

func (r *redefinition) alterColumn(alter metastore.AlterColumn) error {
	parent, at, err := r.fieldAt(alter.Path)
	if err != nil {
		return err
	}
	field := parent.Parts[at]
	if alter.Type != nil && !alter.Type.Equal(field.Type) {
		return invalid("DELTA_UNSUPPORTED_ALTER_TABLE_CHANGE_COL_OP", "the type of %q cannot change from %s to %s",
			field.Name, field.Type, alter.Type).WithHint("use CREATE OR REPLACE TABLE ... AS, with a CAST in its query")
	}
	if alter.Comment != nil {
		setMetadata(field, commentKey, *alter.Comment)
	}
	if alter.NotNull != nil {
		r.addsRule = r.addsRule || field.Nullable && *alter.NotNull
		field.Nullable = !*alter.NotNull
	}
	if alter.Placement == (metastore.Placement{}) || strings.EqualFold(alter.After, field.Name) {
		return nil
	}
	parent.Parts = slices.Delete(parent.Parts, at, at+1)
	return place(parent, field, alter.Placement)
}

// A redefinition changes only the Parts of a field, and leaves its Type behind. These functions therefore look at the parts alone.

func indexOfPart(parent *deltalog.Field, name string) int {
	return slices.IndexFunc(parent.Parts, func(part *deltalog.Field) bool { return strings.EqualFold(part.Name, name) })
}

func noSuchPart(parent *deltalog.Field, path []string) error {
	var names []string
	for _, part := range parent.Parts {
		names = append(names, part.Name)
	}
	return metastore.NoSuchColumn(path, names)
}

func checkFree(parent *deltalog.Field, name string) error {
	if indexOfPart(parent, name) < 0 {
		return nil
	}
	return invalid("FIELD_ALREADY_EXISTS", "there is a column %q already", name).WithHint("choose another name")
}

// place inserts a field among the parts of a struct.
func place(parent, field *deltalog.Field, placement metastore.Placement) error {
	at := len(parent.Parts)
	if placement.First {
		at = 0
	} else if placement.After != "" {
		at = indexOfPart(parent, placement.After) + 1
		if at == 0 {
			return noSuchPart(parent, []string{placement.After})
		}
	}
	parent.Parts = slices.Insert(parent.Parts, at, field)
	return nil
}

// structAt returns the struct at a path, in which element, key and value lead into an array or a map. The empty path is the table.
func (r *redefinition) structAt(path []string) (*deltalog.Field, error) {
	field := r.Schema
	for depth, name := range path {
		at := -1
		switch field.Type.Kind {
		case types.KindStruct:
			at = indexOfPart(field, name)
		case types.KindArray:
			at = slices.Index([]string{"element"}, strings.ToLower(name))
		case types.KindMap:
			at = slices.Index([]string{"key", "value"}, strings.ToLower(name))
		}
		if at < 0 {
			return nil, noSuchPart(field, path[:depth+1])
		}
		field = field.Parts[at]
	}
	if field.Type.Kind != types.KindStruct {
		return nil, invalid("INVALID_FIELD_NAME", "%q is %s, and has no fields", strings.Join(path, "."), field.Type).
			WithHint("name a struct; inside an array, that is column.element")
	}
	return field, nil
}

// fieldAt returns the struct that holds the field at a path, and the field's index in it.
func (r *redefinition) fieldAt(path []string) (parent *deltalog.Field, at int, err error) {
	if parent, err = r.structAt(path[:len(path)-1]); err != nil {
		return nil, 0, err
	}
	at = indexOfPart(parent, path[len(path)-1])
	if at < 0 {
		return nil, 0, noSuchPart(parent, path)
	}
	return parent, at, nil
}
