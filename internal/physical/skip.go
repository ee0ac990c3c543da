package physical

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
	"github.com/arrowstream/arrowstream/sources"
)

// A skipper uses the statistics of a part of a table, such as a file, to tell whether any row in it can meet a condition.
type skipper struct {
	table     *plan.Scan
	condition expr.Expr
	run       *expr.Run
	compiled  map[expr.Expr]arrowexec.Expr
	rangeOf   func(field int) sources.Range
}

func newSkipper(table *plan.Scan, condition expr.Expr, run *expr.Run) *skipper {
	return &skipper{table: table, condition: condition, run: run, compiled: map[expr.Expr]arrowexec.Expr{}}
}

func (s *skipper) wanted(rangeOf func(field int) sources.Range) bool {
	s.rangeOf = rangeOf
	return s.mayHold(s.condition)
}

func (s *skipper) of(c *expr.Column) sources.Range {
	return s.rangeOf(s.table.Fields[slices.Index(s.table.Columns, c)])
}

// mayHold is false only if the condition is certainly not true of any row.
func (s *skipper) mayHold(e expr.Expr) bool {
	switch e := e.(type) {
	case *expr.And:
		return s.mayHold(e.Left) && s.mayHold(e.Right)
	case *expr.Or:
		return s.mayHold(e.Left) || s.mayHold(e.Right)
	}
	if holds, known := s.evaluate(e); known {
		return holds
	}
	call, ok := e.(*expr.Call)
	if !ok {
		return true
	}
	if c, ok := firstOf[*expr.Column](call.Args); ok && call.Name == "isnull" && len(call.Args) == 1 {
		return !s.of(c).NoNulls
	}
	if c, ok := firstOf[*expr.Column](call.Args); ok && call.Among != nil {
		return holdsAny(s.of(c), call.Among)
	}
	op, compares := comparisons[call.Name]
	c, hasColumn := firstOf[*expr.Column](call.Args)
	constant, hasConstant := firstOf[*expr.Literal](call.Args)
	if !compares || !hasColumn || !hasConstant || constant.IsNull() || !c.T.Equal(constant.T) {
		return true
	}
	if call.Args[1] == expr.Expr(c) {
		op = op.Flip()
	}
	// A bound that is not known counts as lying beyond the constant.
	r, least, greatest := s.of(c), -1, 1
	if r.Least != nil {
		least = compare(r.Least, constant.Value)
	}
	if r.Greatest != nil {
		greatest = compare(r.Greatest, constant.Value)
	}
	return op&kernels.Less != 0 && least < 0 ||
		op&kernels.Greater != 0 && greatest > 0 ||
		op&kernels.Equal != 0 && least <= 0 && greatest >= 0
}

// holdsAny reports whether one of some values lies in a range.
func holdsAny(r sources.Range, values arrow.Array) bool {
	if r.Least == nil || r.Greatest == nil {
		return true
	}
	toLeast, toGreatest := vector.Comparator(values, r.Least), vector.Comparator(values, r.Greatest)
	for i := range values.Len() {
		if toLeast(i, 0) >= 0 && toGreatest(i, 0) <= 0 {
			return true
		}
	}
	return false
}

var comparisons = map[string]kernels.Comparison{
	"=": kernels.Equal, "<=>": kernels.Equal,
	"<": kernels.Less, "<=": kernels.LessOrEqual,
	">": kernels.Greater, ">=": kernels.GreaterOrEqual,
}

func compare(x, y arrow.Array) int { return vector.Comparator(x, y)(0, 0) }

// firstOf returns the first argument of some type.
func firstOf[T expr.Expr](args []expr.Expr) (found T, ok bool) {
	for _, arg := range args {
		found, ok = arg.(T)
		if ok {
			break
		}
	}
	return found, ok
}

// evaluate decides a condition whose columns each have one value, as those of a partition do.
func (s *skipper) evaluate(e expr.Expr) (holds, known bool) {
	a, columns, row := column.Heap(), expr.Columns(e), arrowexec.Batch{Rows: 1}
	for _, c := range columns {
		switch r := s.of(c); {
		case r.AllNulls:
			row = row.With(column.NewNulls(a, c.T.Arrow(), 1))
		case r.NoNulls && r.Least != nil && r.Greatest != nil && compare(r.Least, r.Greatest) == 0:
			row = row.With(r.Least)
		default:
			return false, false
		}
	}
	if s.compiled[e] == nil {
		s.compiled[e] = expr.Compile(e, columns, s.run)
	}
	value, err := s.compiled[e].Eval(a, row)
	// If it fails, the rows are read, and the filter reports the error.
	return err == nil && column.Trues(a, value).Get(0), err == nil
}
