package window

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/kernels/vector"
	"github.com/arrowstream/arrowstream/state"
)

// ByPane turns the options of an aggregation by window, whose last key is the window's start, into those of an aggregation by
// pane. HeadColumn is the position of the column that NewPanes appends.
//
// A pane lives as long as the last window that holds it. If windows end inside a pane, the part before that end is the pane's
// head. The pane then keeps a second copy of each measure for its head alone, and a flag that says whether the head has any
// row.
func (w Fixed) ByPane(g arrowexec.AggregateOptions, headColumn int) arrowexec.AggregateOptions {
	g.Expires, g.Lifetime, g.ExpiryBucket = true, w.Size, w.Slide
	if w.head() == 0 {
		return g
	}
	whole := g.Measures
	g.Measures = slices.Clone(whole)
	for _, measure := range whole {
		g.Measures = append(g.Measures, dense.Filtered(measure, headColumn))
	}
	g.Measures = append(g.Measures, arrowexec.Max(headColumn, arrow.FixedWidthTypes.Boolean))
	return g
}

// NewAggregate returns an aggregation by window over the output of NewPanes,
// given the result of ByPane. It emits the keys, the window's start and the measures.
// Unless windows tumble, no measure may depend on the order of its rows.
func NewAggregate(env arrowexec.Env, w Fixed, panes arrowexec.AggregateOptions) arrowexec.Stateful {
	if w.Size == w.Slide {
		return arrowexec.NewAggregate(env, panes)
	}
	keys, measures, marks := panes.Keys[:len(panes.Keys)-1], panes.Measures, panes
	marks.Measures, marks.Scratch = nil, true
	if w.head() > 0 {
		measures, marks.Measures = measures[:len(measures)/2], measures[len(measures)-1:]
	}
	s := &sliding{
		groups: newGroups(env, panes), arena: env.NewArena(), window: w, grouping: panes,
		merged: newGroups(env, arrowexec.AggregateOptions{Keys: keys, Measures: measures, Partial: true, Scratch: true}),
	}
	if panes.Output == arrowexec.ChangedGroups {
		s.touched, s.wanted = newGroups(env, marks), env.NewTable(state.Spec{Keys: keys, Scratch: true})
	}
	return s
}

// groups is an aggregation together with its only table.
type groups struct {
	arrowexec.Stateful
	table *state.Table
}

func newGroups(env arrowexec.Env, options arrowexec.AggregateOptions) *groups {
	aggregate := arrowexec.NewAggregate(env, options)
	return &groups{aggregate, aggregate.Tables()[0]}
}

// sliding aggregates by pane, and merges panes into windows as it emits them. It identifies a window by its end, and a pane by
// its expiry, which is the end of the last window that holds it.
type sliding struct {
	*groups  // the panes
	arena    *kernels.Arena
	window   Fixed
	grouping arrowexec.AggregateOptions
	// merged holds one window while its panes are merged.
	merged *groups
	// In update mode, touched holds the panes that had rows in this micro-batch,
	// and wanted the keys that had rows in one window.
	touched *groups
	wanted  *state.Table
}

func (s *sliding) Push(in arrowexec.Batch, emit arrowexec.Emit) error {
	if err := s.groups.Push(in, emit); err != nil || s.touched == nil {
		return err
	}
	if s.grouping.Partial {
		keys := len(s.grouping.Keys)
		in.Columns = slices.Concat(in.Columns[:keys], in.Columns[len(in.Columns)-1:])
	}
	return s.touched.Push(in, emit)
}

func (s *sliding) EndBatch(watermark arrowexec.Watermark, emit arrowexec.Emit) error {
	switch s.grouping.Output {
	case arrowexec.AllGroups:
		return s.emitWindows(s.table, arrowexec.NoTime, state.Never, emit)
	case arrowexec.ExpiredGroups:
		if err := s.emitWindows(s.table, watermark.Late, watermark.Current, emit); err != nil {
			return err
		}
	case arrowexec.ChangedGroups:
		if err := s.emitWindows(s.touched.table, watermark.Late, state.Never, emit); err != nil {
			return err
		}
		if err := s.touched.table.Clear(); err != nil {
			return err
		}
	}
	return s.table.Expire(watermark.Current, nil)
}

// emitWindows emits the windows that end in the interval (after, through] and that hold at least one pane of the table.
func (s *sliding) emitWindows(panes *state.Table, after, through int64, emit arrowexec.Emit) error {
	w := s.window
	for after < through {
		pane, err := panes.Earliest(after + 1)
		if err != nil || pane == state.Never {
			return err
		}
		end := pane - (w.Size-1)/w.Slide*w.Slide // the end of the pane's first window
		if end <= after {
			end += ((after-end)/w.Slide + 1) * w.Slide
		}
		if end > through {
			break
		}
		if err := s.merge(end); err != nil {
			return err
		}
		if err := s.emitMerged(end-w.Size, emit); err != nil {
			return err
		}
		after = end
	}
	return nil
}

// A paneVisit receives keys and their accumulator states in one pane.
type paneVisit func(a *kernels.Arena, keys, states []arrow.Array, rows int) error

// merge aggregates into s.merged the panes of the window with the given end. In update mode, it takes only the keys that had rows.
func (s *sliding) merge(end int64) error {
	if s.touched == nil {
		return s.scan(s.table, end, s.add)
	}
	err := s.scan(s.touched.table, end, func(a *kernels.Arena, keys, _ []arrow.Array, rows int) error {
		_, _, err := s.wanted.Insert(a, keys, rows)
		return err
	})
	if err != nil {
		return err
	}
	// Looking up a pane costs a few times as much as scanning one.
	if lookups := int64(s.wanted.Len()) * (s.window.Size / s.window.Slide); 4*lookups < int64(s.table.Len()) {
		err = s.wanted.All(func(a *kernels.Arena, ids []int32) error { return s.lookUp(a, s.wanted.Keys(a, ids), len(ids), end) })
	} else {
		err = s.scan(s.table, end, s.addWanted)
	}
	if err != nil {
		return err
	}
	return s.wanted.Clear()
}

// scan visits all the panes in a table that belong to the window with the given end.
func (s *sliding) scan(panes *state.Table, end int64, visit paneVisit) error {
	read := func(head bool) state.Visit {
		return func(a *kernels.Arena, ids []int32) error { return s.read(a, panes, ids, head, visit) }
	}
	cut := end + s.window.Size - s.window.head()
	if err := panes.Between(end, cut-1, read(false)); err != nil || s.window.head() == 0 {
		return err
	}
	return panes.Between(cut, cut, read(true))
}

// lookUp merges the panes that the given keys have in one window, finding each by its key.
func (s *sliding) lookUp(a *kernels.Arena, keys []arrow.Array, rows int, end int64) error {
	for start := end - s.window.Size; start < end; start += s.window.Slide {
		mark := a.Mark()
		ids, err := s.table.Find(a, slices.Concat(keys, []arrow.Array{s.repeat(a, start, rows)}), rows)
		if err != nil {
			return err
		}
		ids = slices.DeleteFunc(ids, func(id int32) bool { return id == dense.NoID })
		if err := s.read(a, s.table, ids, start+s.window.Slide > end, s.add); err != nil {
			return err
		}
		a.Rewind(mark)
	}
	return nil
}

// read visits the state of whole panes or, if head is set, that of their heads that have rows.
func (s *sliding) read(a *kernels.Arena, panes *state.Table, ids []int32, head bool, visit paneVisit) error {
	states := panes.Values(a, ids)
	if head {
		ids = vector.Pick(a, ids, kernels.Select(a, states[len(states)-1]))
		states = panes.Values(a, ids)[len(states)/2:]
	}
	if len(ids) == 0 {
		return nil
	}
	return visit(a, panes.Keys(a, ids)[:len(s.grouping.Keys)-1], states, len(ids))
}

func (s *sliding) add(_ *kernels.Arena, keys, states []arrow.Array, rows int) error {
	return s.merged.Push(arrowexec.Batch{Columns: slices.Concat(keys, states), Rows: rows}, nil)
}

func (s *sliding) addWanted(a *kernels.Arena, keys, states []arrow.Array, rows int) error {
	ids, err := s.wanted.Find(a, keys, rows)
	if err != nil {
		return err
	}
	wanted := slices.DeleteFunc(vector.Sequence(a, 0, rows), func(row int32) bool { return ids[row] == dense.NoID })
	if len(wanted) == 0 {
		return nil
	}
	return s.merged.Push(gather.Selected(a, arrowexec.Batch{Columns: slices.Concat(keys, states), Rows: rows}, wanted), nil)
}

func (s *sliding) emitMerged(start int64, emit arrowexec.Emit) error {
	if s.merged.table.Len() == 0 {
		return nil
	}
	err := s.merged.EndBatch(arrowexec.Watermark{}, func(out arrowexec.Batch) error {
		defer s.arena.Reset()
		out.Columns = slices.Insert(out.Columns, len(s.grouping.Keys)-1, s.repeat(s.arena, start, out.Rows))
		return emit(out)
	})
	if err != nil {
		return err
	}
	return s.merged.table.Clear()
}

func (s *sliding) repeat(a *kernels.Arena, start int64, rows int) arrow.Array {
	values, starts := column.NewFixed[int64](a, s.grouping.Keys[len(s.grouping.Keys)-1], rows, nil)
	for row := range values {
		values[row] = start
	}
	return starts
}
