// Package opstate is the way between the state that operators work on, in
// package keyed, and the narrow view of it that they show to users, in package state.
package opstate

import (
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/state"
	"github.com/arrowstream/arrowstream/state/keyed"
)

// Env takes an arrowexec.Env, whose package imports this one.
type Env = struct {
	Allocator memory.Allocator
	BatchRows int
	State     *state.Store
}

// NewTable returns a table in an operator's store, whose visits make batches of the operator's size.
func NewTable(env Env, spec keyed.Spec) *keyed.Table {
	spec.Allocator, spec.VisitRows = env.Allocator, env.BatchRows
	if env.State == nil {
		return keyed.NewStore(keyed.Options{}).NewTable(spec)
	}
	return (*keyed.Store)(env.State).NewTable(spec)
}

// Public returns tables as an arrowexec.Stateful shows them.
func Public(tables ...*keyed.Table) (shown []*state.Table) {
	for _, table := range tables {
		shown = append(shown, (*state.Table)(table))
	}
	return shown
}

// Tables returns what is behind the tables that an operator shows.
func Tables(op interface{ Tables() []*state.Table }) (tables []*keyed.Table) {
	for _, shown := range op.Tables() {
		tables = append(tables, (*keyed.Table)(shown))
	}
	return tables
}
