package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels"
)

// Compile returns an evaluator of e over batches that have the given columns. Only one
// goroutine may use the evaluator. If e is constant, run may be nil.
func Compile(e Expr, input []*Column, run *Run) arrowexec.Expr {
	if call, ok := e.(*Call); ok && call.Higher != nil {
		return compileHigher(call, input, run)
	}
	parts := CompileAll(Children(e), input, run)
	switch e := e.(type) {
	case *Variable:
		return Compile(&e.Column, input, run)
	case *Column:
		if index := slices.Index(input, e); index >= 0 {
			return arrowexec.Column(index)
		}
	case *Literal:
		return arrowexec.Constant(e.Value)
	case *Call:
		compute := e.Kernel
		if e.Start != nil {
			compute = restarting(e.Start, &run.BatchInfo)
		}
		kernel := func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
			result, err := compute(a, rows, args)
			if malformed, ok := errors.AsType[*Malformed](err); ok {
				if run != nil {
					run.Malformed(malformed.Count, fault.At(e.Position, malformed.First))
				}
				return result, nil
			}
			return result, fault.At(e.Position, err)
		}
		// A volatile or lenient call must not run on rows whose result is not needed: it would
		// consume random values, or count those rows as malformed.
		total := e.Total && !e.Volatile && !e.Lenient
		return arrowexec.Call(arrowexec.Function{Kernel: kernel, Strict: e.Strict, Total: total, Volatile: e.Volatile}, parts...)
	case *Case:
		n := len(e.When)
		return arrowexec.Case(parts[:n], parts[n:2*n], parts[2*n])
	case *Coalesce:
		return arrowexec.Coalesce(parts...)
	case *And:
		return arrowexec.And(parts[0], parts[1])
	case *Or:
		return arrowexec.Or(parts[0], parts[1])
	case *Clock:
		return arrowexec.Call(arrowexec.Function{Total: true, Kernel: func(a *column.Arena, rows int, _ []arrow.Array) (arrow.Array, error) {
			return kernels.Repeat(a, Fixed(types.Timestamp, run.Clock).Value, rows), nil
		}})
	}
	panic(fmt.Sprintf("expr: cannot compute %+v from its input", e))
}

// restarting returns a kernel that calls start again at the beginning of each micro-batch.
func restarting(start func(BatchInfo) Kernel, moment *BatchInfo) Kernel {
	var kernel Kernel
	var started BatchInfo
	return func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		if kernel == nil || started != *moment {
			kernel, started = start(*moment), *moment
		}
		return kernel(a, rows, args)
	}
}

// CompileAll compiles each of exprs.
func CompileAll(exprs []Expr, input []*Column, run *Run) []arrowexec.Expr {
	compiled := make([]arrowexec.Expr, len(exprs))
	for i, e := range exprs {
		compiled[i] = Compile(e, input, run)
	}
	return compiled
}

// Evaluate computes an expression for which IsConstant holds.
func Evaluate(e Expr) (*Literal, error) {
	if literal, ok := e.(*Literal); ok {
		return literal, nil
	}
	a := column.Heap()
	value, err := Compile(e, nil, nil).Eval(a, column.Batch{Rows: 1})
	if err != nil {
		return nil, err
	}
	return &Literal{T: e.Type(), Value: kernels.Decode(a, value)}, nil
}
