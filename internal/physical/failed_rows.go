package physical

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// failedColumns are those of the table of failed rows. All are strings.
var failedColumns = []string{"source", "place", "condition", "cause", "record"}

// FailedTable returns a table without rows that has the columns of the rows which fail an expression.
func FailedTable() plan.Node {
	columns := mapped(failedColumns, func(name string) *expr.Column { return &expr.Column{Name: name, T: types.String} })
	return &plan.Values{Leaf: plan.Leaf{Columns: columns}}
}

// canSetAside is false for the error of raise_error and assert_true, by which a query asks to be stopped.
func canSetAside(cause error) bool {
	e, ok := fault.Copy(cause)
	return ok && e.Condition != "USER_RAISED_EXCEPTION"
}

// failedRows writes the rows that a program leaves out because they fail an expression.
type failedRows struct {
	program *Program
	env     arrowexec.Env
	// conversions turn the columns of FailedTable into those of the sink.
	conversions []arrowexec.Operator
	// unlocated counts the failed rows of the current micro-batch that the probes have yet to find and write.
	unlocated atomic.Int64
	probes    []*probe

	mu sync.Mutex
	// emit writes to the current micro-batch.
	emit arrowexec.Emit
}

func newFailedRows(b *builder) *failedRows {
	f := &failedRows{program: b.program, env: b.env}
	for _, conversion := range conversionsOf(b.program.Plan.Failed) {
		exprs := b.compile(conversion.Input.Output(), exprsOf(conversion.Items)...)
		f.conversions = append(f.conversions, arrowexec.NewProject(b.env, exprs))
	}
	return f
}

// addProbes takes the probes of an operator that can fail. Their streams then read all columns, so that a failed row is kept whole.
func (f *failedRows) addProbes(probes []*probe) {
	for _, pr := range probes {
		if !slices.Contains(f.probes, pr) {
			f.probes = append(f.probes, pr)
		}
		if pr.source != nil {
			pr.source.allColumns = true
		}
	}
}

// start is called at the start of each micro-batch.
func (f *failedRows) start(ctx context.Context) {
	f.unlocated.Store(0)
	f.emit = f.program.bindings.Failed.Writers(ctx)[0]
	for _, conversion := range slices.Backward(f.conversions) {
		f.emit = pushInto(conversion, f.emit)
	}
}

// add sets a row aside. One that a probe can find is only counted here, and finish writes it with its place.
func (f *failedRows) add(row arrowexec.Batch, rowType *types.Type, cause error, isProbed bool) error {
	if isProbed {
		f.unlocated.Add(1)
		return nil
	}
	return f.write("", []failure{{cause: cause, values: rowJSON(f.env, row, rowType, f.program.timeZone())}})
}

// finish writes the rows that add has counted, once the whole micro-batch has run.
func (f *failedRows) finish(ctx context.Context) error {
	counted := f.unlocated.Load()
	if counted == 0 {
		return nil
	}
	for _, pr := range f.probes {
		if err := pr.reread(ctx, func(s *Source) error { return f.search(ctx, pr, s) }); err != nil {
			return err
		}
	}
	missing := f.unlocated.Load()
	if missing <= 0 {
		return nil
	}
	err := fault.Failed("", "%d of %d rows that failed an expression did not fail when they were read again, so they cannot be set aside",
		missing, counted)
	hint := "nothing of the micro-batch is written; run the query again, and let its functions give the same result for the same row"
	return fault.At(f.program.bindings.Position, err.WithHint("%s", hint))
}

// search reads a source's splits again, on all workers, and writes the rows that fail.
func (f *failedRows) search(ctx context.Context, pr *probe, s *Source) error {
	searches := makeEach(f.program.runtime.Workers, func() *search { return pr.newSearch(s, rowJSON) })
	read := func(ctx context.Context, worker, split int, _ arrowexec.Emit) error {
		failures, err := searches[worker].inSplit(ctx, split)
		if err != nil {
			return err
		}
		f.unlocated.Add(-int64(len(failures)))
		for chunk := range slices.Chunk(failures, f.env.Rows()) {
			if err := f.write(pr.scan.Logical.Description.Name, chunk); err != nil {
				return err
			}
		}
		return nil
	}
	return readSplits(ctx, make([]lane, len(searches)), len(s.splits), read)
}

// write adds rows to the sink's micro-batch. An empty text is written as NULL.
func (f *failedRows) write(source string, failures []failure) error {
	a := f.env.NewArena()
	defer a.Reset()
	builders := makeEach(len(failedColumns), func() *column.Builder { return column.NewBuilder(a, types.String.Arrow(), len(failures)) })
	hide := f.program.Plan.Secrets.Hide // The record is the user's data, but the other columns quote the query.
	for _, failed := range failures {
		cause, _ := fault.Copy(failed.cause) // isRowError has checked its type.
		message := (&fault.Error{Position: cause.Position, Message: cause.Message}).Error()
		for i, text := range []string{hide(source), hide(failed.place), cause.Condition, hide(message), failed.values} {
			if text == "" {
				builders[i].AppendNull()
			} else {
				builders[i].AppendString(text)
			}
		}
	}
	f.program.runtime.Warn("rows failed an expression, and were set aside in "+f.program.bindings.Failed.Description().Name,
		"place", failures[0].place, "cause", failures[0].cause)
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.emit(arrowexec.Batch{Columns: mapped(builders, (*column.Builder).Finish), Rows: len(failures)})
}
