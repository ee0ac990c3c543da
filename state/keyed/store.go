// Package keyed keeps what stateful operators remember between micro-batches.
//
// Every operator keeps its state in Tables: keys, a value for each, and a time
// at which each expires. A table tracks what changed and is indexed by time, so
// a micro-batch costs what it touches and never what is stored. Saving, restoring
// at any number of workers, and spilling are done here once for all operators.
//
// The tables of a query share a Store and its one memory budget. Past it, cold
// entries move to Pebble, and come back when their keys are asked for. An entry
// is in one place or the other, never both. Pebble is scratch space, thrown away
// with the run: the checkpoint is the truth.
package keyed

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Options configure a Store. The zero value works.
type Options struct {
	// MemoryLimit is the bytes that state may take in memory, over all tables
	// and with Pebble's own buffers. Zero means no limit.
	MemoryLimit int64
	// Sharers, if set, returns how many stores have an equal share of that limit just now. Any goroutine may call it.
	Sharers func() int
	// Dir is where a folder for spilled state is made, if it is ever needed. Empty means the system's temporary folder.
	Dir string
	// FS is the file system that Dir is on. Nil means the machine's.
	FS vfs.FS
	// Workers is how many goroutines may use the tables at once. Zero means one.
	Workers int
}

// A Store is what the tables of one query share. It is safe for concurrent use.
type Store struct {
	options Options
	codec   func() (*codec, error)
	// resident is the bytes that the tables hold, as each last reported.
	resident atomic.Int64
	tables   atomic.Int64

	mu   sync.Mutex
	disk *disk // nil until something spills
}

// NewStore returns a store, which touches no disk until it must.
func NewStore(options Options) *Store {
	options.MemoryLimit = cmp.Or(options.MemoryLimit, math.MaxInt64)
	return &Store{options: options, codec: sync.OnceValues(func() (*codec, error) { return newCodec(max(options.Workers, 1)) })}
}

// MemoryLimit returns the limit that is in force.
func (s *Store) MemoryLimit() int64 { return s.options.share() }

func (o Options) share() int64 {
	if o.Sharers == nil {
		return o.MemoryLimit
	}
	return o.MemoryLimit / int64(max(o.Sharers(), 1))
}

// tableBudget is what the tables may hold together. The rest of the limit is for
// Pebble, and for the moment in which a table that grows holds two copies of a slice.
func (s *Store) tableBudget() int64 { return s.MemoryLimit() / 2 }

// crowded reports whether a table that holds so many bytes should spill. Only
// its own goroutine can make it, so an idle table keeps what it has, and a busy
// one is always allowed half of an equal share.
func (s *Store) crowded(bytes int64) bool {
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
