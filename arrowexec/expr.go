package arrowexec

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
)

// An Expr computes a column from a batch. It keeps caches, so each goroutine needs its own.
type Expr interface {
	// Eval returns a value for each row of in. The result may be a dictionary,
	// and is valid as long as both in and the arena's contents are.
	Eval(a *kernels.Arena, in Batch) (arrow.Array, error)
	// Reads returns the input columns that Eval looks at. The others may be nil.
	Reads() []int
	// CanFail reports whether some row could make Eval fail.
	CanFail() bool
}

// traits are what an expression inherits from its parts.
type traits struct {
	reads []int
	fails bool
}

func (t traits) Reads() []int  { return t.reads }
func (t traits) CanFail() bool { return t.fails }

func traitsOf(parts ...Expr) traits {
	var t traits
	for _, part := range parts {
		t.reads = append(t.reads, part.Reads()...)
		t.fails = t.fails || part.CanFail()
	}
	slices.Sort(t.reads)
	t.reads = slices.Compact(t.reads)
	return t
}

// EvalAll evaluates each of exprs over one batch.
func EvalAll(a *kernels.Arena, exprs []Expr, in Batch) ([]arrow.Array, error) {
	results := make([]arrow.Array, len(exprs))
	for i, e := range exprs {
		var err error
		if results[i], err = e.Eval(a, in); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// evalRows evaluates e over some rows, in ascending order, gathering only the columns that it reads.
func evalRows(a *kernels.Arena, e Expr, in Batch, rows []int32) (arrow.Array, error) {
	read := Batch{Columns: make([]arrow.Array, len(in.Columns)), Rows: in.Rows}
	for _, i := range e.Reads() {
		read.Columns[i] = in.Columns[i]
	}
	return e.Eval(a, gather.Selected(a, read, rows))
}

// Column returns the expression for an input column.
func Column(index int) Expr { return &columnRef{traits{reads: []int{index}}} }

type columnRef struct{ traits }

func (c *columnRef) Eval(_ *kernels.Arena, in Batch) (arrow.Array, error) {
	return in.Columns[c.reads[0]], nil
}

// Constant returns the expression for the one row of value, which must be on the Go heap.
func Constant(value arrow.Array) Expr {
	if hasVoid(value.DataType()) {
		// arrow-go writes to a void array's data whenever it wraps that, so batches must not share one.
		return &constant{value: value}
	}
	return &constant{value: value, repeated: value}
}

func hasVoid(dt arrow.DataType) bool {
	nested, ok := dt.(arrow.NestedType)
	return dt.ID() == arrow.NULL || ok && slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return hasVoid(f.Type) })
}

type constant struct {
	traits
	value arrow.Array
	// repeated caches the value repeated for the longest batch so far. It is nil if batches cannot share it.
	repeated arrow.Array
}

func (c *constant) Eval(a *kernels.Arena, in Batch) (arrow.Array, error) {
	if c.repeated == nil {
		b := column.NewBuilder(a, c.value.DataType(), in.Rows)
		for range in.Rows {
			b.AppendRows(c.value, 0, 1)
		}
		return b.Finish(), nil
	}
	if c.repeated.Len() < in.Rows {
		c.repeated = kernels.Repeat(column.Heap(), c.value, in.Rows)
	}
	return column.Slice(a, c.repeated, 0, in.Rows), nil
}

// A Function computes a column from whole columns.
type Function struct {
	// Kernel is given plain arrays, never dictionaries, each rows long.
	Kernel func(a *kernels.Arena, rows int, args []arrow.Array) (arrow.Array, error)
	// Strict means that any NULL argument gives NULL.
	Strict bool
	// Total means that Kernel never fails.
	Total bool
	// Volatile means that equal arguments may give different results.
	Volatile bool
}

// Call returns the expression that applies f to args.
func Call(f Function, args ...Expr) Expr {
	c := &call{traits: traitsOf(args...), Function: f, args: args, variableArg: -1}
	c.fails = c.fails || !f.Total
	varies := func(arg Expr) bool {
		_, isConstant := arg.(*constant)
		return !isConstant
	}
	if first := slices.IndexFunc(args, varies); !f.Volatile && !slices.ContainsFunc(args[first+1:], varies) {
		c.variableArg = first
	}
	return c
}

type call struct {
	traits
	Function
	args []Expr
	// variableArg is the index of the only argument that is not constant. It is -1 if there are none or several.
	variableArg int
	perCode     column.DictCache[arrow.Array]
}

func (c *call) Eval(a *kernels.Arena, in Batch) (arrow.Array, error) {
	args, err := EvalAll(a, c.args, in)
	if err != nil {
		return nil, err
	}
	if c.variableArg >= 0 {
		if result := c.throughDictionary(a, args[c.variableArg]); result != nil {
			return result, nil
		}
	}
	for i, arg := range args {
		args[i] = kernels.Decode(a, arg)
	}
	return c.Kernel(a, in.Rows, args)
}

// throughDictionary computes the function once for each value of a dictionary
// rather than for each row. It returns nil where it cannot.
func (c *call) throughDictionary(a *kernels.Arena, arg arrow.Array) arrow.Array {
	dict, ok := column.DictOf(arg)
	if !ok || arg.NullN() > 0 && !c.Strict {
		return nil
	}
	results, _ := c.perCode.Get(dict, func() arrow.Array { return c.ofValues(a, dict.Values) })
	switch {
	case results == nil:
		return nil
	case column.LayoutOf(results.DataType()) == column.LayoutBytes && results.NullN() == 0:
		codes, encoded := column.NewDict(a, results.Data(), arg.Len(), column.Valid(arg))
		copy(codes, dict.Codes)
		return encoded
	}
	return column.Mask(a, kernels.Take(a, results, dict.Codes), column.Valid(arg))
}

// ofValues computes the function for each value of a dictionary.
// It returns nil after an error, because that may come from a value which no row has.
func (c *call) ofValues(a *kernels.Arena, values arrow.Array) arrow.Array {
	args := make([]arrow.Array, len(c.args))
	for i, arg := range c.args {
		args[i] = values
		if i != c.variableArg {
			args[i] = kernels.Repeat(a, arg.(*constant).value, values.Len())
		}
	}
	results, err := c.Kernel(a, values.Len(), args)
	if err != nil {
		return nil
	}
	return kernels.Concat(column.Heap(), results.DataType(), results)
}
