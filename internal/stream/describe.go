package stream

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/sinks"
)

// This file describes each kind of stateful step for the checkpoint. The
// columns must be listed in the order in which the step's tables save them.

// accumulatorParts names the columns of an aggregate's state. Those of other aggregates are numbered.
var accumulatorParts = map[string][]string{
	"avg": {"sum", "count"}, "try_avg": {"sum", "count"},
	"min_by": {"", "order"}, "max_by": {"", "order"},
	"first": {"", "marker"}, "last": {"", "marker"},
	"var_samp": {"n", "mean", "m2"}, "var_pop": {"n", "mean", "m2"},
	"stddev_samp": {"n", "mean", "m2"}, "stddev_pop": {"n", "mean", "m2"},
}

// addTable describes the next of op's tables, whose columns get their types from it.
func (op *operator) addTable(name string, keys, values []commitlog.Column) {
	layout := op.parts[0].Tables()[len(op.Tables)].Layout()
	typed := func(columns []commitlog.Column, dts []arrow.DataType) []commitlog.Column {
		if len(columns) != len(dts) {
			panic("stream: the description of " + op.Name + " does not match its table")
		}
		columns = slices.Clone(columns)
		for i, c := range columns {
			columns[i].Type = sqlType(dts[i]).DDL()
			if c.Name != "" {
				columns[i].Name = freeName(c.Name, func(name string) bool {
					return slices.ContainsFunc(columns[:i], func(c commitlog.Column) bool { return strings.EqualFold(c.Name, name) })
				})
			}
		}
		return columns
	}
	op.Tables = append(op.Tables, commitlog.Table{
		Name: name, Keys: typed(keys, layout.Keys), Expires: layout.Expires, Values: typed(values, layout.Values),
	})
}

func sqlType(dt arrow.DataType) *types.Type {
	t, err := types.FromField(arrow.Field{Type: dt})
	if err != nil {
		panic(err)
	}
	return t
}

// freeName is like unique, but gives a name that SQL need not quote.
func freeName(name string, taken func(string) bool) string {
	numbered := name
	for n := 2; taken(numbered); n++ {
		numbered = name + "_" + strconv.Itoa(n)
	}
	return numbered
}

// plainName joins the words of a text, as in avg_price.
func plainName(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "_")
}

// keyColumn describes a key that is an output column of n.
func keyColumn(n plan.Node, c *expr.Column) commitlog.Column {
	return commitlog.Column{Name: cmp.Or(c.Name, "key"), Meaning: meaningOf(n, c)}
}

// measureColumns describes the state of n's aggregates, and notes its empty value in op.
func (op *operator) measureColumns(n *plan.Aggregate, built []arrowexec.Measure, prefix string) (columns []commitlog.Column) {
	for i, m := range n.Measures {
		accumulator, is := dense.NewMeasures(built[i:i+1]), meaningOf(n, m.Column)
		accumulator.Grow(1)
		state, parts := accumulator.State(column.Heap(), []int32{0}), accumulatorParts[m.Aggregate.Name]
		for at := range state {
			part := ""
			if len(parts) == len(state) && !m.Aggregate.Distinct {
				part = parts[at]
			} else if len(state) > 1 {
				part = strconv.Itoa(at + 1)
			}
			part = plainName(prefix + " " + part)
			columns = append(columns, commitlog.Column{Name: plainName(is.Expr + " " + part), Meaning: is, Part: part})
		}
		op.empty = append(op.empty, state...)
	}
	return columns
}

// describeAggregate takes the keys as they are stored. Panes means that the last is the start of one.
func (op *operator) describeAggregate(n *plan.Aggregate, keys []plan.Named, measures []arrowexec.Measure, panes, evicts bool) {
	if w := n.Window; w != nil {
		op.Window = &commitlog.Window{Size: w.Size, Slide: w.Slide, Offset: w.Offset, Whole: !panes}
	}
	var described []commitlog.Column
	for _, key := range keys {
		switch {
		case slices.Contains(n.Output(), key.Column):
			described = append(described, keyColumn(n, key.Column))
		case panes:
			start := meaning(n, func(s signer) string { return call("window", s.expr(n.Input, n.Window.Time)) })
			described = append(described, commitlog.Column{Name: "window", Meaning: start, Part: commitlog.PartPane})
		default: // the end of a window among the keys
			described = append(described, commitlog.Column{Part: commitlog.PartEnd})
		}
	}
	if evicts {
		op.Inputs[0].Time = described[len(described)-1].Meaning
		if op.Inputs[0].Time.Expr == "" {
			at := slices.IndexFunc(keys, func(key plan.Named) bool { return key.Column.EventTime != nil })
			op.Inputs[0].Time = described[at].Meaning
		}
	}
	values := op.measureColumns(n, measures, "")
	if panes && n.Window.Size%n.Window.Slide != 0 {
		values = append(append(values, op.measureColumns(n, measures, "head")...), commitlog.Column{Part: "hasHead"})
	}
	op.addTable("groups", described, values)
}

func (op *operator) describeSessions(n *plan.Aggregate, measures []arrowexec.Measure) {
	op.Session = meaningOf(n, n.Session.Column)
	if n.Session.Column.EventTime != nil && op.Mode != string(sinks.Complete) {
		op.Inputs[0].Time = meaningOf(n.Input, n.Session.Time)
	}
	var keys []commitlog.Column
	for _, key := range n.Keys {
		keys = append(keys, keyColumn(n, key.Column))
	}
	values := []commitlog.Column{{Part: "settled"}, {Part: commitlog.PartStart}, {Part: commitlog.PartEnd}}
	op.empty = make([]arrow.Array, len(values))
	op.addTable("sessions", keys, append(values, op.measureColumns(n, measures, "")...))
}

func (op *operator) describeDeduplicate(n *plan.Deduplicate) {
	var keys []commitlog.Column
	for _, key := range n.Keys {
		keys = append(keys, keyColumn(n, key))
	}
	op.addTable("seen", keys, nil)
}

func (op *operator) describeJoin(n *plan.Join, left, right *joinInput) {
	op.Variant = strings.ToLower(n.Kind.String())
	var keys []commitlog.Column
	for _, key := range n.Keys {
		name, equals := "key", " = "
		if c, ok := key.Left.(*expr.Column); ok {
			name = cmp.Or(c.Name, name)
		}
		if key.NullSafe {
			equals = " <=> "
		}
		keys = append(keys, commitlog.Column{Name: name, Meaning: meaning(n, func(s signer) string {
			return s.expr(n.Left, key.Left) + equals + s.expr(n.Right, key.Right)
		})})
	}
	rows := commitlog.Column{Part: commitlog.PartRows}
	for i, side := range []*joinInput{left, right} {
		node, input := n.Inputs()[i], &op.Inputs[i]
		if side.bound.Time != nil {
			input.Time, input.Lifetime = meaningOf(node, side.bound.Time), side.bound.Lifetime
		}
		for _, key := range side.keys {
			op.sideKeys[i] = append(op.sideKeys[i], meaningOf(node, key))
		}
		for _, item := range side.stored {
			input.Stored = append(input.Stored, meaningOf(node, item.Expr))
		}
		op.addTable(sideNames[i], keys, []commitlog.Column{rows, {Part: "overflowStart"}, {Part: "overflowEnd"}, {Part: "overflowExpiry"}})
		op.addTable(sideNames[i]+"Pages", append(slices.Clip(keys), commitlog.Column{Part: "page"}), []commitlog.Column{rows})
	}
}

var sideNames = []string{"left", "right"}
