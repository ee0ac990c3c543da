package commitlog

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/state"
)

// The kinds of Operator.
const (
	KindAggregate   = "aggregate"
	KindSessions    = "sessions"
	KindDeduplicate = "deduplicate"
	KindJoin        = "join"
	KindLimit       = "limit"
	KindProcess     = "process"
)

// An Operator describes what a stateful operator's state means and how it is stored. That is enough to read the state without
// the query, and for an edited query to find the state that belongs to each of its operators.
type Operator struct {
	// Name is assigned when the checkpoint is created, and stays the same when the query is edited.
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Output is the key of the output that the operator belongs to.
	Output string `json:"output,omitempty"`
	// Variant is a join's type, such as "left outer", a deduplication's "within watermark", or a process's API.
	Variant string `json:"variant,omitempty"`
	// Mode is the output mode, for the kinds whose state depends on it. For a process, it is the clock that its timers use.
	Mode   string  `json:"mode,omitempty"`
	Window *Window `json:"window,omitempty"`
	// Session is the expression for the start and the end of each row's session.
	Session Meaning `json:"session,omitzero"`
	// Inputs are a join's left and right side, or the single input of any other operator.
	Inputs []Input `json:"inputs"`
	Tables []Table `json:"tables"`
}

// A Window has lengths in microseconds. Unless Whole is set, its state is kept by pane, which is the time from one window's
// start to the next one's.
type Window struct {
	Size   int64 `json:"size"`
	Slide  int64 `json:"slide"`
	Offset int64 `json:"offset,omitempty"`
	Whole  bool  `json:"whole,omitempty"`
}

// An Input says which rows reach an operator, and how long the operator keeps them.
type Input struct {
	// Sources are the streams that the rows come from, and Steps are the stateful operators that they last passed through.
	Sources []string `json:"sources"`
	Steps   []string `json:"steps,omitempty"`
	// Filter is a digest of the conditions that the rows passed. It is used only to distinguish similar operators.
	Filter string `json:"filter,omitempty"`
	// Time, if set, is the event time by which the watermark evicts state. A join keeps its rows for Lifetime microseconds longer.
	Time     Meaning `json:"time,omitzero"`
	Lifetime int64   `json:"lifetime,omitempty"`
	// Stored says what each field of a join's rows holds.
	Stored []Meaning `json:"stored,omitempty"`
}

// A Table is stored in blocks that hold its keys, then a bigint expiry in microseconds if it Expires, and then its values.
type Table struct {
	Name    string   `json:"name"`
	Keys    []Column `json:"keys,omitempty"`
	Expires bool     `json:"expires,omitempty"`
	Values  []Column `json:"values,omitempty"`
}

// A Column is identified by its Meaning and its Part. Its Name is only for display, and is empty for an operator's internal columns.
type Column struct {
	Name string `json:"name,omitempty"`
	// Type is written as in SQL.
	Type string `json:"type"`
	Meaning
	Part string `json:"part,omitempty"`
}

// Parts of a Column that a reader of state needs to know.
const (
	// PartPane is the key that holds a pane's start.
	PartPane = "pane"
	// PartStart and PartEnd are the bounds of a key's sessions. They and the key's accumulators are arrays with an element for
	// each session.
	PartStart = "start"
	PartEnd   = "end"
	// PartRows is a join's array of rows. Their last field says whether they have matched.
	PartRows = "rows"
)

// A Meaning is an expression over the columns of the sources, whatever names the query gives it.
type Meaning struct {
	Expr string `json:"expr,omitempty"`
	// Except holds the expression for those sources of a union for which it differs from Expr.
	Except map[string]string `json:"except,omitempty"`
	// Plain is the same meaning with each try_ function replaced by its ordinary counterpart. It is nil if there is no such function.
	Plain *Meaning `json:"plain,omitempty"`
	// Parsing is a digest of how parsing functions, such as from_csv, find the value in their input.
	Parsing string `json:"parsing,omitempty"`
	// Types is a digest of the types that the expression prints or hashes, as to_json and hash do.
	Types string `json:"types,omitempty"`
	// Needs are the input fields that make the expression NULL when any of them is NULL. They are not stored.
	Needs []string `json:"-"`
}

// BlockName is the name under which the blocks of one of the operator's tables are stored.
func (o Operator) BlockName(table int) string { return o.Name + "/" + o.Tables[table].Name }

// String describes the operator in a line, for people.
func (o Operator) String() string {
	text := o.Kind
	switch {
	case o.Kind == KindJoin:
		text = o.Variant + " " + text
	case o.Variant != "":
		text += " " + o.Variant
	}
	if len(o.Tables) > 0 {
		text += listed(" of ", o.Tables[0].Values) + listed(" by ", o.Tables[0].Keys)
	}
	if o.Window != nil {
		text += ", in " + o.Window.String()
	}
	if o.Session.Expr != "" {
		text += ", in " + o.Session.Expr
	}
	return text
}

func listed(lead string, columns []Column) string {
	var exprs []string
	for _, c := range columns {
		if c.Expr != "" && !slices.Contains(exprs, c.Expr) {
			exprs = append(exprs, c.Expr)
		}
	}
	if exprs == nil {
		return ""
	}
	return lead + "[" + strings.Join(exprs, ", ") + "]"
}

// String describes the windows, for people.
func (w *Window) String() string {
	if w == nil {
		return "no window"
	}
	length := func(micros int64) time.Duration { return time.Duration(micros) * time.Microsecond }
	text := fmt.Sprint("windows of ", length(w.Size))
	if w.Slide != w.Size {
		text += fmt.Sprint(" every ", length(w.Slide))
	}
	if w.Offset != 0 {
		text += fmt.Sprint(" offset by ", length(w.Offset))
	}
	return text
}

// Layout returns the types with which the table's blocks are read.
func (t Table) Layout() (layout state.Layout, err error) {
	layout.Expires = t.Expires
	for i, c := range slices.Concat(t.Keys, t.Values) {
		parsed, err := types.Parse(c.Type)
		if err != nil {
			return layout, fmt.Errorf("the stored type %s cannot be read: %w", c.Type, err)
		}
		if i < len(t.Keys) {
			layout.Keys = append(layout.Keys, parsed.Arrow())
		} else {
			layout.Values = append(layout.Values, parsed.Arrow())
		}
	}
	return layout, nil
}
