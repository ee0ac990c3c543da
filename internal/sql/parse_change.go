package sql

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// seesChange reports whether a MERGE, an UPDATE or a DELETE is next.
func (p parser) seesChange() bool { return p.Sees("MERGE") || p.Sees("UPDATE") || p.Sees("DELETE") }

// change reads a MERGE, an UPDATE or a DELETE, which follows a WITH clause if with adds one.
func (p parser) change(at At, with func(Query) Query) Statement {
	c := &Change{At: at, Verb: p.AcceptOne("MERGE", "UPDATE", "DELETE"), With: with}
	switch c.Verb {
	case "MERGE":
		p.merge(c)
		return c
	case "UPDATE":
		p.changedTable(c)
		p.Expect("SET")
		c.Matched = []Action{{At: at, Kind: UpdateRow, Assignments: list(p, p.assignment)}}
	default:
		p.Expect("FROM")
		p.changedTable(c)
		c.Matched = []Action{{At: at, Kind: DeleteRow}}
	}
	if p.Accept("WHERE") {
		c.Condition = p.expr()
	}
	return c
}

// changeKeywords may follow a table in a MERGE, an UPDATE or a DELETE, so they are read as an alias only after AS.
var changeKeywords = slices.Concat(statementKeywords, strings.Fields("SET WHERE USING ON WHEN MERGE UPDATE DELETE"))

func (p parser) changedTable(c *Change) {
	c.Table = &Table{At: p.at(), Name: p.readTable("a table name")}
	c.Alias = p.changeAlias(c.Table.Name[len(c.Table.Name)-1])
}

// changeAlias reads a table's alias, or returns implied if it has none.
func (p parser) changeAlias(implied string) string {
	if !p.Accept("AS") {
		if !p.Peek().IsName() || p.seesAny(changeKeywords) {
			return implied
		}
		p.NotePossibleTypo(changeKeywords)
	}
	alias := p.Name("an alias")
	if p.Sees("(") {
		p.Fail(fault.Invalid(p.Peek().Position, "COLUMN_ALIASES_NOT_ALLOWED", "an alias cannot rename columns here").
			WithHint("rename the columns of a source inside a subquery"))
	}
	return alias
}

func (p parser) merge(c *Change) {
	c.Evolves = p.Accept("WITH", "SCHEMA", "EVOLUTION")
	p.Expect("INTO")
	p.changedTable(c)
	p.Expect("USING")
	c.Source = p.bareTable()
	c.SourceAlias = "__auto_generated_subquery_name" // as in Spark
	if table, ok := c.Source.(*Table); ok && len(table.Name) > 0 {
		c.SourceAlias = table.Name[len(table.Name)-1]
	}
	c.SourceAlias = p.changeAlias(c.SourceAlias)
	p.Expect("ON")
	c.Condition = p.expr()
	if !p.Sees("WHEN") {
		p.Fail(fault.Invalid(p.Peek().Position, "MERGE_WITHOUT_WHEN", "MERGE needs at least one WHEN clause").
			WithHint("add one, such as WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"))
	}
	for at := p.at(); p.Accept("WHEN"); at = p.at() {
		switch {
		case p.Accept("MATCHED"):
			c.Matched = p.whenClause(at, c.Matched, "MATCHED")
		case p.Accept("NOT", "MATCHED", "BY", "SOURCE"):
			c.NotMatchedBySource = p.whenClause(at, c.NotMatchedBySource, "NOT_MATCHED_BY_SOURCE")
		default:
			p.Expect("NOT", "MATCHED")
			p.Accept("BY", "TARGET")
			c.NotMatched = p.whenClause(at, c.NotMatched, "NOT_MATCHED_BY_TARGET")
		}
	}
}

// whenClause reads the condition and action of a WHEN clause, and adds them to the earlier clauses of that kind.
// The kind is spelled as in Spark's error conditions.
func (p parser) whenClause(at At, earlier []Action, kind string) []Action {
	if len(earlier) > 0 && earlier[len(earlier)-1].Condition == nil {
		p.Fail(fault.Invalid(at.Pos(), "NON_LAST_"+kind+"_CLAUSE_OMIT_CONDITION", "an earlier WHEN clause takes all the rows of this one").
			WithHint("give the earlier clause a condition with AND, or put it last"))
	}
	action := Action{At: at}
	if p.Accept("AND") {
		action.Condition = p.expr()
	}
	p.Expect("THEN")
	switch {
	case kind == "NOT_MATCHED_BY_TARGET":
		p.Expect("INSERT")
		action.Kind = InsertRow
		action.Star = p.Accept("*")
		if !action.Star {
			action.Assignments = p.insertedValues()
		}
	case p.Accept("DELETE"):
		action.Kind = DeleteRow
	case p.Accept("UPDATE"):
		p.Expect("SET")
		action.Kind = UpdateRow
		action.Star = kind == "MATCHED" && p.Accept("*")
		if !action.Star {
			action.Assignments = list(p, p.assignment)
		}
	default:
		p.Unexpected("UPDATE or DELETE")
	}
	return append(earlier, action)
}

func (p parser) assignedColumn() *Name { return &Name{p.at(), p.dotted("a column name")} }

func (p parser) assignment() Assignment {
	column := p.assignedColumn()
	p.Expect("=")
	return Assignment{column, p.expr()}
}

// insertedValues reads (columns) VALUES (values).
func (p parser) insertedValues() []Assignment {
	columns := parenthesized(p, p.assignedColumn)
	at := p.at()
	p.Expect("VALUES")
	values := parenthesized(p, p.expr)
	if len(values) != len(columns) {
		p.Fail(fault.Invalid(at.Pos(), "MERGE_INSERT_VALUE_COUNT_MISMATCH",
			"the numbers of columns and values differ: %d and %d", len(columns), len(values)).WithHint("give one value for each column"))
		return nil
	}
	assignments := make([]Assignment, len(columns))
	for i, column := range columns {
		assignments[i] = Assignment{column, values[i]}
	}
	return assignments
}
