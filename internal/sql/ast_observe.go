package sql

// An Observe computes metrics over the rows that pass through it. Only the DataFrame API has
// it. It is identified by its pointer, however often a query uses it.
type Observe struct {
	At
	Input   Query
	Name    string
	Metrics []Expr
}

func (*Observe) isQuery() {}
