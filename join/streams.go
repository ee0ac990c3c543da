package join

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/state"
)

// StreamOptions describe a join of two streams. Conditions and Keep refer to the columns of a joined pair by number: first the
// left side's, and then the right's. Unless a side is Outer, the left keys and the right keys follow, so keys need not be
// stored with every row.
type StreamOptions struct {
	Keys []arrow.DataType
	// NullSafe says for each key whether NULL equals NULL.
	NullSafe    []bool
	Left, Right Side
	// Semi means that a left row is emitted at its first match, and never again.
	Semi bool
	// Conditions must all be true of a pair.
	Conditions []arrowexec.Expr
	// Keep are the columns to emit.
	Keep []int
}

// A Side describes one input. Its batches hold the keys, then Columns, and then, if it is Filtered, a boolean.
type Side struct {
	// Columns are the columns that are stored for each row.
	Columns []arrow.Field
	// Filtered means that only rows for which the boolean is true can match.
	Filtered bool
	// Outer means that a row which never matched is emitted once it can no longer match, with NULLs for the other side.
	Outer bool
	// Expires means that a row is evicted once the watermark reaches the value of
	// Columns[Time], which must not be NULL, plus Lifetime microseconds.
	Expires  bool
	Time     int
	Lifetime int64
}

// Streams is a symmetric hash join over the keys that one worker owns. A row is
// paired with the other side's stored rows as it arrives, and is then stored itself.
type Streams struct {
	options     StreamOptions
	env         arrowexec.Env
	left, right *side
	tested      []int // the columns that the conditions read
}

// NewStreams returns a join that holds no rows.
func NewStreams(env arrowexec.Env, options StreamOptions) *Streams {
	j := &Streams{
		options: options, env: env,
		left:  newSide(env, options.Keys, options.Left, 0),
		right: newSide(env, options.Keys, options.Right, len(options.Left.Columns)),
	}
	for _, condition := range options.Conditions {
		j.tested = append(j.tested, condition.Reads()...)
	}
	return j
}

// Left returns the operator that takes the left rows. It must not run at the same time as Right's.
func (j *Streams) Left() arrowexec.Operator { return input{j, j.left, j.right} }

// Right returns the operator that takes the right rows.
func (j *Streams) Right() arrowexec.Operator { return input{j, j.right, j.left} }

type input struct {
	*Streams
	own, other *side
}

func (j input) Push(in arrowexec.Batch, emit arrowexec.Emit) error {
	return state.InChunks(j.own.arena, in, func(in arrowexec.Batch) error { return j.join(in, emit) },
		j.own.heads.table, j.own.pages.table, j.other.heads.table, j.other.pages.table)
}

func (j input) join(in arrowexec.Batch, emit arrowexec.Emit) (err error) {
	a := j.own.arena
	if j.own.Filtered {
		if in, err = j.applyFilter(a, in, emit); err != nil || in.Rows == 0 {
			return err
		}
	}
	keys, rows := j.split(in)
	p := newProbe(j, keys, rows, emit)
	if err := p.run(); err != nil {
		return err
	}
	if j.options.Semi && j.own == j.left {
		waiting := kernels.SelectBits(a, column.Invert(a, p.matched, in.Rows), in.Rows)
		if len(waiting) == 0 {
			return nil
		}
		keys, rows, p.matched = gather.Selected(a, keys, waiting), gather.Selected(a, rows, waiting), column.NewBitmap(a, len(waiting))
	}
	return j.own.store(a, keys, rows, p.matched)
}

func (j input) split(in arrowexec.Batch) (keys, rows arrowexec.Batch) {
	n := len(j.options.Keys)
	keys = arrowexec.Batch{Columns: in.Columns[:n:n], Rows: in.Rows}
	rows = arrowexec.Batch{Columns: in.Columns[n : n+len(j.own.Columns)], Rows: in.Rows}
	return keys, rows
}

// applyFilter returns the rows that pass the side's filter, and so can match. On an outer side, it emits the others as unmatched.
func (j input) applyFilter(a *kernels.Arena, in arrowexec.Batch, emit arrowexec.Emit) (arrowexec.Batch, error) {
	admitted := column.Trues(a, in.Columns[len(in.Columns)-1])
	if j.own.Outer {
		_, rows := j.split(in)
		refused := kernels.SelectBits(a, column.Invert(a, admitted, in.Rows), in.Rows)
		err := j.emitUnmatched(a, j.own, len(refused), emit, func(c int) arrow.Array { return kernels.Take(a, rows.Columns[c], refused) })
		if err != nil {
			return in, err
		}
	}
	return gather.Selected(a, in, kernels.SelectBits(a, admitted, in.Rows)), nil
}

// emitUnmatched emits n rows of one side, with NULLs for the other side. Read returns that side's columns.
func (j *Streams) emitUnmatched(a *kernels.Arena, of *side, n int, emit arrowexec.Emit, read func(c int) arrow.Array) error {
	if n == 0 {
		return nil
	}
	return emit(j.gather(j.options.Keep, n, func(s *side, c int) arrow.Array {
		if s == of {
			return read(c)
		}
		return column.NewNulls(a, s.Columns[c].Type, n)
	}).Pick(j.options.Keep))
}

// firstKey is the number of the first key's column in a pair.
func (j *Streams) firstKey() int { return j.right.first + len(j.right.Columns) }

// gather returns n pairs as a batch in which only the given columns are set. For a key column, it calls read with a nil side.
func (j *Streams) gather(columns []int, n int, read func(s *side, c int) arrow.Array) arrowexec.Batch {
	pairs := arrowexec.Batch{Columns: make([]arrow.Array, j.firstKey()+2*len(j.options.Keys)), Rows: n}
	for _, c := range columns {
		switch {
		case pairs.Columns[c] != nil:
		case c >= j.firstKey():
			pairs.Columns[c] = read(nil, (c-j.firstKey())%len(j.options.Keys))
		case c >= j.right.first:
			pairs.Columns[c] = read(j.right, c-j.right.first)
		default:
			pairs.Columns[c] = read(j.left, c)
		}
	}
	return pairs
}

// EndLeft may be called once a micro-batch has no more left rows. The right rows that are due can then match nothing, so it
// evicts them to make room for the right rows still to come. It changes no result.
func (j *Streams) EndLeft(watermark arrowexec.Watermark) error {
	return j.right.evictEarly(watermark.Current)
}

// EndRight is EndLeft for the other side.
func (j *Streams) EndRight(watermark arrowexec.Watermark) error {
	return j.left.evictEarly(watermark.Current)
}

// EndBatch evicts the rows that the watermark has passed, and emits those of an outer side that never matched.
func (j *Streams) EndBatch(watermark arrowexec.Watermark, emit arrowexec.Emit) error {
	for _, s := range []*side{j.left, j.right} {
		err := s.evict(watermark.Current, func(a *kernels.Arena, from *rowLists, slots []int32) error {
			return j.env.Chunks(a, len(slots), func(start, end int) error {
				return j.emitUnmatched(a, s, end-start, emit, func(c int) arrow.Array { return from.columns[c].Get(a, slots[start:end]) })
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Tables returns the left side's two tables, and then the right's.
func (j *Streams) Tables() []*state.Table {
	return []*state.Table{j.left.heads.table, j.left.pages.table, j.right.heads.table, j.right.pages.table}
}

// TakeCounts returns the rows that were stored and evicted since the last call.
func (j *Streams) TakeCounts() (added, removed int64) {
	for _, s := range []*side{j.left, j.right} {
		added, removed = added+s.added, removed+s.removed
		s.added, s.removed = 0, 0
	}
	return added, removed
}
