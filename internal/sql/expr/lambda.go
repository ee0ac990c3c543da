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

// A Lambda is a function that is passed to a higher-order call, such as x -> x + 1 in transform.
type Lambda struct {
	Params []*Variable
	Body   Expr
}

// A Variable is a parameter of a lambda. It is not a column of any plan node.
type Variable struct {
	Column
	// Slot is the number of parameters declared before this one, including those of enclosing lambdas. Variables
	// are compared by slot, so lambdas that differ only in parameter names are equal.
	Slot int
}

// Type returns the body's type.
func (l *Lambda) Type() *types.Type { return l.Body.Type() }

// A Closure evaluates a lambda over whole columns of parameter values. For each row of params, owners
// holds the row of the input batch from which the body reads any other columns.
type Closure func(owners []int32, params ...arrow.Array) (arrow.Array, error)

// A HigherKernel is the kernel of a higher-order call. It receives the lambdas separately from the other arguments.
type HigherKernel func(a *column.Arena, rows int, args []arrow.Array, lambdas []Closure) (arrow.Array, error)

// higher evaluates a higher-order call. A lambda's body is compiled over the input's columns followed by the lambda's parameters.
type higher struct {
	call   *Call
	args   []arrowexec.Expr
	bodies []arrowexec.Expr
	arity  []int
	width  int // the number of input columns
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
		h.bodies = append(h.bodies, Compile(lambda.Body, visible, run))
		h.arity = append(h.arity, len(lambda.Params))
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
