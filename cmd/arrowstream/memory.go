package main

import (
	"cmp"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"

	"github.com/arrowstream/arrowstream/state"
)

const (
	// inFlightBytes is allowed on top of the budget for state, for the batches being read, exchanged and written.
	inFlightBytes = 96 << 20
	// minHeadroom is the least room for garbage. It keeps a small heap from being collected all the time.
	minHeadroom = 64 << 20
	// A live heap above largeHeap gets more headroom. Otherwise the runtime would return pages
	// to the system, and the growing state would fault them in again at once.
	largeHeap = 256 << 20
	// gcPercent leaves most collections to the memory limit. With Go's default of 100, a heap that is
	// still small is collected every few milliseconds, which costs the short standard workloads about a tenth.
	gcPercent = 400
)

var (
	heapCeiling atomic.Int64
	watchHeap   = sync.OnceFunc(func() {
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent)
		}
		adjustMemoryLimit()
	})
)

// limitHeap makes the garbage collector keep the heap close to the live data, and within the budget for state.
//
// By default, Go lets garbage grow as large as the live data, to make collections rare. That gains nothing here: state holds
// no pointers, so a collection costs the same however large the state is. The limit applies to the whole process, so the command
// sets it and the library does not. GOMEMLIMIT turns it off.
func limitHeap(budget int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		heapCeiling.Store(min(cmp.Or(budget, state.DefaultMemoryLimit()), 1<<60) + inFlightBytes)
		watchHeap()
	}
}

// adjustMemoryLimit sets the runtime's memory limit, now and after each collection.
func adjustMemoryLimit() {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	read := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	live, scannable := read(0), read(1)
	overhead := read(2) - read(3) - read(4) - read(5) // Stacks, metadata and fragmentation.
	headroom := max(minHeadroom, (live-largeHeap)/3, 2*scannable)
	debug.SetMemoryLimit(min(heapCeiling.Load(), overhead+live+headroom))
	// The cleanup of an unreachable object runs after the next collection.
	runtime.AddCleanup(new([32]byte), func(struct{}) { adjustMemoryLimit() }, struct{}{})
}
