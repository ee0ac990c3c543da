package physical

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/base/parallel"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sources"
)

// A staticSide loads the table of a StaticJoin.
type staticSide struct {
	program *Program
	plan    Node
	// install hands the table's rows to the join.
	install func(rows arrowexec.Batch)
	// previousLevels is that of the join's builder.
	previousLevels map[*plan.Loop]arrowexec.Batch

	// tables are the changing tables that it reads. ReadsClock means that it uses current_timestamp,
	// and so differs in every micro-batch. Both are set only if the join refreshes its table.
	tables     []*Source
	readsClock bool
}

// addStaticSide arranges for the table of a join to be loaded.
func (b *builder) addStaticSide(j *StaticJoin, install func(rows arrowexec.Batch)) {
	p := b.program
	side := &staticSide{program: p, plan: j.Table, install: install, previousLevels: b.previousLevels}
	if !j.Refreshes {
		*b.statics = append(*b.statics, side)
		return
	}
	logical := j.Logical.Right
	side.readsClock = plan.ReadsClock(logical)
	for scan := range plan.Scans(logical) {
		if scan.Description.Changes {
			table := findScan(j.Table, scan).newTable(p)
			table.Name = p.tableName(scan)
			side.tables = append(side.tables, table)
			p.Tables = append(p.Tables, table)
		}
	}
	p.lookups = append(p.lookups, side)
}

// findScan returns the node below n that reads a logical scan, or nil.
func findScan(n Node, logical *plan.Scan) *Scan {
	if scan, ok := n.(*Scan); ok && scan.Logical == logical {
		return scan
	}
	for _, input := range n.Inputs() {
		if scan := findScan(input, logical); scan != nil {
			return scan
		}
	}
	return nil
}

// tableName returns the name under which a micro-batch logs a table's version. Outputs that read a table alike share one version.
func (p *Program) tableName(scan *plan.Scan) string {
	return names.Unique(scan.Description.Name, func(name string) bool {
		for _, other := range p.runtime.Programs {
			at := slices.IndexFunc(other.Tables, func(table *Source) bool { return table.Name == name })
			if at < 0 {
				continue
			}
			theirs := other.Tables[at].Scan
			if other == p || !reflect.DeepEqual(theirs.Source, scan.Source) || !slices.Equal(theirs.Fields, scan.Fields) {
				return true
			}
		}
		return false
	})
}

// RefreshTables loads each static side again whose rows may have changed. Versions has one for each of Tables, by name.
func (p *Program) RefreshTables(ctx context.Context, versions map[string]sources.Offset) error {
	for _, side := range p.lookups {
		isStale := side.readsClock
		for _, table := range side.tables {
			isStale = isStale || table.Version.Position == nil || !SamePosition(table.Version, versions[table.Name])
			table.Version = versions[table.Name]
		}
		if !isStale {
			continue
		}
		if err := parallel.Guard(func() error { return side.load(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

func loadAll(ctx context.Context, sides []*staticSide) error {
	for _, side := range sides {
		if err := side.load(ctx); err != nil {
			return err
		}
	}
	return nil
}

// load reads the side's table, and hands it to the join.
func (s *staticSide) load(ctx context.Context) error {
	rows := column.NewBuffer(SchemaOf(s.plan.Props().Columns).Schema())
	err := s.program.runOnce(ctx, s.plan, s.previousLevels, func(batch arrowexec.Batch) error {
		rows.Append(batch)
		return nil
	})
	if err != nil {
		return err
	}
	s.install(rows.Finish())
	return nil
}

// runOnce runs a plan that has a single partition with new operators, which are dropped afterwards together with their state.
//
// A row that fails an expression here stops the query. If it were set aside, that would
// happen again at each run, and every row that it should have joined would be wrong.
func (p *Program) runOnce(ctx context.Context, n Node, previousLevels map[*plan.Loop]arrowexec.Batch, emit arrowexec.Emit) (err error) {
	var nested []*staticSide
	b := &builder{program: p, env: p.runtime.Env, loadsTable: true, statics: &nested, previousLevels: previousLevels}
	b.env.State = p.runtime.NewStore()
	defer func() { err = errors.Join(err, b.env.State.Close()) }()

	built := b.build(n)
	if err := loadAll(ctx, nested); err != nil {
		return err
	}
	if err := built.flow(ctx, []lane{{emit: emit}}); err != nil {
		return locateFailure(ctx, err)
	}
	return nil
}
