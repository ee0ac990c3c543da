package plan

import (
	"strconv"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// fieldsRead records which fields of each struct column are read. A column that is read as a whole has no entry.
type fieldsRead map[*expr.Column][]bool

// A fieldTracker is a node that can tell which struct fields of its input are read. Any other node is assumed to read them all.
// A node that stores rows must not implement it, so that state always holds whole structs.
type fieldTracker interface {
	// trackFields returns what is read of the node's input, given what is read of its output.
	trackFields(above fieldsRead) (below fieldsRead)
}

// narrowCalls lets a call such as from_json skip the fields of its result that no node above it reads.
func narrowCalls(n Node, above fieldsRead) {
	var below fieldsRead
	if tracker, ok := n.(fieldTracker); ok {
		below = tracker.trackFields(above)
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

// note records the struct fields that e reads, and removes the entries of the columns that it reads as a whole.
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
