package sql

// Sealed hides the columns that the select list of its input has left out, but keeps its table names. Each |> starts with one.
type Sealed struct {
	At
	Input Query
}

// A PipeOperator is a keyword after |>.
type PipeOperator string

// The operators of the pipe syntax that no ordinary clause can stand for.
const (
	PipeSelect    PipeOperator = "SELECT"
	PipeExtend    PipeOperator = "EXTEND"
	PipeSet       PipeOperator = "SET"  // Its one item is an As.
	PipeDrop      PipeOperator = "DROP" // Its items are Names.
	PipeAggregate PipeOperator = "AGGREGATE"
)

// A Pipe is Input |> Operator Items. Only AGGREGATE has Keys, which may have aliases.
type Pipe struct {
	At
	Input       Query
	Operator    PipeOperator
	Items, Keys []Expr
}

func (*Sealed) isQuery() {}
func (*Pipe) isQuery()   {}
