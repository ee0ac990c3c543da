// Package state bounds, saves and restores what operators remember between micro-batches.
//
// A stateful operator keeps all that in Tables, and a Map is such a table for an operator of
// one's own. Tables share a Store and its one memory limit. Past it, cold entries move to
// disk, and come back when their keys are asked for. That disk is scratch space: what must
// outlive the process is what a Table saves.
//
// A query of package arrowstream does all this by itself, in its checkpoint.
package state

import (
	"cmp"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/arrowstream/arrowstream/state/keyed"
)

// Options configure a Store. The zero value works.
type Options struct {
	// MemoryLimit is the bytes that all tables may take in memory together. Zero means DefaultMemoryLimit.
	MemoryLimit int64
	// SpillDir is where a folder for spilled state is made, if it is ever needed. Empty means the system's temporary folder.
	SpillDir string
	// Workers is how many goroutines may save or restore tables at once. Zero means one.
	Workers int
}

// DefaultMemoryLimit returns half the memory that the machine, or this process's container, allows.
func DefaultMemoryLimit() int64 { return halfOfMemory() }

// Asking takes longer than a small query.
var halfOfMemory = sync.OnceValue(func() int64 {
	const guess = 4 << 30
	total, _ := memlimit.FromSystem()
	if allowed, err := memlimit.FromCgroup(); err == nil && (total == 0 || allowed < total) {
		total = allowed
	}
	return int64(cmp.Or(total, guess) / 2)
})

// A Store is what the tables of one query share. It is safe for concurrent use.
type Store keyed.Store

// NewStore returns a store, which touches no disk until it must.
func NewStore(options Options) *Store {
	if options.MemoryLimit <= 0 {
		options.MemoryLimit = DefaultMemoryLimit()
	}
	return (*Store)(keyed.NewStore(keyed.Options{MemoryLimit: options.MemoryLimit, Dir: options.SpillDir, Workers: options.Workers}))
}

// MemoryLimit returns the limit that is in force.
func (s *Store) MemoryLimit() int64 { return (*keyed.Store)(s).MemoryLimit() }

// Close removes the spilled state. No table may be in use.
func (s *Store) Close() error { return (*keyed.Store)(s).Close() }
