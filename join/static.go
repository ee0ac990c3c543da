package join

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// StaticOptions describe a join with a Table. Conditions and Keep refer to the columns of a joined pair by number: first the
// input's, and then the table's.
type StaticOptions struct {
	Kind Kind
	// Keys are computed from the input, to match the table's.
	Keys []arrowexec.Expr
	// Conditions must all be true of a pair.
	Conditions []arrowexec.Expr
	// Keep are the columns to emit.
	Keep []int
}

// NewStatic returns an operator that joins its input with a table, keeping the input's order.
func NewStatic(env arrowexec.Env, table *Table, options StaticOptions) arrowexec.Operator {
	s := &static{StaticOptions: options, env: env, arena: env.NewArena(), table: table, index: table.keys.Share()}
	for _, condition := range options.Conditions {
		s.tested = append(s.tested, condition.Reads()...)
	}
	return s
}

type static struct {
	StaticOptions
	env     arrowexec.Env
	arena   *kernels.Arena
	table   *Table
	index   *dense.KeyTable
	tested  []int // the columns that the conditions read
	perCode column.DictCache[[]int32]
}

// pairs are candidate matches between rows of the input and rows of the table. In an outer or anti join, the candidates of
// each input row end with one whose table row is noPartner, which is emitted if no other matched.
type pairs struct {
	left, right []int32
	// matched is the last input row that found a match.
	matched int32
}

const noPartner = -1

func (s *static) Push(in arrowexec.Batch, emit arrowexec.Emit) error {
	a := s.arena
	defer a.Reset()
	ids, err := s.find(in)
	if err != nil {
		return err
	}
	if s.Kind == Inner && len(s.Conditions) == 0 && s.table.isUnique() {
		return s.lookUp(in, ids, emit)
	}
	limit := s.env.Rows()
	left, right := column.Scratch[int32](a, limit+1), column.Scratch[int32](a, limit+1)
	found, p := 0, &pairs{matched: -1}
	flush := func() error {
		p.left, p.right, found = left[:found], right[:found], 0
		return s.flush(in, p, emit)
	}
	keepsUnmatched := s.Kind == LeftOuter || s.Kind == LeftAnti
	firstSuffices := len(s.Conditions) == 0 && (s.Kind == LeftSemi || s.Kind == LeftAnti)
	for row, id := range ids {
		var first, end int32
		if id != dense.NoID {
			first, end = s.table.starts[id], s.table.starts[id+1]
			if firstSuffices {
				end = first + 1
			}
		}
		for _, partner := range s.table.rows[first:end] {
			if found >= limit {
				if err := flush(); err != nil {
					return err
				}
			}
			left[found], right[found] = int32(row), partner
			found++
		}
		if keepsUnmatched {
			left[found], right[found] = int32(row), noPartner
			found++
			if found >= limit {
				if err := flush(); err != nil {
					return err
				}
			}
		}
	}
	return flush()
}

// lookUp is the fast path for an inner join with a dimension table, in which a row has at most one match. If every row has
// one, the input's columns are not copied.
func (s *static) lookUp(in arrowexec.Batch, ids []int32, emit arrowexec.Emit) error {
	left, found := column.Scratch[int32](s.arena, len(ids)), 0
	for row, id := range ids {
		left[found], ids[found] = int32(row), id
		found += int(^id >> 31 & 1) // without a branch: it is 0 for NoID
	}
	if found == 0 {
		return nil
	}
	left = left[:found]
	if found == in.Rows {
		left = nil
	}
	return emit(s.gather(in, left, vector.Pick(s.arena, s.table.rows, ids[:found]), s.Keep).Pick(s.Keep))
}

// find returns the id of each row's key. A dictionary's values are looked up once, not for each row.
func (s *static) find(in arrowexec.Batch) ([]int32, error) {
	a := s.arena
	keys, err := arrowexec.EvalAll(a, s.Keys, in)
	if err != nil {
		return nil, err
	}
	if len(keys) == 1 && keys[0].NullN() == 0 {
		if dict, ok := column.DictOf(keys[0]); ok {
			perCode, ok := s.perCode.Get(dict, func() []int32 {
				return slices.Clone(s.index.Find(a, []arrow.Array{dict.Values}, dict.Values.Len()))
			})
			if ok {
				return vector.Pick(a, perCode, dict.Codes), nil
			}
		}
	}
	return s.index.Find(a, keys, in.Rows), nil
}

func (s *static) flush(in arrowexec.Batch, p *pairs, emit arrowexec.Emit) error {
	defer s.arena.Rewind(s.arena.Mark())
	if s.Kind != Inner || len(s.Conditions) > 0 {
		passed, err := s.test(in, p)
		if err != nil {
			return err
		}
		s.choose(p, passed)
	}
	if len(p.left) == 0 {
		return nil
	}
	return emit(s.gather(in, p.left, p.right, s.Keep).Pick(s.Keep))
}

// test returns the candidates that meet the conditions.
func (s *static) test(in arrowexec.Batch, p *pairs) (column.Bitmap, error) {
	a := s.arena
	paired := slices.DeleteFunc(vector.Sequence(a, 0, len(p.left)), func(i int32) bool { return p.right[i] == noPartner })
	passed := column.NewBitmap(a, len(p.left))
	if len(paired) == 0 {
		return passed, nil
	}
	candidates := s.gather(in, vector.Pick(a, p.left, paired), vector.Pick(a, p.right, paired), s.tested)
	rows, err := arrowexec.Where(a, s.Conditions, candidates)
	for _, row := range rows {
		passed.Set(int(paired[row]))
	}
	return passed, err
}

// choose keeps the pairs that the kind of join emits.
func (s *static) choose(p *pairs, passed column.Bitmap) {
	kept := 0
	for i, row := range p.left {
		first, keep := p.matched != row, false
		switch {
		case p.right[i] == noPartner:
			keep = first
		case passed.Get(i):
			p.matched, keep = row, s.Kind == Inner || s.Kind == LeftOuter || s.Kind == LeftSemi && first
		}
		if keep {
			p.left[kept], p.right[kept] = row, p.right[i]
			kept++
		}
	}
	p.left, p.right = p.left[:kept], p.right[:kept]
}

// gather returns pairs as a batch in which only the given columns are set. A nil left means all the rows of in.
func (s *static) gather(in arrowexec.Batch, left, right []int32, columns []int) arrowexec.Batch {
	out := arrowexec.Batch{Columns: make([]arrow.Array, len(in.Columns)+len(s.table.columns)), Rows: len(right)}
	for _, c := range columns {
		switch {
		case out.Columns[c] != nil:
		case c < len(in.Columns) && left == nil:
			out.Columns[c] = in.Columns[c]
		case c < len(in.Columns):
			out.Columns[c] = kernels.Take(s.arena, in.Columns[c], left)
		default:
			out.Columns[c] = s.table.take(s.arena, c-len(in.Columns), right)
		}
	}
	return out
}
