package plan

import (
	"cmp"
	"reflect"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A rewriter maps the parts of a node to their replacements. See [Node].
type rewriter struct {
	// expr maps an expression that the node evaluates over its input.
	expr func(expr.Expr) expr.Expr
	// column maps a column that the node holds outside any expression, such as one that it produces.
	column func(*expr.Column) *expr.Column
}

// optional maps an expression that may be nil.
func (r rewriter) optional(e expr.Expr) expr.Expr {
	if e == nil {
		return nil
	}
	return r.expr(e)
}

func (r rewriter) exprs(exprs []expr.Expr) []expr.Expr { return collect(exprs, r.expr) }

func (r rewriter) columns(columns []*expr.Column) []*expr.Column { return collect(columns, r.column) }

func (r rewriter) named(items []Named) []Named {
	return collect(items, func(item Named) Named { return Named{r.column(item.Column), r.expr(item.Expr)} })
}

// node returns a rewritten copy of n, which has the same inputs as n.
func (r rewriter) node(n Node) Node {
	original := reflect.ValueOf(n).Elem()
	pointer := reflect.New(original.Type())
	pointer.Elem().Set(original)

	copied := pointer.Interface().(Node)
	copied.rewrite(r)
	return copied
}

// tree returns a rewritten copy of n and of all the nodes below it.
func (r rewriter) tree(n Node) Node {
	n = r.node(n)
	n.replaceInputs(r.tree)
	return n
}

func unchanged[T any](value T) T { return value }

// rewrite returns a copy of n, with the same inputs, in which f has been applied to each expression.
func rewrite[N Node](n N, f func(expr.Expr) expr.Expr) N {
	return rewriter{expr: f, column: unchanged[*expr.Column]}.node(n).(N)
}

// rewriteAll is like rewrite, but also copies and rewrites all the nodes below n.
func rewriteAll(n Node, f func(expr.Expr) expr.Expr) Node {
	return rewriter{expr: f, column: unchanged[*expr.Column]}.tree(n)
}

// clone returns a copy of a plan that produces new columns, so that both can appear in one tree.
// The substitution maps each column of the original to its copy.
func (a *analyzer) clone(n Node, at fault.Position) (Node, substitution, error) {
	renamed := substitution{}
	walk(n, func(n Node) {
		for _, c := range n.Output() {
			if renamed[c] == nil {
				renamed[c] = new(*c)
			}
		}
		a.relations++
	})
	if a.relations > maxRelations {
		return n, nil, tooLarge(at, maxRelations, "operators")
	}
	rename := func(c *expr.Column) *expr.Column {
		copied, _ := renamed[c].(*expr.Column)
		return cmp.Or(copied, c)
	}
	return rewriter{expr: renamed.apply, column: rename}.tree(n), renamed, a.countTerms(len(renamed), at)
}
