package session

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks/tabledef"
	"github.com/arrowstream/arrowstream/sources"
)

// A managedTable ties a table to its entry in the warehouse.
type managedTable struct {
	name      metastore.Name
	warehouse *warehouse
	// planned is set if an earlier statement of the same script creates the table.
	planned *plannedRelation
}

// A plannedRelation stands in for a table or a view until the statement that creates it has run.
type plannedRelation struct {
	rows    Frame
	columns atomic.Pointer[types.Type]
	created atomic.Bool
	// view is the entry that the statement has stored, which has the view's columns. The other fields are for a table.
	view atomic.Pointer[metastore.Entry]
}

func (p *plannedRelation) schema(ctx context.Context) (*types.Type, error) {
	if p.columns.Load() == nil {
		analyzed, err := p.rows.analyze(ctx)
		if err != nil {
			return nil, err
		}
		p.columns.Store(stream.SchemaOf(analyzed))
	}
	return p.columns.Load(), nil
}

// storedTable returns the table that an entry of the warehouse describes. Its errors point at the given position.
func (c Connectors) storedTable(at sql.At, w *warehouse, stored *storedEntry) (*table, error) {
	declared := &sql.CreateTable{
		At:      at,
		Table:   sql.Ident{At: at, Name: stored.name.Object},
		Format:  sql.Ident{At: at, Name: stored.Format},
		Columns: stored.Fields(),
		Options: []sql.Option{{At: at, Name: "path", Value: cmp.Or(stored.Location, w.locate(stored.name.Folder()))}},
	}
	mergesSchema := false
	for _, name := range slices.Sorted(maps.Keys(stored.Options)) {
		declared.Options = append(declared.Options, sql.Option{At: at, Name: name, Value: stored.Options[name]})
		mergesSchema = mergesSchema || strings.EqualFold(name, "mergeSchema") && strings.EqualFold(stored.Options[name], "true")
	}
	for _, name := range stored.PartitionBy {
		declared.PartitionedBy = append(declared.PartitionedBy, sql.Ident{At: at, Name: name})
	}
	t, err := c.newTable(declared)
	if err != nil {
		return nil, err
	}
	t.managed = &managedTable{name: stored.name, warehouse: w, planned: w.planned[stored.name]}
	t.byPosition = !mergesSchema // New columns can only be told apart by name.
	return t, nil
}

// path returns the table's folder, or "" if it has none.
func (t *table) path() string { return t.option("path") }

// option returns the value of one of the table's options, which include any write settings, or "" if it has none.
func (t *table) option(name string) string {
	for _, option := range t.options {
		if strings.EqualFold(option.Name, name) {
			return option.Value
		}
	}
	return ""
}

// describePlanned describes a table that an earlier statement of the script creates, whether or not that has run.
func (t *table) describePlanned(ctx context.Context) (sources.Description, error) {
	if t.managed.planned.created.Load() {
		created, err := t.asCreated(ctx)
		if err != nil {
			return sources.Description{}, err
		}
		return created.Describe(ctx)
	}
	schema, err := t.managed.planned.schema(ctx)
	if err != nil {
		return sources.Description{}, err
	}
	return sources.Description{Name: objstore.Title(t.Format.Name, t.path()), Schema: schema.Schema(), Changes: true}, nil
}

// asCreated returns the table itself, unless the script creates it. It then returns the table as that statement has left it.
func (t *table) asCreated(ctx context.Context) (*table, error) {
	if t.managed == nil || t.managed.planned == nil {
		return t, nil
	}
	declared := *t.CreateTable
	if _, keepsColumns := tabledef.TableOf(t.sink); !keepsColumns && declared.Columns == nil {
		state, err := t.managed.warehouse.latest(ctx)
		if err != nil {
			return nil, err
		}
		declared.Columns = state.Relations[t.managed.name].Fields()
	}
	return t.connectors.newTable(&declared)
}

// currentColumns returns the columns that the table has now.
func (t *table) currentColumns(ctx context.Context) ([]types.Field, error) {
	if t.Columns != nil {
		return t.Columns, nil
	}
	description, err := t.Describe(ctx)
	if err != nil {
		return nil, err
	}
	schema, err := types.FromSchema(description.Schema)
	if err != nil {
		return nil, fault.At(t.Pos(), err)
	}
	return schema.Fields[:len(schema.Fields)-description.Added], nil
}
