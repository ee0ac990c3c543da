package stream

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A rowPrinter prints the only row of a batch.
type rowPrinter func(env arrowexec.Env, b arrowexec.Batch, row *types.Type, zone *time.Location) string

// A failedTable stands for the rows of an output that have failed an expression.
type failedTable struct{ plan.Leaf }

func newFailedTable() *failedTable {
	t := &failedTable{}
	for _, name := range []string{"source", "place", "condition", "cause", "record"} {
		t.Columns = append(t.Columns, &expr.Column{Name: name, T: types.String})
	}
	return t
}

// canSetAside is false for the error of raise_error and assert_true, by which a query asks to be stopped.
func canSetAside(cause error) bool {
	e, ok := fault.Copy(cause)
	return ok && e.Condition != "USER_RAISED_EXCEPTION"
}

// failedRows are the output of the rows that a program leaves out because they fail an expression.
type failedRows struct {
	*output
	// conversions take the table's columns to the sink's.
	conversions []arrowexec.Operator
	// probes are those that can find the rows counted in unplaced, which the current micro-batch has yet to write.
	probes   []*probe
	unplaced atomic.Int64

	mu sync.Mutex
	// emit leads into the current micro-batch.
	emit arrowexec.Emit
}

func (p *program) newFailedRows(t *Target) *failedRows {
	f := &failedRows{output: p.newOutput(t, failedRole)}
	steps, table := conversionsOf(t.Plan)
	columns := table.Output()
	for _, step := range steps {
		f.conversions = append(f.conversions, arrowexec.NewProject(p.env, p.compile(columns, exprsOf(step.Items)...)))
		columns = step.Output()
	}
	return f
}

// stopOnFailure has the steps that are built until resume is called stop the query when a row fails, and set nothing aside.
func (p *program) stopOnFailure() (resume func()) {
	failed := p.failed
	p.failed = nil
	return func() { p.failed = failed }
}

// expect registers the probes of a step that can fail. Their streams then read all columns, so that a row is kept whole.
func (f *failedRows) expect(probes []*probe) {
	for _, pr := range probes {
		if !slices.Contains(f.probes, pr) {
			f.probes = append(f.probes, pr)
		}
		if pr.stream != nil {
			pr.stream.allColumns = true
		}
	}
}

// start is called once the micro-batch has begun in the sink.
func (f *failedRows) start(ctx context.Context) {
	f.unplaced.Store(0)
	f.emit = f.lanes(ctx)[0].emit
	for _, conversion := range slices.Backward(f.conversions) {
		f.emit = pushInto(conversion, f.emit)
	}
}

// take sets a row aside. One that a probe can find is only counted, and is written with its place by finish.
func (f *failedRows) take(b arrowexec.Batch, row *types.Type, cause error, isProbed bool) error {
	if isProbed {
		f.unplaced.Add(1)
		return nil
	}
	return f.write("", []failure{{cause: cause, values: rowJSON(f.program.env, b, row, f.program.settings.TimeZone)}})
}

// finish writes the rows that the micro-batch has counted, once all of it has run.
func (f *failedRows) finish(ctx context.Context) error {
	counted := f.unplaced.Load()
	if counted == 0 {
		return nil
	}
	for _, pr := range f.probes {
		if err := pr.reread(ctx, func(s *scan) error { return f.search(ctx, pr, s) }); err != nil {
			return err
		}
	}
	if missing := f.unplaced.Load(); missing > 0 {
		return fault.At(f.program.at, fault.Failed("", "%d of %d rows that failed an expression did not fail when they were read again, so they cannot be set aside", missing, counted).
			WithHint("nothing of the micro-batch is written; run the query again, and let its functions give the same result for the same row"))
	}
	return nil
}

func (f *failedRows) search(ctx context.Context, pr *probe, s *scan) error {
	searches := times(f.program.workers, func() *search { return pr.newSearch(s, rowJSON) })
	return dealSplits(ctx, make([]lane, len(searches)), len(s.splits), func(ctx context.Context, worker, split int, _ arrowexec.Emit) error {
		failures, err := searches[worker].in(ctx, split)
		if err != nil {
			return err
		}
		f.unplaced.Add(-int64(len(failures)))
		for chunk := range slices.Chunk(failures, f.program.env.Rows()) {
			if err := f.write(pr.use.Description.Name, chunk); err != nil {
				return err
			}
		}
		return nil
	})
}

// write adds rows to the sink's micro-batch. An empty text is written as NULL.
func (f *failedRows) write(source string, failures []failure) error {
	a := f.program.env.NewArena()
	defer a.Reset()
	builders := times(len(newFailedTable().Columns), func() *column.Builder { return column.NewBuilder(a, types.String.Arrow(), len(failures)) })
	hide := f.program.settings.Secrets.Hide // the record is the user's data, but the rest quotes the query
	for _, failed := range failures {
		cause, _ := fault.Copy(failed.cause) // isRowError has seen it
		message := (&fault.Error{Position: cause.Position, Message: cause.Message}).Error()
		for i, text := range []string{hide(source), hide(failed.place), cause.Condition, hide(message), failed.values} {
			if text == "" {
				builders[i].AppendNull()
			} else {
				builders[i].AppendString(text)
			}
		}
	}
	b := arrowexec.Batch{Rows: len(failures)}
	for _, builder := range builders {
		b.Columns = append(b.Columns, builder.Finish())
	}
	f.program.warnings.warn("rows failed an expression, and were set aside in "+f.description.Name, "place", failures[0].place, "cause", failures[0].cause)
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.emit(b)
}
