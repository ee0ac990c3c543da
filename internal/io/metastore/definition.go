package metastore

import (
	"encoding/json"

	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A Definition is what CREATE TABLE says about a table, and ALTER TABLE changes.
type Definition struct {
	Columns     []Column          `json:"columns,omitempty"`
	PartitionBy []string          `json:"partitionBy,omitempty"`
	Comment     string            `json:"comment,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
}

// Fields returns the names and types of the columns, or nil if there are none.
func (d Definition) Fields() (fields []types.Field) {
	for _, column := range d.Columns {
		fields = append(fields, column.Field)
	}
	return fields
}

// A Column is a column of a table or a view.
type Column struct {
	types.Field
	Comment string
	// NotNull and Generated, which is an expression in SQL, are kept only by Delta tables.
	NotNull   bool
	Generated string
}

// ColumnsOf returns columns that have only a name and a type.
func ColumnsOf(fields []types.Field) (columns []Column) {
	for _, field := range fields {
		columns = append(columns, Column{Field: field})
	}
	return columns
}

type storedColumn struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Comment string `json:"comment,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (c Column) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedColumn{Name: c.Name, Type: c.Type.DDL(), Comment: c.Comment})
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Column) UnmarshalJSON(data []byte) error {
	var stored storedColumn
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	parsed, err := types.Parse(stored.Type)
	*c = Column{Field: types.Field{Name: stored.Name, Type: parsed}, Comment: stored.Comment}
	return err
}

// An Alteration is one change that ALTER TABLE makes. It is one of the types below.
// A Path names a column, or a field within one.
type Alteration interface{ isAlteration() }

// A Placement says where a column goes among its siblings. The zero value means last for a new column, and no move for another.
type Placement struct {
	First bool
	After string
}

// AddColumn adds a column to the table, or a field to the struct at the path Parent.
type AddColumn struct {
	Parent []string
	Column Column
	Placement
}

// DropColumn removes a column or a field.
type DropColumn struct {
	Path     []string
	IfExists bool
}

// RenameColumn renames a column or a field.
type RenameColumn struct {
	Path []string
	To   string
}

// AlterColumn changes those attributes of a column or a field that are not nil.
type AlterColumn struct {
	Path    []string
	Type    *types.Type
	Comment *string
	NotNull *bool
	Placement
}

// SetProperties adds or replaces properties.
type SetProperties struct{ Properties map[string]string }

// UnsetProperties removes properties. A missing one is no error.
type UnsetProperties struct{ Keys []string }

// SetComment replaces the table's comment.
type SetComment struct{ Comment string }

// AddConstraint adds a CHECK constraint, whose condition is in SQL.
type AddConstraint struct{ Name, Condition string }

// DropConstraint removes a CHECK constraint.
type DropConstraint struct {
	Name     string
	IfExists bool
}

func (AddColumn) isAlteration()       {}
func (DropColumn) isAlteration()      {}
func (RenameColumn) isAlteration()    {}
func (AlterColumn) isAlteration()     {}
func (SetProperties) isAlteration()   {}
func (UnsetProperties) isAlteration() {}
func (SetComment) isAlteration()      {}
func (AddConstraint) isAlteration()   {}
func (DropConstraint) isAlteration()  {}
