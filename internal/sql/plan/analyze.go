package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
	"github.com/arrowstream/arrowstream/sources"
)

// A Catalog knows the tables and views that a query may name.
type Catalog interface {
	// Lookup finds a table or view by its name, in any letter case, or the files that a name such as json.`path` stands for.
	// A table is returned as a *sql.Source. The query is nil if there is nothing of that name.
	Lookup(ctx context.Context, name *sql.Table) (sql.Query, error)
	// Names lists names that Lookup can find. Errors use it to suggest a spelling.
	Names() []string
}

// A StoredScope is a Catalog that may be that of a stored view or function, whose meaning must not depend on the session that uses it.
type StoredScope interface {
	IsStored() bool
	// KeptSettings returns the settings for the definition, given those of the query that uses it.
	KeptSettings(functions.Settings) functions.Settings
}

// A SourceDescriber is a Catalog that describes the sources of a query, in place of their own Describe.
type SourceDescriber interface {
	DescribeSource(ctx context.Context, source sources.Source) (sources.Description, error)
}

// Views are expanded at each use and BETWEEN repeats its operand, so a short query can expand to a huge
// plan. These limits stop the expansion before it uses much time or memory.
const (
	maxDepth     = 4 * lex.MaxDepth // of relations and expressions together
	maxRelations = 20_000
	maxColumns   = 20_000    // of one relation
	maxTerms     = 2_000_000 // columns and expression nodes in the whole query
	maxExprSize  = 200_000   // nodes in one expression
)

// Analyze resolves a query's names and types. The catalog may be nil if the query names no table.
func Analyze(ctx context.Context, q sql.Query, c Catalog, s functions.Settings) (Node, error) {
	a := newAnalyzer(ctx, s)
	a.describer, _ = c.(SourceDescriber)
	r, err := a.query(q, environment{catalog: c})
	if err != nil {
		return nil, err
	}
	for _, g := range a.groupings {
		if err := g.absorbWindow(); err != nil {
			return nil, err
		}
	}
	return r.result(), nil
}

// An analyzer holds the state that is shared while one query is resolved.
type analyzer struct {
	// describer is nil unless the catalog is one.
	describer SourceDescriber

	ctx      context.Context
	settings functions.Settings

	clauses     map[*sql.Watermark]int
	described   map[*sql.Source]sources.Description
	windowTimes map[expr.Expr]*expr.EventTime // the results of window_time
	boundTypes  map[sql.Expr]*types.Type      // Spark's name for an expression may depend on the types inside it
	outerReads  map[*sql.Subquery][]string    // the outer columns that a subquery reads, which Spark's name for it lists
	groupings   []*grouping
	env         environment // what the query that is being resolved can name

	user           Catalog            // that of the statement, while a view or function that it uses is resolved
	calling        []string           // the SQL functions whose bodies are being resolved
	firstCalls     map[*sql.Alias]int // the value of calls at the first use of each WITH query
	outerMeasures  columnSet          // the aggregates that subqueries have added to their enclosing queries
	withoutQueries bool               // set by Evaluate

	aggregateCalls          int // aggregates bound so far
	added                   int // nodes added for subqueries and window functions
	calls                   int // function calls bound so far
	depth, relations, terms int
	sizes                   map[expr.Expr]int
}

func newAnalyzer(ctx context.Context, s functions.Settings) *analyzer {
	return &analyzer{
		ctx:           ctx,
		settings:      s,
		clauses:       map[*sql.Watermark]int{},
		described:     map[*sql.Source]sources.Description{},
		windowTimes:   map[expr.Expr]*expr.EventTime{},
		sizes:         map[expr.Expr]int{},
		firstCalls:    map[*sql.Alias]int{},
		outerMeasures: columnSet{},
		boundTypes:    map[sql.Expr]*types.Type{},
		outerReads:    map[*sql.Subquery][]string{},
	}
}

// functions returns a binder for function calls that are written at the given position.
func (a *analyzer) functions(at fault.Position) functions.Binder {
	return functions.Binder{Settings: a.settings, Position: at}
}

// descend counts one level of recursion toward the depth limit. The caller must end the level with ascend.
func (a *analyzer) descend(at fault.Position) error {
	a.depth++
	if a.depth > maxDepth {
		return lex.TooDeep(at)
	}
	return a.countTerms(1, at)
}

func (a *analyzer) ascend() { a.depth-- }

// countTerms counts columns and expression nodes toward the limit for the whole query.
func (a *analyzer) countTerms(terms int, at fault.Position) error {
	a.terms += terms
	if a.terms > maxTerms {
		return tooLarge(at, maxTerms, "columns and terms")
	}
	return nil
}

// countAddedNode counts a node that a subquery or window function adds. It is
// limited because it deepens the plan, as a nested query does.
func (a *analyzer) countAddedNode(at fault.Position) error {
	a.added++
	if a.added > lex.MaxDepth {
		return tooLarge(at, lex.MaxDepth, "subqueries and window functions")
	}
	return nil
}

func tooLarge(at fault.Position, limit int, units string) error {
	return fault.Invalid(at, "FAILED_TO_PARSE_TOO_COMPLEX", "written out in full, the query has more than %d %s", limit, units).
		WithHint("a view is written out at each use, and so is the operand of BETWEEN or CASE; store a part in a table or give it an alias")
}

// query resolves any query, and enforces the limits on size.
func (a *analyzer) query(q sql.Query, env environment) (*relation, error) {
	if q == nil {
		return nil, fault.Invalid(fault.Position{}, "", "a query lacks its input").WithHint("start each DataFrame from a session")
	}
	a.relations++
	if a.relations > maxRelations {
		return nil, tooLarge(q.Pos(), maxRelations, "operators")
	}
	defer a.ascend()
	if err := a.descend(q.Pos()); err != nil {
		return nil, err
	}
	defer func(outer environment) { a.env = outer }(a.env)
	a.env = env
	r, err := a.dispatch(q, env)
	if err != nil {
		return nil, fault.At(q.Pos(), err)
	}
	if len(r.scope) > maxColumns {
		return nil, tooLarge(q.Pos(), maxColumns, "columns in one operator")
	}
	return r, a.countTerms(len(r.scope), q.Pos())
}

// dispatch chooses the resolver for each kind of syntax node. A new kind of query adds its case here.
func (a *analyzer) dispatch(q sql.Query, env environment) (*relation, error) {
	// over resolves the input of an operator that has only one, and then the operator itself.
	over := func(input sql.Query, resolve func(*relation) (*relation, error)) (*relation, error) {
		in, err := a.query(input, env)
		if err != nil {
			return nil, err
		}
		return resolve(in)
	}
	switch q := q.(type) {
	case *sql.Table:
		return a.table(q, env)
	case *sql.Source:
		return a.scan(q, q.Streaming, q.Pos())
	case *sql.Closed:
		catalog, _ := q.Scope.(Catalog)
		defer a.useSettingsOf(catalog)()
		return a.query(q.Query, environment{catalog: catalog})
	case *sql.With:
		return a.query(q.Body, a.withTables(q, env))
	case *sql.Recursive:
		return a.recursive(q, env)
	case *sql.Sealed:
		return over(q.Input, func(in *relation) (*relation, error) { return in.sealed(), nil })
	case *sql.Pipe:
		return over(q.Input, func(in *relation) (*relation, error) { return a.pipe(q, in) })
	case *sql.Qualify:
		return over(q.Input, func(in *relation) (*relation, error) { return a.qualify(q, in) })
	case *sql.Distribute:
		return over(q.Input, func(in *relation) (*relation, error) { return a.distribute(q, in) })
	case *sql.OneRow:
		return oneRow(), nil
	case *sql.Values:
		return a.values(q)
	case *sql.TableFunction:
		return a.tableFunction(q)
	case *sql.WithWindows:
		env.windows = slices.Concat(q.Windows, env.windows)
		return a.query(q.Body, env)
	case *sql.Pivot:
		return over(q.Input, func(in *relation) (*relation, error) { return a.pivot(q, in) })
	case *sql.Unpivot:
		return over(q.Input, func(in *relation) (*relation, error) { return a.unpivot(q, in) })
	case *sql.Join:
		if q.Lateral {
			return a.lateralJoin(q, env)
		}
		return a.join(q, env)
	case *sql.Union:
		return a.union(q, env)
	case *sql.SetOperation:
		return a.setOperation(q, env)
	case *sql.Alias:
		defer a.numberCallsAlike(q)()
		return over(q.Input, func(in *relation) (*relation, error) { return in.aliased(q) })
	case *sql.Watermark:
		return over(q.Input, func(in *relation) (*relation, error) { return a.watermark(q, in) })
	case *sql.Observe:
		return over(q.Input, func(in *relation) (*relation, error) { return a.observe(q, in) })
	case *sql.Project:
		return over(q.Input, func(in *relation) (*relation, error) { return a.selectList(q.Items, nil, q.Pos(), in) })
	case *sql.Aggregate:
		return over(q.Input, func(in *relation) (*relation, error) { return a.selectList(q.Items, q, q.Pos(), in) })
	case *sql.Filter:
		return over(q.Input, func(in *relation) (*relation, error) { return a.filter(q, in) })
	case *sql.Distinct:
		return over(q.Input, func(in *relation) (*relation, error) { return distinct(q, in) })
	case *sql.DistinctOn:
		return over(q.Input, func(in *relation) (*relation, error) { return a.distinctOn(q, in) })
	case *sql.LateralView:
		return over(q.Input, func(in *relation) (*relation, error) { return a.lateralView(q, in) })
	case *sql.Sort:
		return over(q.Input, func(in *relation) (*relation, error) { return a.sort(q, in) })
	case *sql.Limit:
		return over(q.Input, func(in *relation) (*relation, error) { return a.limit(q, in) })
	case *sql.Derived:
		return over(q.Input, func(in *relation) (*relation, error) { return a.derived(q, in, env) })
	case *sql.Stored:
		return over(q.Input, func(in *relation) (*relation, error) { return a.stored(q, in) })
	case *sql.Edit:
		return over(q.Input, func(in *relation) (*relation, error) { return a.edit(q, in) })
	case *sql.Resolved:
		return q.Relation.(*relation), nil
	case *sql.Process:
		return over(q.Input, func(in *relation) (*relation, error) { return a.process(q, in, env) })
	case *sql.WithColumn:
		return over(q.Input, func(in *relation) (*relation, error) { return a.withColumn(q, in) })
	case *sql.WithColumnRenamed:
		return over(q.Input, func(in *relation) (*relation, error) { return in.renamed(q.From, q.To), nil })
	case *sql.Drop:
		return over(q.Input, func(in *relation) (*relation, error) { return in.without(q.Names), nil })
	}
	return nil, fault.Failed("INTERNAL_ERROR", "cannot plan a %T", q)
}

// Store converts a query's columns, by position, to the declared columns of the table that it is inserted into.
func Store(n Node, columns []types.Field, s functions.Settings, at fault.Position) (Node, error) {
	given := n.Output()
	if len(given) != len(columns) {
		return nil, fault.Invalid(at, ArityCondition(len(given), len(columns)),
			"the table has %s, but the query gives %d", count(len(columns), "column"), len(given)).
			WithHint("select, in this order: %s", strings.Join(fieldNames(columns), ", "))
	}
	items := make([]Named, len(columns))
	for i, field := range columns {
		stored, err := functions.Binder{Settings: s, Position: at}.Store(given[i], field.Type)
		if err != nil {
			return nil, fault.Invalid(at, "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST",
				"the column %q is %s and cannot store %q, which is %s", field.Name, field.Type, given[i].Name, given[i].T).
				WithHint("columns are matched by position; reorder the select list, or add a CAST")
		}
		items[i] = Named{&expr.Column{Name: field.Name, T: field.Type}, stored}
	}
	return &Project{Unary{n}, items}, nil
}

func fieldNames(fields []types.Field) []string {
	return collect(fields, func(f types.Field) string { return f.Name })
}

// count formats a number of things, as in "1 column" or "2 columns".
func count[N int | int64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// collect returns the result of calling f on each item.
func collect[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

// keep returns the items that pass a test, in a new slice.
func keep[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}
