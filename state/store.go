// Package state holds what stateful operators remember between micro-batches.
//
// An operator keeps its state in Tables. A table has a value and an expiry time for each key. It tracks which entries
// changed and indexes them by expiry, so the cost of a micro-batch follows what it touches and not what is stored.
// A Map is a simpler interface to a table, for an operator of one's own.
//
// The tables of a query share a Store and its memory limit. Past the limit, cold entries spill to Pebble, and they are
// loaded again when their keys are looked up. An entry is either in memory or on disk, never in both places.
//
// The Pebble database is scratch space that is deleted when the store closes. What must outlive the process is the blocks
// that a table saves, which can be restored with any number of workers. A query of package arrowstream writes them
// to its checkpoint by itself.
package state

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Options configure a Store. The zero value works.
type Options struct {
	// MemoryLimit is the bytes that all tables and Pebble's buffers may take in memory together. Zero means DefaultMemoryLimit.
	MemoryLimit int64
	// Sharers, if set, returns how many stores currently divide MemoryLimit equally among them. Any goroutine may call it.
	Sharers func() int
	// SpillDir is where a folder for spilled state is made, if it is ever needed. Empty means the system's temporary folder.
	SpillDir string
	// Workers is how many goroutines may save or restore tables at once. Zero means one.
	Workers int

	// fs replaces the machine's file system in tests.
	fs vfs.FS
}

// DefaultMemoryLimit returns half the memory that the machine, or this process's container, allows.
func DefaultMemoryLimit() int64 { return halfOfMemory() }

// halfOfMemory is cached, because asking the system takes longer than running a small query.
var halfOfMemory = sync.OnceValue(func() int64 {
	const guess = 4 << 30
	total, _ := memlimit.FromSystem()
	if allowed, err := memlimit.FromCgroup(); err == nil && (total == 0 || allowed < total) {
		total = allowed
	}
	return int64(cmp.Or(total, guess) / 2)
})

// A Store is what the tables of one query share. It is safe for concurrent use.
type Store struct {
	options Options
	codec   func() (*codec, error)
	// resident is the sum of the bytes that each table last reported holding in memory.
	resident atomic.Int64
	tables   atomic.Int64

	mu   sync.Mutex
	disk *disk // nil until something spills
}

// NewStore returns a store, which touches no disk until it must.
func NewStore(options Options) *Store {
	if options.MemoryLimit <= 0 {
		options.MemoryLimit = DefaultMemoryLimit()
	}
	lazyCodec := sync.OnceValues(func() (*codec, error) { return newCodec(max(options.Workers, 1)) })
	return &Store{options: options, codec: lazyCodec}
}

// MemoryLimit returns this store's current share of Options.MemoryLimit.
func (s *Store) MemoryLimit() int64 { return s.options.share() }

func (o Options) share() int64 {
	if o.Sharers == nil {
		return o.MemoryLimit
	}
	return o.MemoryLimit / int64(max(o.Sharers(), 1))
}

// tableBudget is the bytes that the tables may hold together. The rest of the limit is for Pebble, and for the moment when a
// growing table holds two copies of a slice.
func (s *Store) tableBudget() int64 { return s.MemoryLimit() / 2 }

// shouldSpill reports whether a table of the given size should spill. A table can only spill on its own goroutine, so an idle
// table keeps its memory. To keep that from starving a busy table, each is always allowed half of an equal share of the
// budget.
func (s *Store) shouldSpill(bytes int64) bool {
	return s.resident.Load() > s.tableBudget() && bytes >= s.tableBudget()/(2*s.tables.Load())
}

func (s *Store) openDisk() (*disk, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.disk != nil {
		return s.disk, nil
	}
	var err error
	s.disk, err = openDisk(s.options)
	return s.disk, err
}

// Close removes the spilled state. No table may be in use.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.disk == nil {
		return nil
	}
	return s.disk.close()
}
