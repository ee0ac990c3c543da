package sql

import (
	"strconv"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

const knownStatements = "docs/sql.md lists the statements"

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
	if statement := p.catalogStatement(at); statement != nil {
		return statement
	}
	switch {
	case p.seesVersionStatement():
		return p.versionStatement(at)
	case p.Sees("CREATE"):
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

// tableName reads a name of up to three parts, and joins them with dots.
func (p parser) tableName() Ident { return p.qualifiedName("a table name", 3) }

func (p parser) create(at At) Statement {
	first := p.Next()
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
	case !temporary && p.Accept("VIEW"):
		return p.storedView(first, replace)
	case p.Accept("VIEW"):
		return p.createView(at, replace)
	case p.Accept("TABLE"):
		return p.createTable(first, replace, temporary)
	case p.Accept("EXTERNAL", "TABLE"):
		return p.createTable(first, replace, true)
	case p.seesAny(strings.Fields("CATALOG INDEX PROCEDURE")):
		p.unsupported(at, "CREATE "+strings.ToUpper(p.Peek().Text), knownStatements)
	}
	p.Unexpected("TABLE, VIEW, DATABASE or FUNCTION")
	return nil
}

func (p parser) createView(at At, replace bool) Statement {
	if p.Ahead(1).Is(".") {
		p.Fail(fault.Invalid(p.Peek().Position, "TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS", "a temporary view belongs to no database").
			WithHint("write its name alone"))
	}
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
		table.PartitionedBy = append(table.PartitionedBy, parenthesized(p, func() Ident { return p.partitionColumn(table) })...)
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
	drop := &DropTable{At: at, Materialized: p.Accept("MATERIALIZED", "VIEW")}
	if !drop.Materialized {
		kind := p.AcceptOne("TABLE", "VIEW")
		if kind == "" {
			p.Unexpected("TABLE, VIEW, DATABASE or FUNCTION")
		}
		drop.View = kind == "VIEW"
	}
	drop.IfExists = p.Accept("IF", "EXISTS")
	drop.Table = p.tableName()
	p.Accept("PURGE") // There is no trash folder to skip.
	return drop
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
		if p.Ahead(1).Is(".") {
			return &DescribeFunction{at, p.tableName(), extended}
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
