package functions

import (
	"strings"

	"github.com/arrowstream/arrowstream/arrowexec/over"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func analyticFunctions() []function {
	return []function{
		{"row_number", "", "The row's position in its partition, counted from 1.", rankingFunction(types.Int, over.RowNumber)},
		{"rank", "[ignored, ...]", "One more than the number of rows that sort before this row.", rankingFunction(types.Int, over.Rank)},
		{"dense_rank", "[ignored, ...]", "Like rank, but without gaps after ties.", rankingFunction(types.Int, over.DenseRank)},
		{"percent_rank", "[ignored, ...]", "The rank, scaled to run from 0 to 1.", rankingFunction(types.Double, over.PercentRank)},
		{"cume_dist", "", "The fraction of the partition's rows that sort before this row or tie with it.",
			rankingFunction(types.Double, over.CumeDist)},
		{"ntile", "[buckets]", "The row's bucket, counted from 1, when the partition is divided into buckets of nearly equal size.", bindNtile},
		{"lag", "expr[, offset[, default]]", "The value `offset` rows earlier (one by default), or `default` if there is no such row.",
			byOffset(-1)},
		{"lead", "expr[, offset[, default]]", "Like lag, but for a later row.", byOffset(1)},
		{"nth_value", "expr, n", "The value in the nth row of the frame, counted from 1.", bindNthValue},
	}
}

func groupingFunctions() []function {
	return []function{
		{"grouping", "key", "1 if the row's grouping set leaves the key out, and otherwise 0.", nil},
		{"grouping_id", "[key, ...]", "A number with one bit for the result of grouping for each key. The last key is the lowest bit.", nil},
	}
}

func findAnalytic(name string) (function, bool) {
	for _, f := range analyticFunctions() {
		if strings.EqualFold(f.names, name) {
			return f, true
		}
	}
	return function{}, false
}

// IsAnalytic reports whether a name, in any letter case, is that of a function which requires OVER, such as rank.
func IsAnalytic(name string) bool {
	_, ok := findAnalytic(name)
	return ok
}

// An Analytic is a bound call of a window function.
type Analytic struct {
	Name     string
	Args     []expr.Expr
	T        *types.Type
	Function over.Function
}

// Type returns the result's type.
func (a *Analytic) Type() *types.Type { return a.T }

// Analytic binds a function for which IsAnalytic holds.
func (b Binder) Analytic(name string, args ...expr.Expr) (*Analytic, error) {
	f, _ := findAnalytic(name)
	if !f.takes(len(args)) {
		return nil, fault.Invalid(b.Position, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "%s cannot take %d arguments", name, len(args)).
			WithHint("write %s", f.usage())
	}
	bound, err := b.bind(f.name(), args, f.bind)
	if err != nil {
		return nil, err
	}
	return bound.(*Analytic), nil
}

func rankingFunction(result *types.Type, rank over.Function) binding {
	return func(c *call) expr.Expr { return &Analytic{c.name, nil, result, rank} }
}

// offset returns an argument that must be a constant integer, and is 1 if it is left out.
func (c *call) offset(i int) int64 {
	c.optional(i, intLiteral(1))
	c.coerce(i, types.Int)
	literal, ok := constant(c.args[i])
	if !ok || literal.IsNull() {
		c.refuse("DATATYPE_MISMATCH.NON_FOLDABLE_INPUT", "argument %d of %s must be a constant integer", i+1, c.name)
		return 1
	}
	return literal.Int()
}

func (c *call) positiveOffset(i int) int64 {
	n := c.offset(i)
	if n < 1 {
		c.refuse("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "argument %d of %s must be 1 or more, not %d", i+1, c.name, n)
	}
	return n
}

func bindNtile(c *call) expr.Expr {
	buckets := c.positiveOffset(0)
	return &Analytic{c.name, c.args, types.Int, over.Ntile(int32(buckets))}
}

func bindNthValue(c *call) expr.Expr {
	n := c.positiveOffset(1)
	return &Analytic{c.name, c.args, c.typeOf(0), over.Nth(n, c.IgnoreNulls)}
}

func byOffset(direction int64) binding {
	return func(c *call) expr.Expr {
		offset := c.offset(1)
		c.optional(2, expr.Null(c.typeOf(0)))
		if c.kindOf(0) == types.KindNull {
			c.coerce(0, c.typeOf(2))
		}
		c.coerce(2, c.typeOf(0))
		return &Analytic{c.name, c.args, c.typeOf(0), over.Shift(direction*offset, c.IgnoreNulls)}
	}
}
