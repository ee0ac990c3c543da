package sql

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// relationKeywords may follow a table, so they are read as an alias only after AS.
var relationKeywords = slices.Concat(clauseKeywords,
	strings.Fields("JOIN INNER CROSS LEFT RIGHT FULL SEMI ANTI NATURAL ON USING WATERMARK PIVOT UNPIVOT TABLESAMPLE"))

func (p parser) from() Query {
	defer p.Nest()()
	if p.Peek().Is("LATERAL") && !p.Ahead(1).Is("VIEW") && (p.Ahead(1).Is("(") || p.Ahead(2).Is("(")) {
		p.Next() // Nothing lies to the left of the first table.
	}
	q := p.relation()
	for at := p.at(); p.Accept(","); at = p.at() {
		p.Link()
		if p.Accept("LATERAL") {
			q = p.joins(&Join{At: at, Left: q, Right: p.table(), Lateral: true})
		} else {
			q = &Join{At: at, Left: q, Right: p.relation()}
		}
	}
	return q
}

func (p parser) lateralViews(q Query) Query {
	for at := p.at(); p.Accept("LATERAL"); at = p.at() {
		p.Link()
		p.Expect("VIEW")
		view := &LateralView{At: at, Input: q, Outer: p.Accept("OUTER")}
		view.Generator = p.tableCall()
		if p.Peek().IsName() && !p.Sees("AS") && !p.seesAny(relationKeywords) {
			view.Name = p.Next().Text
		}
		if p.Accept("AS") || p.Peek().IsName() && !p.seesAny(relationKeywords) {
			view.Columns = list(p, p.columnName)
		}
		q = view
	}
	return q
}

func (p parser) tableCall() *Call {
	at, name := p.at(), p.dotted("a function such as explode")
	call := &Call{At: at, Name: name[len(name)-1]}
	if len(name) > 1 {
		call.Qualifier = name[:len(name)-1]
	}
	if !p.Accept("(", ")") {
		call.Args = parenthesized(p, p.argument)
	}
	return call
}

// seesCall reports whether a name of one or more parts is next, and then a parenthesis.
func (p parser) seesCall() bool {
	i := 0
	for p.Ahead(i).IsName() && p.Ahead(i+1).Is(".") {
		i += 2
	}
	return p.Ahead(i).IsName() && p.Ahead(i+1).Is("(")
}

// relation reads a table and the joins that follow it.
func (p parser) relation() Query {
	defer p.Nest()()
	return p.joins(p.table())
}

func (p parser) joins(q Query) Query {
	for {
		q = p.pivots(q)
		join := &Join{At: p.at(), Left: q, Natural: p.Accept("NATURAL")}
		var named bool
		join.Kind, named = p.joinKind()
		if !named && !join.Natural && !p.Sees("JOIN") {
			return q
		}
		p.Link()
		p.Expect("JOIN")
		join.Lateral = p.Accept("LATERAL")
		join.Right = p.table()
		switch {
		case join.Natural:
		case p.Accept("ON"):
			join.On = p.expr()
		case p.Accept("USING"):
			join.Using = parenthesized(p, p.columnName)
		}
		q = join
	}
}

var joinKinds = map[string]JoinKind{"LEFT": LeftOuter, "RIGHT": RightOuter, "FULL": FullOuter, "SEMI": LeftSemi, "ANTI": LeftAnti}

func (p parser) joinKind() (kind JoinKind, named bool) {
	word := p.AcceptOne("INNER", "CROSS", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")
	if word == "LEFT" && (p.Sees("SEMI") || p.Sees("ANTI")) {
		word = p.AcceptOne("SEMI", "ANTI")
	}
	kind = joinKinds[word]
	if kind == LeftOuter || kind == RightOuter || kind == FullOuter {
		p.Accept("OUTER")
	}
	return kind, word != ""
}

// table reads one operand of a join, with its watermark and alias.
func (p parser) table() Query {
	q := p.bareTable()
	if p.Sees("WITH") && p.Ahead(1).Is("(") {
		p.unsupported(p.at(), "WITH options after a table", "give them in the OPTIONS of the table's declaration")
	}
	q = p.sample(q)
	at := p.at()
	if p.Accept("WATERMARK") {
		q = p.watermark(at, q)
	}
	q = p.aliased(q)
	if p.Sees("WATERMARK") {
		p.Fail(fault.Invalid(p.Peek().Position, lex.SyntaxError, "WATERMARK must come once, directly after the table").
			WithHint("write STREAM(events) WATERMARK ts DELAY OF INTERVAL 1 MINUTE AS e"))
	}
	return q
}

// bareTable reads an operand of a join, without its watermark and alias.
func (p parser) bareTable() Query {
	switch at, next := p.at(), p.Ahead(1); {
	case p.Sees("("):
		return p.parenthesizedTable()
	case p.Sees("VALUES") && next.Kind != lex.EOF && !next.Is(";") && !slices.ContainsFunc(relationKeywords, next.Is):
		return p.values()
	case p.Accept("STREAM", "("):
		table := p.stream()
		p.Expect(")")
		return table
	case p.Sees("STREAM") && next.IsName() && !next.Is("AS") && !slices.ContainsFunc(relationKeywords, next.Is):
		p.Next()
		return p.stream()
	case p.seesMisplacedKeyword():
		p.Unexpected("a table")
	case p.seesCall():
		p.refuseFileFunction()
		return &TableFunction{At: at, Call: p.tableCall()}
	}
	return &Table{At: p.at(), Name: p.readTable("a table"), AsOf: p.asOf()}
}

// stream reads the table or the call after STREAM.
func (p parser) stream() Query {
	at := p.at()
	p.refuseFileFunction()
	if p.seesCall() {
		return &TableFunction{At: at, Call: p.tableCall(), Streaming: true}
	}
	return &Table{At: at, Name: p.readTable("a table name"), Streaming: true}
}

// readTable reads the name of a table that a query reads.
func (p parser) readTable(wanted string) []string {
	if p.Sees("LIVE") && p.Ahead(1).Is(".") {
		p.unsupported(p.at(), "the schema LIVE", "write the table's name alone")
	}
	p.refuseUnquotedPath()
	return p.dotted(wanted)
}

// refuseUnquotedPath fails with a hint on a path that is not in backquotes, perhaps because a shell has removed them.
func (p parser) refuseUnquotedPath() {
	hint := "name files by their format and a path in backquotes, as in parquet.`out/views`"
	switch first, second := p.Peek(), p.Ahead(1); {
	case first.Kind == lex.String, first.IsName() && second.Is("/"):
	case first.IsName() && second.Is(".") && !p.Ahead(2).IsName():
		hint += "; in a shell, put the script in single quotes"
	default:
		return
	}
	p.Fail(fault.Invalid(p.Peek().Position, lex.SyntaxError, "this is neither a table's name nor a path").WithHint("%s", hint))
}

func (p parser) refuseFileFunction() {
	if p.Sees("CLOUD_FILES") && p.Ahead(1).Is("(") {
		p.unsupported(p.at(), p.Peek().Text, "write STREAM read_files('path', format => 'json')")
	}
}

// asOf reads a time-travel clause as an option, or returns nil if there is none.
func (p parser) asOf() *Option {
	at, skip := p.at(), 0
	if p.Sees("FOR") {
		skip = 1
	}
	if !p.Ahead(skip+1).Is("AS") || !p.Ahead(skip+2).Is("OF") {
		return nil
	}
	p.Accept("FOR")
	switch p.AcceptOne("VERSION", "SYSTEM_VERSION", "TIMESTAMP", "SYSTEM_TIME") {
	case "VERSION", "SYSTEM_VERSION":
		p.Expect("AS", "OF")
		if p.Peek().Kind == lex.Number {
			return &Option{at, "versionAsOf", p.Next().Text}
		}
		return &Option{at, "versionAsOf", p.Text("a version number")}
	case "":
		p.Unexpected("VERSION or TIMESTAMP")
	}
	p.Expect("AS", "OF")
	p.Accept("TIMESTAMP")
	return &Option{at, "timestampAsOf", p.Text("a timestamp in quotes")}
}

// parenthesizedTable reads a subquery or a join in parentheses. Either may begin with more parentheses.
func (p parser) parenthesizedTable() Query {
	if p.queryAhead(1) {
		return &Alias{At: p.at(), Input: p.subquery()}
	}
	p.Expect("(")
	q := p.queryFrom(p.relation())
	p.Expect(")")
	return q
}

func (p parser) watermark(at At, input Query) Query {
	time := p.expr()
	if p.Accept("AS") || p.Peek().IsName() && p.Ahead(1).Is("DELAY") {
		time = &As{At(time.Pos()), time, []string{p.Name("an alias")}}
	}
	p.Expect("DELAY", "OF")
	delayAt := p.at()
	if kind := p.Peek().Kind; kind == lex.String || kind == lex.Number {
		p.Fail(fault.Invalid(delayAt.Pos(), lex.SyntaxError, "expected INTERVAL before the delay").
			WithHint("write it as in DELAY OF INTERVAL 10 MINUTES"))
	}
	p.Expect("INTERVAL")
	return &Watermark{at, input, time, p.interval(delayAt)}
}

func (p parser) values() Query {
	values := &Values{At: At(p.Next().Position)}
	for more := true; more; more = p.Accept(",") {
		row := []Expr{p.expr()}
		if call, ok := row[0].(*Call); ok && strings.EqualFold(call.Name, "struct") {
			row = call.Args
		}
		values.Rows = append(values.Rows, row)
	}
	return values
}

func (p parser) aliased(q Query) Query {
	if !p.Accept("AS") {
		if !p.Peek().IsName() || p.seesAny(relationKeywords) {
			return q
		}
		p.NotePossibleTypo(relationKeywords)
	}
	alias := &Alias{At: p.at(), Input: q, Name: p.Name("an alias")}
	if p.Sees("(") {
		alias.Columns = parenthesized(p, p.columnName)
	}
	return alias
}
