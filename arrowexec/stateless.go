package arrowexec

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// NewProject returns an operator that computes a column for each of exprs.
func NewProject(env Env, exprs []Expr) Operator { return &project{env.NewArena(), exprs} }

type project struct {
	arena *kernels.Arena
	exprs []Expr
}

func (p *project) Push(in Batch, emit Emit) error {
	defer p.arena.Reset()
	columns, err := EvalAll(p.arena, p.exprs, in)
	if err != nil {
		return err
	}
	return emit(Batch{Columns: columns, Rows: in.Rows})
}

// NewFilter returns an operator that keeps the rows for which all conditions
// are true. It gathers, and emits, only the columns in keep.
func NewFilter(env Env, conditions []Expr, keep []int) Operator {
	return &filter{env.NewArena(), conditions, keep}
}

type filter struct {
	arena      *kernels.Arena
	conditions []Expr
	keep       []int
}

func (f *filter) Push(in Batch, emit Emit) error {
	defer f.arena.Reset()
	rows, err := Where(f.arena, f.conditions, in)
	if err != nil || len(rows) == 0 {
		return err
	}
	return emit(gather.Selected(f.arena, in.Pick(f.keep), rows))
}

// Where returns the rows of in for which all conditions are true. Each
// condition sees only the rows that passed the ones before it.
func Where(a *kernels.Arena, conditions []Expr, in Batch) ([]int32, error) {
	var rows []int32 // It stays nil until a row is rejected.
	for _, condition := range conditions {
		var mask arrow.Array
		var err error
		if rows == nil {
			mask, err = condition.Eval(a, in)
		} else {
			mask, err = evalRows(a, condition, in, rows)
		}
		if err != nil {
			return nil, err
		}
		trues := column.Trues(a, mask)
		switch count := trues.Count(mask.Len()); {
		case count == 0:
			return nil, nil
		case count == mask.Len():
		case rows == nil:
			rows = kernels.SelectBits(a, trues, mask.Len())
		default:
			rows = compose(rows, kernels.SelectBits(a, trues, mask.Len()))
		}
	}
	if rows == nil {
		return vector.Sequence(a, 0, in.Rows), nil
	}
	return rows, nil
}

// GenerateOptions describe explode and similar generators.
type GenerateOptions struct {
	// Collection is an array or a map.
	Collection Expr
	// Outer keeps a row whose collection is empty or NULL, with NULLs.
	Outer bool
	// Indexed adds the element's position, from 0.
	Indexed bool
	// Keep are the input columns to emit.
	Keep []int
}

// NewGenerate returns an operator that repeats each row for every element of a
// collection. It emits the kept columns, the index if wanted, and the element.
func NewGenerate(env Env, options GenerateOptions) Operator {
	return &generate{env, env.NewArena(), options}
}

type generate struct {
	env   Env
	arena *kernels.Arena
	GenerateOptions
}

func (g *generate) Push(in Batch, emit Emit) error {
	a := g.arena
	defer a.Reset()
	collections, err := g.Collection.Eval(a, in)
	if err != nil {
		return err
	}
	offsets, elements := column.Elements(collections)
	valid, maxRows := column.Valid(collections), in.Rows+int(offsets[in.Rows]-offsets[0])
	rows, picks := column.Scratch[int32](a, maxRows)[:0], column.Scratch[int32](a, maxRows)[:0]
	for row := range int32(in.Rows) {
		first, end := offsets[row], offsets[row+1]
		if first == end || valid.Null(int(row)) {
			first, end = 0, 0
			if g.Outer {
				first = -1 // This gives one row, whose element is NULL.
			}
		}
		for element := first; element < end; element++ {
			rows = append(rows, row)
			picks = append(picks, element)
		}
	}
	return g.env.Chunks(a, len(rows), func(from, to int) error {
		out := gather.Rows(a, in.Pick(g.Keep), rows[from:to])
		if g.Indexed {
			out = out.With(indexes(a, offsets, rows[from:to], picks[from:to]))
		}
		return emit(out.With(kernels.TakeOrNull(a, elements, picks[from:to])))
	})
}

// indexes returns each picked element's position within its row's collection.
func indexes(a *kernels.Arena, offsets, rows, picks []int32) arrow.Array {
	values, out := column.NewFixed[int32](a, arrow.PrimitiveTypes.Int32, len(rows), nil)
	valid := column.AllValid(a, len(rows))
	for i, pick := range picks {
		values[i] = pick - offsets[rows[i]]
		if pick < 0 {
			valid.SetNull(i)
		}
	}
	return column.Mask(a, out, valid)
}
