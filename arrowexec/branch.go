package arrowexec

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// And returns SQL's three-valued conjunction. Right fails only for rows where left is not false.
func And(left, right Expr) Expr { return &logic{traitsOf(left, right), left, right, false} }

// Or returns SQL's three-valued disjunction. Right fails only for rows where left is not true.
func Or(left, right Expr) Expr { return &logic{traitsOf(left, right), left, right, true} }

type logic struct {
	traits
	left, right Expr
	// decisive is the value of either side that settles the result.
	decisive bool
}

func (l *logic) Eval(a *kernels.Arena, in Batch) (arrow.Array, error) {
	left, err := l.left.Eval(a, in)
	if err != nil {
		return nil, err
	}
	settled := l.settles(a, left)
	right, err := l.evalRight(a, in, settled)
	if err != nil {
		return nil, err
	}
	either, valid := column.NewBitmap(a, in.Rows), column.CopyValidity(a, column.ValidInAll(a, left, right), in.Rows)
	for i, bits := range l.settles(a, right)[:(in.Rows+7)/8] {
		either[i] = settled[i] | bits
		valid[i] |= either[i]
	}
	if !l.decisive {
		either = column.Invert(a, either, in.Rows)
	}
	bits, out := column.NewBools(a, in.Rows, valid)
	copy(bits, either)
	return out, nil
}

// settles returns the rows in which one side has the decisive value, so that the other side does not matter.
func (l *logic) settles(a *kernels.Arena, side arrow.Array) column.Bitmap {
	if l.decisive {
		return column.Trues(a, side)
	}
	falses := column.Invert(a, column.Bools(side), side.Len())
	return column.Bitmap(column.Intersect(a, column.Validity(falses), column.Valid(side), side.Len()))
}

// evalRight evaluates the right side. If that can fail, it leaves out the rows that the left side has settled.
func (l *logic) evalRight(a *kernels.Arena, in Batch, settled column.Bitmap) (arrow.Array, error) {
	if !l.right.CanFail() {
		return l.right.Eval(a, in)
	}
	open := kernels.SelectBits(a, column.Invert(a, settled, in.Rows), in.Rows)
	if len(open) == 0 {
		return column.NewNulls(a, arrow.FixedWidthTypes.Boolean, in.Rows), nil
	}
	right, err := evalRows(a, l.right, in, open)
	if err != nil || len(open) == in.Rows {
		return right, err
	}
	// Settled rows may take any value, so they take the first.
	from := column.Scratch[int32](a, in.Rows)
	clear(from)
	for i, row := range open {
		from[row] = int32(i)
	}
	return kernels.Take(a, right, from), nil
}

// Case returns SQL's CASE: then[i] for the first when[i] that is true, and otherwise if none is.
// Each branch is evaluated only for the rows that reach it.
func Case(when, then []Expr, otherwise Expr) Expr {
	then = slices.Concat(then, []Expr{otherwise})
	return &caseExpr{traitsOf(slices.Concat(when, then)...), when, then}
}

type caseExpr struct {
	traits
	when, then []Expr
}

func (c *caseExpr) Eval(a *kernels.Arena, in Batch) (arrow.Array, error) {
	if in.Rows == 0 {
		return c.then[len(c.when)].Eval(a, in)
	}
	result, open := newInterleaver(a, in.Rows), vector.Sequence(a, 0, in.Rows)
	for i := 0; len(open) > 0; i++ {
		rows := open
		open = nil
		if i < len(c.when) {
			condition, err := evalRows(a, c.when[i], in, rows)
			if err != nil {
				return nil, err
			}
			rows, open = split(a, rows, column.Trues(a, condition))
		}
		if len(rows) == 0 {
			continue
		}
		if constant, ok := c.then[i].(*constant); ok {
			result.add(constant.value, rows)
			continue
		}
		values, err := evalRows(a, c.then[i], in, rows)
		if err != nil {
			return nil, err
		}
		result.add(values, rows)
	}
	return result.finish(a), nil
}

// Coalesce returns the first of args that is not NULL. Each is evaluated only for the rows that reach it.
func Coalesce(args ...Expr) Expr { return &coalesce{traitsOf(args...), args} }

type coalesce struct {
	traits
	args []Expr
}

func (c *coalesce) Eval(a *kernels.Arena, in Batch) (arrow.Array, error) {
	result, open := newInterleaver(a, in.Rows), vector.Sequence(a, 0, in.Rows)
	for _, arg := range c.args {
		values, err := evalRows(a, arg, in, open)
		if err != nil {
			return nil, err
		}
		result.add(values, open)
		valid := column.Valid(values)
		if valid == nil {
			break
		}
		_, open = split(a, open, column.Bitmap(valid))
	}
	return result.finish(a), nil
}

// split divides rows into two lists: rows[i] goes to set if bit i is set.
func split(a *kernels.Arena, rows []int32, bits column.Bitmap) (set, unset []int32) {
	n := len(rows)
	return compose(rows, kernels.SelectBits(a, bits, n)), compose(rows, kernels.SelectBits(a, column.Invert(a, bits, n), n))
}

// compose replaces each position in picked by the row at that position, and returns picked.
func compose(rows, picked []int32) []int32 {
	for i, position := range picked {
		picked[i] = rows[position]
	}
	return picked
}

// An interleaver assembles a column from pieces that each cover some of its rows.
type interleaver struct {
	pieces []arrow.Array
	size   int32
	// from has, for each row, its index in the concatenated pieces.
	from []int32
}

func newInterleaver(a *kernels.Arena, rows int) *interleaver {
	return &interleaver{from: column.Scratch[int32](a, rows)}
}

// add sets the values of some rows, replacing any that they had. If the piece has only one value, all the rows get it.
func (p *interleaver) add(piece arrow.Array, rows []int32) {
	step := min(int32(piece.Len())-1, 1)
	for i, row := range rows {
		p.from[row] = p.size + int32(i)*step
	}
	p.pieces = append(p.pieces, piece)
	p.size += int32(piece.Len())
}

func (p *interleaver) finish(a *kernels.Arena) arrow.Array {
	if len(p.pieces) == 1 && int(p.size) == len(p.from) {
		return p.pieces[0]
	}
	return kernels.Take(a, kernels.Concat(a, column.ValueType(p.pieces[0].DataType()), p.pieces...), p.from)
}
