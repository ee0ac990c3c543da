package sql

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

func (p parser) createDataset(at At, streaming bool) Statement {
	p.Accept("IF", "NOT", "EXISTS") // this changes nothing, since defining a dataset never deletes its rows
	d := &CreateDataset{CreateTable: CreateTable{At: at, Table: p.tableName(), Format: Ident{at, "delta"}}, Streaming: streaming}
	if p.Accept("(") && !p.Accept(")") {
		for more := true; more; more = p.Accept(",") {
			if p.Sees("CONSTRAINT") && p.Ahead(1).IsName() && !p.Ahead(2).Is(",") && !p.Ahead(2).Is(")") {
				p.expectation(d)
			} else {
				p.datasetColumn(d)
			}
		}
		if !p.Accept(")") {
			p.Unexpected(`"," or ")"`)
		}
		p.checkDistinct(&d.CreateTable)
	}
	if p.Accept("USING") {
		if format := p.format(); !strings.EqualFold(format.Name, "delta") {
			p.unsupported(format.At, "a pipeline's table USING "+format.Name,
				"leave USING out for a Delta table, or use CREATE TABLE and INSERT INTO")
		}
	}
	for p.tableClause(&d.CreateTable) || p.properties(d) {
		continue
	}
	for _, words := range []string{"SCHEDULE", "TRIGGER ON UPDATE"} {
		p.refuse(words, "leave it out, and give the pipeline a trigger when you run it")
	}
	if p.Accept("AS") {
		d.Query = p.query()
	} else if !streaming {
		p.Unexpected("AS and the view's query")
	}
	return d
}

// datasetColumn reads a column, whose NOT NULL becomes an expectation that fails the update.
func (p parser) datasetColumn(d *CreateDataset) {
	at, name := p.at(), p.Name("a column name")
	if p.Sees("COMMENT") || p.Sees(",") || p.Sees(")") {
		p.unsupported(at, "a column without a type", "give it one, or leave all columns out to have the query's")
	}
	p.Accept(":")
	d.Columns = append(d.Columns, types.Field{Name: name, Type: types.Read(p.Cursor)})
	if p.Accept("NOT", "NULL") {
		present := &Call{At: at, Name: "isnotnull", BuiltIn: true, Args: []Expr{&Name{At: at, Parts: []string{name}}}}
		d.Expectations = append(d.Expectations, Expectation{Ident{at, name + " NOT NULL"}, present, FailUpdate})
	}
	p.comment()
	p.refuse("PRIMARY KEY", "leave it out")
	p.refuse("GENERATED", "compute the column in the query")
}

// refuseDatabricks fails, with a hint, on the Databricks keywords for datasets that are not supported.
func (p parser) refuseDatabricks() {
	p.refuse("PRIVATE", "leave it out, or write the step as a temporary view")
	p.refuse("STREAMING LIVE", "write STREAMING TABLE")
	p.refuse("LIVE TABLE", "write MATERIALIZED VIEW")
	p.refuse("LIVE VIEW", "write TEMPORARY VIEW")
}

// noChangeCapture is the hint for APPLY CHANGES and AUTO CDC.
const noChangeCapture = "append the changes to a streaming table, and pick each key's latest in a materialized view"

func (p parser) properties(d *CreateDataset) bool {
	found := p.Accept("TBLPROPERTIES")
	if found {
		d.Properties = append(d.Properties, parenthesized(p, p.option)...)
	}
	return found
}

func (p parser) expectation(d *CreateDataset) {
	p.Expect("CONSTRAINT")
	e := Expectation{Ident: Ident{p.at(), p.Name("the constraint's name")}}
	if slices.ContainsFunc(d.Expectations, func(other Expectation) bool { return strings.EqualFold(other.Name, e.Name) }) {
		p.Fail(fault.Invalid(e.Pos(), "CONSTRAINT_ALREADY_EXISTS", "the constraint %q is declared twice", e.Name).WithHint("rename one"))
	}
	p.refuse("CHECK", "write EXPECT (condition) ON VIOLATION FAIL UPDATE")
	p.Expect("EXPECT")
	p.Expect("(")
	e.Condition = p.expr()
	p.Expect(")")
	if p.Accept("ON") {
		p.Expect("VIOLATION")
		switch {
		case p.Accept("DROP", "ROW"):
			e.OnViolation = DropRow
		case p.Accept("FAIL", "UPDATE"):
			e.OnViolation = FailUpdate
		default:
			p.Unexpected("DROP ROW or FAIL UPDATE")
		}
	}
	d.Expectations = append(d.Expectations, e)
}

func (p parser) createFlow(at At) Statement {
	flow := &CreateFlow{At: at, Flow: Ident{p.at(), p.Name("the flow's name")}}
	p.comment()
	p.Expect("AS")
	p.refuse("AUTO CDC", noChangeCapture)
	with := p.with()
	if p.Ahead(1).Is("ONCE") || p.Ahead(2).Is("ONCE") && !p.Ahead(3).Is("BY") {
		p.unsupported(p.at(), "a flow that runs ONCE", "leave ONCE out and read the table with STREAM, which also takes each row once")
	}
	p.insertInto()
	flow.Table = p.tableName()
	p.refusePartition()
	if !p.Accept("BY", "NAME") {
		p.Unexpected("BY NAME, which is how a flow's columns are matched")
	}
	flow.Query = with(p.query())
	return flow
}
