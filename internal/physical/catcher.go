package physical

import (
	"context"
	"errors"
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
)

// A kernel fails for a whole batch, and does not know where its rows came from. So that rows which succeed pay
// nothing, the failing row is found afterwards: a catcher finds it in the batch by bisection, and a probe finds
// it in the source by reading the micro-batch again. The row then stops the query, or is set aside by failedRows.

// An evaluation describes an operator that evaluates expressions and keeps no state, so that it can be made any number of times.
type evaluation struct {
	create func() arrowexec.Operator
	// exprs are those that it evaluates.
	exprs []expr.Expr
	// failsMidway means that it may fail after it has emitted some of a batch's rows.
	failsMidway bool
}

// catching adds an evaluation to the probes of its input, which has the given columns.
// It returns a function that makes the evaluation's operator, inside a catcher if it can fail.
func (b *builder) catching(in pipeline, columns []*expr.Column, e evaluation) (pipeline, func() arrowexec.Operator) {
	// A second reading would draw other random values. It can still find a row that fails in
	// an expression beside a random one, but not one that fails because of it or after it.
	probes := in.probes
	if slices.ContainsFunc(e.exprs, func(e expr.Expr) bool { return expr.IsVolatile(e) && expr.CanFail(e) }) {
		probes = nil
	}
	if slices.ContainsFunc(e.exprs, expr.IsVolatile) {
		in.probes = nil
	}
	for _, pr := range probes {
		pr.evaluations = append(pr.evaluations, e)
	}
	if !slices.ContainsFunc(e.exprs, expr.CanFail) {
		return in, e.create
	}
	rowType, failed, p := SchemaOf(columns), b.failed, b.program
	if failed != nil {
		failed.addProbes(probes)
	}
	suggestsTable := p.failed == nil && !b.loadsTable && p.bindings.Result.Description().Durable
	onFailure := func(row arrowexec.Batch, cause error) error {
		if failed != nil && canSetAside(cause) {
			return failed.add(row, rowType, cause, probes != nil)
		}
		values := showRow(b.env, row, rowType, p.timeZone())
		return &rowError{cause: cause, values: values, probes: probes, suggestsTable: suggestsTable}
	}
	return in, func() arrowexec.Operator {
		return newCatcher(b.env, e.create(), e.failsMidway && failed != nil, onFailure)
	}
}

// A catcher wraps the operator of an evaluation, and finds the rows for which that fails.
type catcher struct {
	op    arrowexec.Operator
	arena *kernels.Arena
	// dryRun means that each batch is first tried without emitting anything, because op may fail after it has emitted rows.
	dryRun bool
	// onFailure is given each row that fails. It returns nil to have the row left out.
	onFailure func(row arrowexec.Batch, cause error) error

	// next is the emit of the current Push. Relay calls it, and notes in failedDownstream whether it has returned an error.
	next, relay      arrowexec.Emit
	failedDownstream bool
}

func newCatcher(env arrowexec.Env, op arrowexec.Operator, dryRun bool, onFailure func(arrowexec.Batch, error) error) *catcher {
	c := &catcher{op: op, arena: env.NewArena(), dryRun: dryRun, onFailure: onFailure}
	c.relay = func(b arrowexec.Batch) error {
		err := c.next(b)
		c.failedDownstream = err != nil
		return err
	}
	return c
}

func (c *catcher) Push(in arrowexec.Batch, emit arrowexec.Emit) (err error) {
	c.next, c.failedDownstream = emit, false
	if c.dryRun {
		err = c.op.Push(in, discard)
	}
	if err == nil {
		err = c.op.Push(in, c.relay)
	}
	switch {
	case err == nil, c.failedDownstream, !isRowError(err):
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

// isRowError reports whether an expression's error may be caused by a row, and not by a service or by cancellation.
func isRowError(err error) bool {
	_, explained := errors.AsType[*fault.Error](err)
	return explained && !objstore.IsTransient(err) && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}
