package expr

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels"
)

// A Lambda is an argument of a higher-order call, which applies it to values of its choice.
type Lambda struct {
	Params []*Variable
	Body   Expr
}

// A Variable is a lambda's parameter. It is no column of any plan node.
type Variable struct {
	Column
	// Slot counts the parameters declared before it, also by the lambdas around
	// its own. Lambdas that differ only in names are thereby equal.
	Slot int
}

// Type returns the body's type.
func (l *Lambda) Type() *types.Type { return l.Body.Type() }

// A Closure computes a lambda for whole columns of parameters. Owners has, for
// each of their rows, the row of the batch whose columns the body is to see.
type Closure func(owners []int32, params ...arrow.Array) (arrow.Array, error)

// A HigherKernel is a Kernel whose lambdas come apart from its other arguments.
type HigherKernel func(a *column.Arena, rows int, args []arrow.Array, lambdas []Closure) (arrow.Array, error)

// higher evaluates a call with lambdas. A body reads the input's columns and, after them, its parameters.
type higher struct {
	call   *Call
	args   []arrowexec.Expr
	bodies []arrowexec.Expr
	arity  []int
	width  int // of the input
	reads  []int
}

func compileHigher(call *Call, input []*Column, run *Run) arrowexec.Expr {
	h := &higher{call: call, width: len(input)}
	for _, arg := range call.Args {
		lambda, ok := arg.(*Lambda)
		if !ok {
			h.args = append(h.args, Compile(arg, input, run))
			continue
		}
		visible := slices.Clone(input)
		for _, param := range lambda.Params {
			visible = append(visible, &param.Column)
		}
		h.bodies, h.arity = append(h.bodies, Compile(lambda.Body, visible, run)), append(h.arity, len(lambda.Params))
	}
	for _, part := range slices.Concat(h.args, h.bodies) {
		h.reads = append(h.reads, part.Reads()...)
	}
	slices.Sort(h.reads)
	h.reads = slices.DeleteFunc(slices.Compact(h.reads), func(i int) bool { return i >= h.width })
	return h
}

func (h *higher) Reads() []int  { return h.reads }
func (h *higher) CanFail() bool { return CanFail(h.call) || IsVolatile(h.call) }

func (h *higher) Eval(a *column.Arena, in column.Batch) (arrow.Array, error) {
	args, err := arrowexec.EvalAll(a, h.args, in)
	if err != nil {
		return nil, err
	}
	for i, arg := range args {
		args[i] = kernels.Decode(a, arg)
	}
	closures := make([]Closure, len(h.bodies))
	for i, body := range h.bodies {
		closures[i] = func(owners []int32, params ...arrow.Array) (arrow.Array, error) {
			columns := slices.Concat(make([]arrow.Array, h.width), params[:h.arity[i]])
			for _, read := range body.Reads() {
				if read < h.width {
					columns[read] = kernels.Take(a, in.Columns[read], owners)
				}
			}
			result, err := body.Eval(a, column.Batch{Columns: columns, Rows: len(owners)})
			if err != nil {
				return nil, err
			}
			return kernels.Decode(a, result), nil
		}
	}
	result, err := h.call.Higher(a, in.Rows, args, closures)
	return result, fault.At(h.call.Position, err)
}
