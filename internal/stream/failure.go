package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
)

// A kernel fails for a whole batch, and knows nothing of where its rows came from. So that this stays free for
// the rows that do not fail, the work is done afterwards: a catcher finds the row in the batch by bisection,
// and a probe finds it in the source by reading the micro-batch again. See probe.go and failed_rows.go.

// A catcher wraps an operator that evaluates expressions, and finds the rows for which that fails.
type catcher struct {
	op    arrowexec.Operator
	arena *kernels.Arena
	// rehearse means that op may fail after it has emitted rows, so that each batch must be tried first.
	rehearse bool
	// onFailure is given each row that fails. It returns nil to have the row left out.
	onFailure func(row arrowexec.Batch, cause error) error

	// next is the emit of the current Push, and failedLater says that it has returned an error.
	next        arrowexec.Emit
	relay       arrowexec.Emit
	failedLater bool
}

func newCatcher(env arrowexec.Env, op arrowexec.Operator, rehearse bool, onFailure func(arrowexec.Batch, error) error) *catcher {
	c := &catcher{op: op, arena: env.NewArena(), rehearse: rehearse, onFailure: onFailure}
	c.relay = func(b arrowexec.Batch) error {
		err := c.next(b)
		c.failedLater = err != nil
		return err
	}
	return c
}

func discard(arrowexec.Batch) error { return nil }

func (c *catcher) Push(in arrowexec.Batch, emit arrowexec.Emit) (err error) {
	c.next, c.failedLater = emit, false
	if c.rehearse {
		err = c.op.Push(in, discard)
	}
	if err == nil {
		err = c.op.Push(in, c.relay)
	}
	switch {
	case err == nil, c.failedLater, !isRowError(err):
		return err
	case in.Rows == 1:
		return c.onFailure(in, err)
	}
	defer c.arena.Rewind(c.arena.Mark())
	if err := c.Push(in.Slice(c.arena, 0, in.Rows/2), emit); err != nil {
		return err
	}
	return c.Push(in.Slice(c.arena, in.Rows/2, in.Rows), emit)
}

// isRowError reports whether an expression's error may be the fault of a row, and not of the query's surroundings.
func isRowError(err error) bool {
	_, explained := errors.AsType[*fault.Error](err)
	return explained && !objstore.IsTemporary(err) && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

// A step is an operator that evaluates expressions, keeps no state, and can be made any number of times.
type step struct {
	create func() arrowexec.Operator
	// exprs are those that it evaluates.
	exprs []expr.Expr
	// failsMidway means that it may fail after it has emitted some of a batch's rows.
	failsMidway bool
}

// evaluate returns in after a step, which gives the columns.
func (p *program) evaluate(in stream, columns []*expr.Column, s step) stream {
	in, create := p.catching(in, s)
	return p.through(in, columns, create)
}

// catching adds a step to the probes of in, and returns a way to make its operator with a catcher around it.
func (p *program) catching(in stream, s step) (stream, func() arrowexec.Operator) {
	// A second reading would draw other random values. It still finds the rows that fail beside one, but none that fail by it or after it.
	probes := in.probes
	if slices.ContainsFunc(s.exprs, func(e expr.Expr) bool { return expr.IsVolatile(e) && expr.CanFail(e) }) {
		probes = nil
	}
	if slices.ContainsFunc(s.exprs, expr.IsVolatile) {
		in.probes = nil
	}
	for _, pr := range probes {
		pr.steps = append(pr.steps, s)
	}
	if !slices.ContainsFunc(s.exprs, expr.CanFail) {
		return in, s.create
	}
	row, failed := structOf(in.columns), p.failed
	if failed != nil {
		failed.expect(probes)
	}
	onFailure := func(b arrowexec.Batch, cause error) error {
		if failed != nil && canSetAside(cause) {
			return failed.take(b, row, cause, probes != nil)
		}
		return &rowError{cause: cause, values: showRow(p.env, b, row, p.settings.TimeZone), probes: probes, owner: p}
	}
	return in, func() arrowexec.Operator {
		return newCatcher(p.env, s.create(), s.failsMidway && failed != nil, onFailure)
	}
}

// checking returns in after a step that only evaluates expressions. It guards an operator that cannot be given a row twice.
func (p *program) checking(in stream, exprs []expr.Expr) stream {
	if !slices.ContainsFunc(exprs, expr.CanFail) || slices.ContainsFunc(exprs, expr.IsVolatile) {
		return in
	}
	items := passing(in.columns)
	for _, e := range exprs {
		items = append(items, computed(e))
	}
	return p.arrange(p.project(in, items), in.columns)
}

// A rowError is the failure of an expression for one row.
type rowError struct {
	cause error
	// place is where the row came from, if that is known, and values are its columns as JSON.
	place, values string
	// probes can find the place.
	probes []*probe
	owner  *program
}

func (e *rowError) Error() string { return e.explain().Error() }
func (e *rowError) Unwrap() error { return e.explain() }

// explain returns the cause, with the row after its message.
func (e *rowError) explain() error {
	explained, _ := fault.Copy(e.cause) // isRowError has seen it
	if e.place != "" {
		explained.Message += "\n\trow: " + e.place
	}
	if e.values != "{}" {
		explained.Message += "\n\tvalues: " + e.values
	}
	if e.owner.output != nil && e.owner.output.description.Durable && e.owner.failed == nil && canSetAside(e.cause) {
		const setAside = "to set such rows aside, name a table for them in the sink's option failedRowsTable"
		explained.Hint = strings.TrimPrefix(explained.Hint+"; or "+setAside, "; or ")
	}
	return explained
}

// maxShownBytes bounds a row in an error.
const maxShownBytes = 1000

// showRow prints a row for an error. Binary columns are shown as text, since that is what Kafka's values mostly are.
func showRow(env arrowexec.Env, b arrowexec.Batch, row *types.Type, zone *time.Location) string {
	fields := slices.Clone(row.Fields)
	for i, f := range fields {
		if f.Type.Kind == types.KindBinary {
			fields[i].Type = types.String
		}
	}
	text := rowJSON(env, b, types.Struct(fields...), zone)
	if len(text) > maxShownBytes {
		text = fmt.Sprintf("%s... (%d bytes)", text[:maxShownBytes], len(text))
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// rowJSON prints the only row of a batch. Columns without a name, which the engine has computed, are left out.
func rowJSON(env arrowexec.Env, b arrowexec.Batch, row *types.Type, zone *time.Location) string {
	a := env.NewArena()
	defer a.Reset()
	var named arrowexec.Batch
	var fields []types.Field
	for i, f := range row.Fields {
		if f.Name != "" {
			named, fields = named.With(kernels.Decode(a, b.Columns[i])), append(fields, f)
		}
	}
	options := render.JSONOptions{TimeZone: zone, KeepNulls: true, Exact: true}
	return string(render.Objects(named.Columns, types.Struct(fields...), options)(nil, 0))
}

// locateFailure gives the error of a row the place that the row came from. Any other error is returned as it is.
func locateFailure(ctx context.Context, err error) error {
	failed, ok := errors.AsType[*rowError](err)
	if !ok {
		return err
	}
	for _, pr := range failed.probes {
		if first, found := pr.firstFailure(ctx); found {
			failed = &rowError{cause: first.cause, place: first.place, values: first.values, owner: failed.owner}
			break
		}
	}
	return failed.explain()
}
