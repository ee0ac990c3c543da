package plan

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/kernels"
)

// Declarations is a Catalog that also knows what a session has declared. Each method returns nil if there is nothing of that name.
type Declarations interface {
	Variable(name string) Variable
	Parameter(name string) *expr.Literal
	TemporaryFunction(name string) *sql.CreateFunction
}

// A Variable is a session variable. Within a query it is a constant.
type Variable interface {
	// Known returns the value, or nil if that is the result of a query which has not run yet.
	Known() *expr.Literal
	// Value returns the value, and runs its query if necessary.
	Value(ctx context.Context) (*expr.Literal, error)
}

// declarations returns what the query can use. As in Spark, a view or a function
// uses the variables and temporary functions of the statement that uses it.
func (a *analyzer) declarations() Declarations {
	catalog := a.env.catalog
	if a.user != nil && !isStored(catalog) {
		catalog = a.user
	}
	declared, _ := catalog.(Declarations)
	return declared
}

// useDefinition notes that the definition of a view or a function is about to be resolved. It returns the function that ends that.
func (a *analyzer) useDefinition() (end func()) {
	outer := a.user
	if outer == nil {
		a.user = a.env.catalog
	}
	return func() { a.user = outer }
}

// sessionVariable resolves a name that starts with a session variable. It returns nil if the name does not.
func (b *binder) sessionVariable(name *sql.Name) (expr.Expr, error) {
	declared := b.declarations()
	for length := min(3, len(name.Parts)); length > 0 && declared != nil; length-- {
		plain, ok := sql.VariableName(name.Parts[:length])
		v := declared.Variable(plain)
		if !ok || v == nil {
			continue
		}
		if b.withoutQueries && v.Known() == nil {
			return nil, ErrNeedsQuery
		}
		value, err := v.Value(b.ctx)
		if err != nil {
			return nil, err
		}
		return b.fieldOf(value, name.Parts[length:], name.Pos())
	}
	return nil, nil
}

func (b *binder) parameter(marker *sql.Parameter) (expr.Expr, error) {
	if declared, ok := b.env.catalog.(Declarations); ok {
		if value := declared.Parameter(marker.Name); value != nil {
			return value, nil
		}
	}
	return nil, sql.UnboundParameter(marker.Pos(), marker.Name)
}

// ErrNeedsQuery is what Evaluate returns for an expression that has a subquery, or a variable whose value is not known yet.
var ErrNeedsQuery = errors.New("the value needs a query")

// Evaluate computes an expression that reads no table. It may draw random values, and its current_timestamp is now.
func Evaluate(ctx context.Context, e sql.Expr, c Catalog, s functions.Settings, now time.Time) (*expr.Literal, error) {
	a := newAnalyzer(ctx, s)
	a.env, a.withoutQueries = environment{catalog: c}, true
	bound, err := a.binder("a value", nil).bind(e)
	if err != nil {
		return nil, err
	}
	run := &expr.Run{BatchInfo: expr.BatchInfo{Clock: now.UnixMicro(), Query: rand.Text()}, Malformed: func(int64, error) {}}
	heap := column.Heap()
	value, err := expr.Compile(bound, nil, run).Eval(heap, column.Batch{Rows: 1})
	if err != nil {
		return nil, err
	}
	return &expr.Literal{T: bound.Type(), Value: kernels.Decode(heap, value)}, nil
}
