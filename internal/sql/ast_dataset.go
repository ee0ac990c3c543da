package sql

// CreateDataset is CREATE STREAMING TABLE if Streaming is set, and otherwise CREATE MATERIALIZED VIEW.
type CreateDataset struct {
	// CreateTable has the format delta, and a path only if the statement gives one.
	CreateTable
	Streaming    bool
	Expectations []Expectation
	Properties   []Option
	// Query is nil for a streaming table that is written only by flows.
	Query Query
}

// CreateFlow adds a query to those that write to a streaming table.
type CreateFlow struct {
	At
	Flow, Table Ident
	Query       Query
}

func (*CreateDataset) isStatement() {}
func (*CreateFlow) isStatement()    {}

// An Expectation is CONSTRAINT name EXPECT (condition). A row violates it unless the condition is true.
type Expectation struct {
	Ident
	Condition   Expr
	OnViolation ViolationAction
}

// A ViolationAction is the action taken on a row that violates an expectation.
type ViolationAction uint8

// The actions. KeepRow and DropRow also count the violations.
const (
	KeepRow ViolationAction = iota
	DropRow
	FailUpdate
)
