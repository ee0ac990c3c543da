package state

import (
	"context"
	"math"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
)

// A Merger builds a snapshot of a table from its saved blocks, without using the table itself. It is given the newest Save
// first and passes on only the first entry that it sees for each key, so it needs to remember only keys. Those spill like any
// other state.
type Merger struct {
	types []arrow.DataType
	keys  int
	timed bool
	write func(block []byte) error
	// visit, if set, receives the entries instead of write.
	visit func(a *kernels.Arena, entries column.Batch) error
	seen  *Table
	arena *kernels.Arena

	// expired is the latest expiry time recorded in any block. All shares of a table expire by the same clock.
	expired int64
	// tombstones apply only to what earlier Saves wrote, so they are held until the end of their own Save.
	tombstones column.Buffer
	// pending collects the live entries of small blocks into larger ones, by the key groups that the blocks cover.
	pending map[blockHeader]*pendingBlock
}

type pendingBlock struct {
	column.Buffer
	bytes int
}

// NewMerger returns a merger for blocks with the layout of the given table, which may be in use meanwhile.
func (s *Store) NewMerger(like *Table, write func(block []byte) error) *Merger {
	return s.newMerger(like.Layout(), like.spec.Allocator, write)
}

func (s *Store) newMerger(layout Layout, mem memory.Allocator, write func(block []byte) error) *Merger {
	return &Merger{
		types: layout.types(), keys: len(layout.Keys), timed: layout.Expires, write: write,
		seen:  s.NewTable(Spec{Keys: layout.Keys, Scratch: true, Allocator: mem}),
		arena: kernels.NewArena(mem), expired: math.MinInt64, pending: map[blockHeader]*pendingBlock{},
	}
}

// Add merges one block. The blocks of one Save may come in any order.
func (m *Merger) Add(block []byte) error {
	header, body, err := readHeader(block)
	if err != nil {
		return err
	}
	codec, err := m.seen.store.codec()
	if err != nil {
		return err
	}
	a, columns := m.arena, m.types
	defer a.Reset()
	m.expired = max(m.expired, header.expired)
	if header.tombstones {
		columns = columns[:m.keys]
	}
	entries, err := codec.decode(a, body, columns)
	if err != nil || entries.Rows == 0 {
		return err
	}
	if header.tombstones {
		m.tombstones.Append(entries)
		return nil
	}
	_, live, err := m.seen.Insert(a, entries.Columns[:m.keys], entries.Rows)
	if err != nil {
		return err
	}
	if m.timed {
		due := column.Values[int64](entries.Columns[m.keys])
		live = slices.DeleteFunc(live, func(row int32) bool { return due[row] <= m.expired })
	}
	if m.visit != nil {
		return m.visit(a, gather.Rows(a, entries, live))
	}
	header.expired = math.MinInt64
	if len(live) == entries.Rows && entries.Rows >= blockRows/2 {
		return m.emit(header, body)
	}
	return m.gather(header, gather.Rows(a, entries, live))
}

func (m *Merger) gather(header blockHeader, entries column.Batch) error {
	if entries.Rows == 0 {
		return nil
	}
	if m.pending[header] == nil {
		m.pending[header] = &pendingBlock{}
	}
	block := m.pending[header]
	block.Append(entries)
	for _, col := range entries.Columns {
		block.bytes += storedSize(col)
	}
	if block.Len() < blockRows && block.bytes < visitBytes {
		return nil
	}
	return m.flush(header)
}

func (m *Merger) flush(header blockHeader) error {
	codec, err := m.seen.store.codec()
	if err != nil {
		return err
	}
	defer m.arena.Rewind(m.arena.Mark())
	entries := m.pending[header].Finish()
	delete(m.pending, header)
	return m.emit(header, codec.encode(m.arena, entries))
}

func (m *Merger) emit(header blockHeader, body []byte) error {
	header.expired = m.expired
	return m.write(append(header.append(column.Scratch[byte](m.arena, headerSize+len(body))[:0]), body...))
}

// EndSave must be called after the blocks of each Save.
func (m *Merger) EndSave() error {
	if m.tombstones.Len() == 0 {
		return nil
	}
	defer m.arena.Reset()
	keys := m.tombstones.Finish()
	m.tombstones = column.Buffer{}
	_, _, err := m.seen.Insert(m.arena, keys.Columns, keys.Rows)
	return err
}

// Finish writes the entries that are still pending.
func (m *Merger) Finish() error {
	for header := range m.pending {
		if err := m.flush(header); err != nil {
			return err
		}
	}
	return nil
}

// Mergers merge several tables whose blocks arrive interleaved. They stop when Context ends.
type Mergers struct {
	Context context.Context
	ByTable map[string]*Merger
}

// Add passes a block to its table's merger, if it has one.
func (m Mergers) Add(table string, block []byte) error {
	// A merge is background work. Without yielding, it would keep a micro-batch off its core for a whole time slice; see
	// BenchmarkLatency.
	runtime.Gosched()
	if merger := m.ByTable[table]; merger != nil && m.Context.Err() == nil {
		return merger.Add(block)
	}
	return context.Cause(m.Context)
}

// EndBatch must be called after the blocks that all tables saved in one micro-batch.
func (m Mergers) EndBatch() error { return m.each((*Merger).EndSave) }

// Finish writes the entries that are still pending in all mergers.
func (m Mergers) Finish() error { return m.each((*Merger).Finish) }

func (m Mergers) each(do func(*Merger) error) error {
	for _, merger := range m.ByTable {
		if err := do(merger); err != nil {
			return err
		}
	}
	return nil
}
