package plan

import (
	"maps"
	"slices"
	"strconv"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// fieldsRead holds, for struct columns that are only ever taken apart, which of their fields are read.
type fieldsRead map[*expr.Column][]bool

// narrowCalls spares a call such as from_json the fields of its result that nothing above it
// reads. It looks only through steps that store no rows, so state always has whole structs.
func narrowCalls(n Node, above fieldsRead) {
	var below fieldsRead
	switch n := n.(type) {
	case *Project:
		below = fieldsRead{}
		for _, c := range n.Input.Output() {
			if c.T.Kind == types.KindStruct {
				below[c] = make([]bool, len(c.T.Fields))
			}
		}
		for i, item := range n.Items {
			wanted := above[item.Column]
			if call, ok := item.Expr.(*expr.Call); ok && call.Narrow != nil && slices.Contains(wanted, false) {
				narrowed := *call
				narrowed.Kernel = call.Narrow(wanted)
				n.Items[i].Expr = &narrowed
			}
			if c, ok := item.Expr.(*expr.Column); ok && wanted != nil {
				below.add(c, func(field int) bool { return wanted[field] })
			} else {
				below.note(item.Expr)
			}
		}
	case *Filter:
		below = maps.Clone(above)
		below.note(n.Condition)
	case *Watermark:
		below = above
	}
	for _, input := range n.Inputs() {
		narrowCalls(input, below)
	}
}

func (f fieldsRead) add(c *expr.Column, reads func(field int) bool) {
	for field, already := range f[c] {
		f[c][field] = already || reads(field)
	}
}

// note adds the fields that e reads, and forgets the columns that it reads whole.
func (f fieldsRead) note(e expr.Expr) {
	if call, ok := e.(*expr.Call); ok && call.Name == "field" {
		if c, ok := call.Args[0].(*expr.Column); ok {
			f.add(c, func(field int) bool { return strconv.Itoa(field) == call.Detail })
			return
		}
	}
	if c, ok := e.(*expr.Column); ok {
		delete(f, c)
	}
	for _, child := range expr.Children(e) {
		f.note(child)
	}
}
