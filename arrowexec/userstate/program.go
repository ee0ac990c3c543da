// Package userstate runs a user's Go function over groups of rows, with state for each key.
//
// A key's state is a struct of variables. Each variable has a table of its own, so one that a call does not change is
// not written again. The key's timers are one more variable, whose entry expires when the first of them is due.
// The rows of a micro-batch are collected by key in a further table, so that each key is called once, with all its rows in order.
package userstate

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A TimeMode says which clock timers go by.
type TimeMode uint8

// The time modes.
const (
	NoTime TimeMode = iota
	ProcessingTime
	EventTime
)

// A Cell is the first field of every variable's type. The second is what is stored.
type Cell struct {
	*Moment
	// Exists is set if there is a value, and Changed if the call has written or removed it.
	Exists, Changed bool
	// Expiry is when what is written now expires, in microseconds.
	Expiry int64
}

// A Moment is the clock and the watermark that all the calls of one micro-batch see, in microseconds.
type Moment struct {
	Time TimeMode
	// Watermark is arrowexec.NoTime if there is none.
	Clock, Watermark int64
}

// A Variable is a field of the struct that holds a key's state.
type Variable struct {
	Name  string
	Field reflect.StructField
	// TTL is zero for a value that is kept for good.
	TTL time.Duration
}

// IsVariable reports whether a type is that of a variable.
func IsVariable(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() >= 2 && t.Field(0).Type == reflect.TypeFor[Cell]()
}

// A Program is the user's code, for keys K, rows R, state S and output O.
type Program[K, R, S, O any] struct {
	// Name is that of the method which made it, and SparkName is the operator's name in progress reports.
	Name, SparkName string
	Time            TimeMode
	// Variables are the fields of S. An initial state fills the first. The last is the timers, which set their own Expiry.
	Variables []Variable
	// OutputTime names the output's event time, if it has one.
	OutputTime string
	// OnRows and OnTimers append to out. OnTimers is called once the timers' Expiry has come, and must move that on.
	OnRows   func(out []O, key K, rows []R, state *S) ([]O, error)
	OnTimers func(out []O, key K, state *S) ([]O, error)
}

// A Processor is a Program, without its types.
type Processor interface {
	Bind(Schemas, fault.Position) (*Step, error)
}

// Schemas are the columns that a Program is run on.
type Schemas struct {
	Keys, Row []types.Field
	// Initial are the columns of the initial state other than the keys, if HasInitial is set.
	Initial    []types.Field
	HasInitial bool
}

// A Step is a Program that has been found to fit its input.
type Step struct {
	Name, SparkName string
	Time            TimeMode
	// Reads and InitialReads are the columns that the operator is to be given, after the keys.
	// InitialReads index the initial state's columns followed by the keys, since a state may repeat a key.
	Reads, InitialReads []int
	Output              []types.Field
	OutputTime          string
	// Variables name the operator's tables.
	Variables []string
	// New makes one worker's operator. Clock is the time of the current micro-batch, and scratch is set for a batch query.
	New func(env arrowexec.Env, clock *int64, scratch bool) Operator
}

// An Operator runs a Step for one worker's keys. Its Push takes the input's rows.
type Operator interface {
	arrowexec.Stateful
	// Initial returns the operator that takes the initial state, in the first micro-batch.
	Initial() arrowexec.Operator
	// NextTimer returns when the first timer is due.
	NextTimer() (int64, error)
}

// bound is a Program and the means to move its values to and from columns. Workers share it.
type bound[K, R, S, O any] struct {
	Program[K, R, S, O]
	at                 fault.Position
	keys, row, initial columns
	output             *typed.Shape
	variables          []variable
}

// columns are those that a decoder reads.
type columns struct {
	reads  []int
	all    *types.Type
	decode typed.RowDecoder
}

type variable struct {
	// cell and stored are offsets in S.
	cell, stored uintptr
	ttl          int64
	shape        *typed.Shape
	decode       typed.Decoder
}

// columnsFor finds the columns that fill a Go type. A struct whose fields are not all among the given columns may also use spare ones.
func columnsFor(t reflect.Type, given []types.Field, spare ...types.Field) (c columns, err error) {
	shape, err := typed.Of(t)
	if err != nil {
		return c, err
	}
	if c.reads, c.decode, err = shape.RowDecoder(given); err != nil && shape.IsRecord() {
		given = slices.Concat(given, spare)
		c.reads, c.decode, err = shape.RowDecoder(given)
	}
	var read []types.Field
	for _, i := range c.reads {
		read = append(read, given[i])
	}
	c.all = types.Struct(read...)
	return c, err
}

// Bind checks the Go types against the columns. The position is for the errors of a run.
func (p Program[K, R, S, O]) Bind(given Schemas, at fault.Position) (*Step, error) {
	b := &bound[K, R, S, O]{Program: p, at: at}
	var errs [4]error
	b.keys, errs[0] = columnsFor(reflect.TypeFor[K](), given.Keys)
	b.row, errs[1] = columnsFor(reflect.TypeFor[R](), given.Row)
	b.output, errs[2] = typed.For[O]()
	if given.HasInitial {
		b.initial, errs[3] = columnsFor(p.Variables[0].Field.Type.Field(1).Type, given.Initial, given.Keys...)
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	step := &Step{
		Name: p.Name, SparkName: p.SparkName, Time: p.Time, OutputTime: p.OutputTime,
		Reads: b.row.reads, InitialReads: b.initial.reads, Output: b.output.Row().SQL.Fields,
	}
	if len(step.Output) == 0 {
		return nil, fault.Invalid(fault.Position{}, "", "the output type %s has no fields", reflect.TypeFor[O]()).WithHint("give it one")
	}
	for _, v := range p.Variables {
		stored := v.Field.Type.Field(1)
		shape, err := typed.Of(stored.Type)
		if err != nil {
			return nil, err
		}
		b.variables = append(b.variables, variable{
			cell:   v.Field.Offset,
			stored: v.Field.Offset + stored.Offset,
			ttl:    v.TTL.Microseconds(),
			shape:  shape,
			decode: shape.StateDecoder(),
		})
		step.Variables = append(step.Variables, v.Name)
	}
	step.New = func(env arrowexec.Env, clock *int64, scratch bool) Operator {
		return newOperator(b, given.Keys, env, clock, scratch)
	}
	return step, nil
}
