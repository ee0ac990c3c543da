package sql

import (
	"strconv"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

const knownStatements = "the statements are SELECT, CREATE TABLE, CREATE TEMPORARY VIEW, INSERT INTO, " +
	"CREATE STREAMING TABLE, CREATE MATERIALIZED VIEW, CREATE FLOW, DROP, SET, DESCRIBE, EXPLAIN, OPTIMIZE and VACUUM"

var statementKeywords = strings.Fields("SELECT WITH CREATE INSERT DROP SET DESCRIBE EXPLAIN")

// otherStatements are the first words of the statements that Spark has and arrowstream does not.
var otherStatements = strings.Fields(`ADD ALTER ANALYZE BEGIN CACHE CALL CLEAR COMMENT COMMIT DECLARE EXECUTE GRANT LIST
	LOAD MSCK REFRESH REPAIR REPLACE RESET REVOKE ROLLBACK SHOW START TRUNCATE UNCACHE USE`)

func (p parser) statement() Statement {
	at := p.at()
	if declaration := p.declaration(at); declaration != nil {
		return declaration
	}
	p.refuse("APPLY CHANGES", noChangeCapture)
	switch {
	case p.seesVersionStatement():
		return p.versionStatement(at)
	case p.Accept("CREATE"):
		return p.create(at)
	case p.Accept("DROP"):
		return p.drop(at)
	case p.Accept("SET"):
		return p.set(at)
	case p.AcceptOne("DESCRIBE", "DESC") != "":
		return p.describe(at)
	case p.Accept("EXPLAIN"):
		p.AcceptOne("EXTENDED", "FORMATTED")
		return &Explain{at, p.selectOrInsert()}
	case p.Sees("SHOW") && (p.Ahead(1).Is("FUNCTIONS") || p.Ahead(2).Is("FUNCTIONS")):
		return p.showFunctions(at)
	case p.Accept("OPTIMIZE"):
		optimize := &Optimize{at, p.storedTable()}
		p.refuse("WHERE", "leave it out: only partitions with small files are rewritten")
		p.refuse("ZORDER", "leave it out")
		return optimize
	case p.Accept("VACUUM"):
		return p.vacuum(at)
	case p.seesAny(otherStatements):
		p.unsupported(at, "the "+strings.ToUpper(p.Peek().Text)+" statement", knownStatements)
	case !p.seesQuery() && !p.Sees("(") && !p.Sees("INSERT") && !p.seesChange():
		p.Unexpected("a statement")
	}
	return p.selectOrInsert()
}

func (p parser) selectOrInsert() Statement {
	at := p.at()
	with := p.with()
	if p.seesChange() {
		return p.change(at, with)
	}
	if !p.Sees("INSERT") {
		return &Select{at, with(p.query())}
	}
	return p.insert(at, with)
}

// insertInto reads the words before the table of a flow.
func (p parser) insertInto() {
	p.Expect("INSERT")
	p.refuse("OVERWRITE", "a flow only appends; for a result whose rows change, use CREATE MATERIALIZED VIEW")
	p.Expect("INTO")
	p.acceptTableKeyword()
}

func (p parser) refusePartition() {
	p.refuse("PARTITION", "select the partition's columns like any others")
}

func (p parser) ident() Ident { return Ident{p.at(), p.columnName()} }

func (p parser) tableName() Ident {
	name := Ident{p.at(), p.Name("a table name")}
	if p.Sees(".") {
		p.unsupported(name.At, "a name with a database in it", "tables last as long as the session, so one plain name is enough")
	}
	return name
}

func (p parser) create(at At) Statement {
	// Databricks writes CREATE OR REFRESH before a dataset. It means the same as CREATE.
	refresh := p.Accept("OR", "REFRESH")
	replace := !refresh && p.Accept("OR")
	if replace {
		p.Expect("REPLACE")
	}
	p.refuseDatabricks()
	switch {
	case p.Accept("MATERIALIZED"):
		p.Expect("VIEW")
		return p.createDataset(at, false)
	case p.Accept("STREAMING"):
		p.Expect("TABLE")
		if replace {
			p.unsupported(at, "CREATE OR REPLACE STREAMING TABLE", "leave OR REPLACE out, and ask for a full refresh when you run the pipeline")
		}
		return p.createDataset(at, true)
	case refresh:
		p.Unexpected("STREAMING TABLE or MATERIALIZED VIEW")
	case !replace && p.Accept("FLOW"):
		return p.createFlow(at)
	}
	p.refuse("GLOBAL", "use CREATE TEMPORARY VIEW")
	temporary := p.AcceptOne("TEMPORARY", "TEMP") != ""
	p.refuseDatabricks()
	switch {
	case p.Accept("VIEW"):
		if !temporary {
			p.unsupported(at, "a permanent view", "use CREATE TEMPORARY VIEW")
		}
		return p.createView(at, replace)
	case p.Accept("TABLE") || p.Accept("EXTERNAL", "TABLE"):
		if replace {
			p.unsupported(at, "CREATE OR REPLACE TABLE", "use DROP TABLE IF EXISTS and then CREATE TABLE; neither touches the data")
		}
		return p.createTable(at)
	case p.seesAny(strings.Fields("CATALOG DATABASE FUNCTION INDEX NAMESPACE PROCEDURE SCHEMA")):
		p.unsupported(at, "CREATE "+strings.ToUpper(p.Peek().Text), knownStatements)
	}
	p.Unexpected("TABLE or TEMPORARY VIEW")
	return nil
}

func (p parser) createView(at At, replace bool) Statement {
	view := &CreateView{At: at, View: p.tableName(), Replace: replace}
	var columns []string
	if p.Sees("(") && p.Ahead(1).Is("CONSTRAINT") && p.Ahead(3).Is("EXPECT") {
		p.unsupported(p.at(), "an expectation on a temporary view", "put it on the table that reads the view")
	}
	if p.Sees("(") {
		columns = parenthesized(p, p.columnName)
	}
	p.comment()
	p.refuse("USING", "declare files with CREATE TABLE")
	p.Expect("AS")
	view.Query = p.query()
	if columns != nil {
		view.Query = &Alias{view.View.At, view.Query, view.View.Name, columns}
	}
	return view
}

func (p parser) comment() bool {
	found := p.Accept("COMMENT")
	if found {
		p.Text("a comment in quotes")
	}
	return found
}

func (p parser) createTable(at At) Statement {
	table := &CreateTable{At: at, IfNotExists: p.Accept("IF", "NOT", "EXISTS")}
	table.Table = p.tableName()
	if p.Accept("(") {
		table.Columns = types.ReadFields(p.Cursor)
		if !p.Accept(")") {
			p.Unexpected(`"," or ")"`)
		}
		p.checkDistinct(table)
	}
	refuseQuery := func() {
		if p.Sees("AS") {
			p.unsupported(p.at(), "CREATE TABLE AS",
				"use CREATE MATERIALIZED VIEW; or declare the table with USING and OPTIONS, and fill it with INSERT INTO")
		}
	}
	refuseQuery()
	p.Expect("USING")
	table.Format = p.format()
	for p.tableClause(table) {
		continue
	}
	refuseQuery()
	p.refuse("TBLPROPERTIES", "use OPTIONS")
	return table
}

func (p parser) format() Ident {
	format := Ident{p.at(), strings.Join(p.dotted("a format such as json"), ".")}
	for p.Sees("-") && p.Ahead(1).Kind == lex.Word { // as in rate-micro-batch
		format.Name += p.Next().Text + p.Next().Text
	}
	return format
}

// tableClause reads one of the clauses that follow a table's format, if one is next.
func (p parser) tableClause(table *CreateTable) bool {
	switch at := p.at(); {
	case p.Accept("OPTIONS"):
		for _, option := range parenthesized(p, p.option) {
			p.addOption(table, option)
		}
	case p.Accept("LOCATION"):
		p.addOption(table, Option{at, "path", p.Text("a path in quotes")})
	case p.Accept("PARTITIONED"):
		p.Expect("BY")
		table.PartitionedBy = append(table.PartitionedBy, parenthesized(p, p.ident)...)
	default:
		p.refuse("CLUSTERED BY", "leave it out: files are not bucketed")
		p.refuse("CLUSTER BY", "leave it out, or use PARTITIONED BY")
		return p.comment()
	}
	return true
}

func (p parser) checkDistinct(table *CreateTable) {
	seen := map[string]bool{}
	for _, column := range table.Columns {
		name := strings.ToLower(column.Name)
		if seen[name] {
			p.Fail(fault.Invalid(table.Table.Pos(), "COLUMN_ALREADY_EXISTS", "the column %q is declared twice", column.Name).
				WithHint("rename one; names that differ only in letter case are the same"))
		}
		seen[name] = true
	}
}

func (p parser) drop(at At) Statement {
	kind := p.AcceptOne("TABLE", "VIEW")
	if kind == "" {
		p.Unexpected("TABLE or VIEW")
	}
	ifExists := p.Accept("IF", "EXISTS")
	return &DropTable{At: at, Table: p.tableName(), View: kind == "VIEW", IfExists: ifExists}
}

func (p parser) set(at At) Statement {
	if p.Accept("TIME", "ZONE") {
		set := &Set{At: at, Key: "spark.sql.session.timeZone", Value: "Local"}
		if !p.Accept("LOCAL") {
			set.Value = p.Text("a time zone in quotes, or LOCAL")
		}
		return set
	}
	key := strings.Join(p.dotted("a setting, as in SET key = value"), ".")
	for p.Sees("-") && p.Ahead(1).IsName() {
		key += p.Next().Text + strings.Join(p.dotted("a setting"), ".")
	}
	p.Expect("=")
	return &Set{at, key, p.Verbatim()}
}

// storedTable reads the target of OPTIMIZE or VACUUM: a table's name, or a Delta table's path.
func (p parser) storedTable() *Table {
	if p.Peek().Kind == lex.String {
		return &Table{At: p.at(), Name: []string{"delta", p.Next().Text}}
	}
	return &Table{At: p.at(), Name: p.dotted("a table name, or a path in quotes")}
}

func (p parser) vacuum(at At) Statement {
	vacuum := &Vacuum{At: at, Table: p.storedTable()}
	if p.Accept("RETAIN") {
		hours, err := strconv.ParseFloat(p.Peek().Text, 64)
		if err != nil || p.Peek().Kind != lex.Number {
			p.Unexpected("a number of hours")
		}
		p.Next()
		p.Expect("HOURS")
		const century = 100 * 365 * 24
		vacuum.Retain = new(time.Duration(min(hours, century) * float64(time.Hour)))
	}
	vacuum.DryRun = p.Accept("DRY", "RUN")
	return vacuum
}

func (p parser) showFunctions(at At) Statement {
	p.Expect("SHOW")
	show := &ShowFunctions{At: at, Like: "*", User: p.AcceptOne("ALL", "SYSTEM", "USER") == "USER"}
	p.Expect("FUNCTIONS")
	switch like := p.Accept("LIKE"); {
	case p.Peek().IsName():
		show.Like = p.Next().Text
	case like || p.Peek().Kind == lex.String:
		show.Like = p.Text("a pattern in quotes")
	}
	return show
}

func (p parser) describe(at At) Statement {
	if next := p.Ahead(1); p.Sees("FUNCTION") && (next.IsName() || next.Kind == lex.String || next.Kind == lex.Symbol && !next.Is(";")) {
		p.Next()
		extended := p.Accept("EXTENDED")
		if name := p.Peek(); name.Text == "" || name.Is(";") {
			p.Unexpected("a function's name")
		}
		return &DescribeFunction{at, Ident{p.at(), p.Next().Text}, extended}
	}
	if next := p.Ahead(1); p.Sees("QUERY") && (p.queryAhead(1) || next.Is("(")) {
		p.Next()
		return &Describe{at, p.query()}
	}
	if !p.Accept("TABLE") && (p.seesQuery() || p.Sees("(")) {
		return &Describe{at, p.query()}
	}
	return &Describe{at, &Table{At: p.at(), Name: p.dotted("a table name or a query")}}
}
