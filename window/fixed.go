package window

import (
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// Fixed describes windows of length Size that start every Slide, at Offset past 1970. Slide is positive and at most Size. If
// the two are equal, the windows are tumbling. A pane is the time from one window's start to the next one's.
type Fixed struct{ Size, Slide, Offset int64 }

// head returns the length of the partial pane at the end of each window. It is zero if Size is a multiple of Slide.
func (w Fixed) head() int64 { return w.Size % w.Slide }

// A floor rounds times down to the start of their pane. It multiplies by a reciprocal, which is faster than dividing.
type floor struct{ slide, bias, reciprocal uint64 }

func (w Fixed) floor() floor {
	slide := uint64(w.Slide)
	// The bias makes times positive and puts the start of a pane on each multiple of the slide.
	return floor{slide, 1<<63/slide*slide - uint64(w.Offset%w.Slide), math.MaxUint64 / slide}
}

func (f floor) of(t int64) int64 {
	biased := uint64(t) + f.bias
	quotient, _ := bits.Mul64(biased, f.reciprocal)
	rest := biased - quotient*f.slide
	if rest >= f.slide {
		rest -= f.slide
	}
	return t - int64(rest)
}

//go:noinline
func (f floor) ofAll(starts, times []int64) {
	starts = starts[:len(times)]
	for row, t := range times {
		starts[row] = f.of(t)
	}
}

// outOfRange reports whether a time is so far from 1970 that its window's bounds might overflow.
func outOfRange(t int64) bool { return t+1<<62 < 0 }

func errOutOfRange() error {
	return fault.Failed("DATETIME_OVERFLOW", "a time more than 146,000 years from 1970 has no window").
		WithHint("check its unit, or leave such rows out with WHERE")
}

// NewPanes returns an operator that replaces the times in a column with the starts of their panes, and drops rows whose time
// is NULL. If windows end inside a pane, it appends a column that is true for the rows before that end.
func NewPanes(env arrowexec.Env, w Fixed, timeColumn int) arrowexec.Operator {
	return &panes{env.NewArena(), w, timeColumn}
}

type panes struct {
	arena  *kernels.Arena
	window Fixed
	column int
}

func (p *panes) Push(in arrowexec.Batch, emit arrowexec.Emit) error {
	a := p.arena
	defer a.Reset()
	in, times := withTimes(a, in, in.Columns[p.column])
	if in.Rows == 0 {
		return nil
	}
	starts, pane := column.NewFixed[int64](a, in.Columns[p.column].DataType(), in.Rows, nil)
	floor, span := p.window.floor(), vector.Summarize(times)
	switch {
	case outOfRange(span.Min) || outOfRange(span.Max):
		return errOutOfRange()
	case floor.of(span.Min) == floor.of(span.Max):
		vector.Fill(starts, floor.of(span.Min))
	default:
		floor.ofAll(starts, times)
	}
	out := in.With()
	out.Columns[p.column] = pane
	if head := p.window.head(); head > 0 {
		flags, inHead := column.NewBools(a, in.Rows, nil)
		for row, t := range times {
			if t-starts[row] < head {
				flags.Set(row)
			}
		}
		out = out.With(inHead)
	}
	return emit(out)
}

// NewExpand returns an operator that repeats each row for every window that
// holds its time, and appends the window's start.
func NewExpand(env arrowexec.Env, w Fixed, time arrowexec.Expr) arrowexec.Operator {
	return &expand{env, env.NewArena(), w, time}
}

type expand struct {
	env    arrowexec.Env
	arena  *kernels.Arena
	window Fixed
	time   arrowexec.Expr
}

func (e *expand) Push(in arrowexec.Batch, emit arrowexec.Emit) error {
	a := e.arena
	defer a.Reset()
	timeColumn, err := e.time.Eval(a, in)
	if err != nil {
		return err
	}
	in, times := withTimes(a, in, timeColumn)
	rows, starts := column.Scratch[int32](a, e.env.Rows())[:0], column.Scratch[int64](a, e.env.Rows())[:0]
	flush := func() error {
		defer a.Rewind(a.Mark())
		values, start := column.NewFixed[int64](a, timeColumn.DataType(), len(rows), nil)
		copy(values, starts)
		out := gather.Rows(a, in, rows).With(start)
		rows, starts = rows[:0], starts[:0]
		return emit(out)
	}
	floor := e.window.floor()
	for row, t := range times {
		if outOfRange(t) {
			return errOutOfRange()
		}
		for start := floor.of(t); t-start < e.window.Size; start -= e.window.Slide {
			if len(rows) == e.env.Rows() {
				if err := flush(); err != nil {
					return err
				}
			}
			rows, starts = append(rows, int32(row)), append(starts, start)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return flush()
}

// Bounds returns the function that turns window starts into structs of type dt, which have a start and an end.
func (w Fixed) Bounds(dt arrow.DataType) arrowexec.Function {
	return arrowexec.Function{Strict: true, Total: true, Kernel: func(a *kernels.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		ends, end := column.NewFixed[int64](a, args[0].DataType(), rows, nil)
		for row, start := range column.Values[int64](args[0]) {
			ends[row] = start + w.Size
		}
		return column.NewStruct(a, dt, rows, []arrow.Array{args[0], end}, nil), nil
	}}
}
