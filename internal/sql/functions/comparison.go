package functions

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
)

func comparisonFunctions() []function {
	const operands = "left, right"
	return []function{
		{"= ==", operands, "Whether the operands are equal. NaN equals itself.", comparison(kernels.Equal)},
		{"!= <>", operands, "Whether the operands differ.", comparison(kernels.NotEqual)},
		{"<", operands, "Whether `left` is less than `right`.", comparison(kernels.Less)},
		{"<=", operands, "Whether `left` is less than or equal to `right`.", comparison(kernels.LessOrEqual)},
		{">", operands, "Whether `left` is greater than `right`.", comparison(kernels.Greater)},
		{">=", operands, "Whether `left` is greater than or equal to `right`.", comparison(kernels.GreaterOrEqual)},
		{"<=> equal_null", operands, "Like =, but never NULL: two NULLs are equal, and NULL differs from any other value.", bindNullSafeEqual},
		{"in", "expr, value[, ...]", "Whether expr equals one of the values. Written expr IN (value, ...).", bindIn},
		{"isnull", "expr", "Whether expr is NULL.", nullTest(true)},
		{"isnotnull", "expr", "Whether expr is not NULL.", nullTest(false)},
		{"not !", "expr", "Logical negation.", scalar(types.Boolean, neverFails, negated, types.Boolean)},
		{"and", operands, "False if either operand is false. Otherwise NULL if either is NULL, and true if both are true.",
			func(c *call) expr.Expr {
				c.want(types.Boolean)
				return &expr.And{Left: c.args[0], Right: c.args[1]}
			}},
		{"or", operands, "True if either operand is true. Otherwise NULL if either is NULL, and false if both are false.",
			func(c *call) expr.Expr {
				c.want(types.Boolean)
				return &expr.Or{Left: c.args[0], Right: c.args[1]}
			}},
	}
}

// comparedAs returns the type in which two operands are compared, or nil if there is none.
func (s Settings) comparedAs(left, right expr.Expr) *types.Type {
	if left.Type().Kind > right.Type().Kind {
		left, right = right, left
	}
	switch t, u := left.Type(), right.Type(); {
	case t.IsIntegral() && u.IsIntegral() && fitsIn(right, t):
		return t // narrowing a constant is cheaper than widening each row
	case t.IsIntegral() && u.Kind == types.KindDecimal:
		return s.wider(operandDecimal(left), u)
	case t.IsNested() && convertible(t, u, (*types.Type).Equal):
		return u // the names of fields do not matter
	case s.ANSI || t.Kind == types.KindNull:
		return s.wider(t, u)
	case t.Kind == types.KindDecimal && u.Kind == types.KindString:
		return types.Double
	case u.Kind == types.KindString:
		return t
	case t.Kind == types.KindString && !u.IsNested(), t.Kind == types.KindBoolean && u.IsNumeric():
		return u
	default:
		return s.wider(t, u)
	}
}

// fitsIn reports whether an integer is a constant within the range of t.
func fitsIn(e expr.Expr, t *types.Type) bool {
	l, ok := constant(e)
	return ok && (l.IsNull() || ^maxValue(t) <= l.Int() && l.Int() <= maxValue(t))
}

// A comparer compares the two arguments of a call.
type comparer func(a *column.Arena, args []arrow.Array) arrow.Array

// comparer casts the operands to one type, and prepares their comparison.
func (c *call) comparer(op kernels.Comparison) comparer {
	if c.castOperands(c.comparedAs(c.args[0], c.args[1])) {
		c.requireOrdered(c.typeOf(0))
	}
	if right, ok := constant(c.args[1]); ok {
		return func(a *column.Arena, args []arrow.Array) arrow.Array {
			return kernels.Compare(a, op, args[0], right.Value)
		}
	}
	if left, ok := constant(c.args[0]); ok {
		return func(a *column.Arena, args []arrow.Array) arrow.Array {
			return kernels.Compare(a, op.Flip(), args[1], left.Value)
		}
	}
	return func(a *column.Arena, args []arrow.Array) arrow.Array { return kernels.Compare(a, op, args[0], args[1]) }
}

func comparison(op kernels.Comparison) binding {
	return func(c *call) expr.Expr {
		compare := c.comparer(op)
		return c.strict(types.Boolean, neverFails, func(a *column.Arena, _ int, args []arrow.Array) (arrow.Array, error) {
			return compare(a, args), nil
		})
	}
}

// nullRows returns the rows of arr that are NULL.
func nullRows(a *column.Arena, arr arrow.Array) column.Bitmap {
	if valid := column.Valid(arr); valid != nil {
		return column.Invert(a, column.Bitmap(valid), arr.Len())
	}
	return column.NewBitmap(a, arr.Len())
}

func boolsOf(a *column.Arena, rows int, values column.Bitmap, valid column.Validity) arrow.Array {
	packed, arr := column.NewBools(a, rows, valid)
	copy(packed, values)
	return arr
}

func bindNullSafeEqual(c *call) expr.Expr {
	compare := c.comparer(kernels.Equal)
	return c.custom(types.Boolean, neverFails, func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		same, rightNull := nullRows(a, args[0]), nullRows(a, args[1])
		for i, equal := range column.Trues(a, compare(a, args)) {
			same[i] = same[i]&rightNull[i] | equal
		}
		return boolsOf(a, rows, same, nil), nil
	})
}

func nullTest(null bool) binding {
	return func(c *call) expr.Expr {
		return c.custom(types.Boolean, neverFails, func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
			holds := nullRows(a, args[0])
			if !null {
				holds = column.Invert(a, holds, rows)
			}
			return boolsOf(a, rows, holds, nil), nil
		})
	}
}

func negated(r *run, args []arrow.Array) arrow.Array {
	return boolsOf(r.arena, r.rows, column.Invert(r.arena, column.Bools(args[0]), r.rows), r.valid)
}

// minSetSize is the length from which a constant IN list is searched as a hash set, instead of one value at a time.
const minSetSize = 12

func bindIn(c *call) expr.Expr {
	t := c.typeOf(0)
	for i := 1; i < len(c.args) && t.Kind == types.KindStruct; i++ {
		// Structs are compared by position, whatever their fields are called.
		if u := c.typeOf(i); u.Kind == types.KindStruct && len(u.Fields) == len(t.Fields) {
			renamed := slices.Clone(u.Fields)
			for j := range renamed {
				renamed[j].Name = t.Fields[j].Name
			}
			c.args[i] = c.cast(c.args[i], types.Struct(renamed...))
		}
	}
	c.requireOrdered(c.unify(c.args))
	var values []arrow.Array
	for _, arg := range c.args[1:] {
		if value, ok := constant(arg); ok {
			values = append(values, value.Value)
		}
	}
	if c.err != nil || len(values) < len(c.args)-1 {
		return c.custom(types.Boolean, neverFails, func(a *column.Arena, _ int, args []arrow.Array) (arrow.Array, error) {
			return equalsAny(a, args[0], args[1:]), nil
		})
	}
	// The kernel holds the list itself, so the constants are not expanded to one copy for each row.
	list := kernels.Concat(column.Heap(), c.typeOf(0).Arrow(), values...)
	search := func(r *run, args []arrow.Array) arrow.Array { return equalsAny(r.arena, args[0], values) }
	if len(values) >= minSetSize {
		search = inSet(list)
	}
	c.args = c.args[:1]
	in := c.lifted(types.Boolean, neverFails, search)
	show := render.JSON(list, c.typeOf(0), render.JSONOptions{KeepNulls: true, Exact: true})
	shown := make([]string, len(values))
	for i := range shown {
		shown[i] = string(show(nil, i))
	}
	if column.Valid(list) != nil {
		in.Nulls = nil
	}
	in.Detail = strings.Join(shown, ", ")
	in.Among = list
	return in
}

// equalsAny compares the values with each candidate, and combines the results by three-valued OR.
func equalsAny(a *column.Arena, values arrow.Array, candidates []arrow.Array) arrow.Array {
	rows := values.Len()
	found, known := column.NewBitmap(a, rows), column.AllValid(a, rows)
	for _, candidate := range candidates {
		mark := a.Mark()
		equal := kernels.Compare(a, kernels.Equal, values, candidate)
		for i, trues := range column.Trues(a, equal) {
			found[i] |= trues
		}
		for i, valid := range column.Valid(equal) {
			known[i] &= valid
		}
		a.Rewind(mark)
	}
	for i := range known {
		known[i] |= found[i]
	}
	return boolsOf(a, rows, found, known)
}

func inSet(list arrow.Array) loop {
	set, encoder := make(map[string]bool, list.Len()), column.NewKeyEncoder(list)
	for i := range list.Len() {
		set[string(encoder.Append(nil, i))] = true
	}
	hasNull := column.Valid(list) != nil
	return liftRows(func(r *run, args []arrow.Array) func(int) bool {
		encoder := column.NewKeyEncoder(args[0])
		return func(row int) bool {
			found := set[r.keep(encoder.Append(r.buffer(), row))]
			r.nullIf(hasNull && !found)
			return found
		}
	})
}
