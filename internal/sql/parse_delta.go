package sql

import (
	"strconv"

	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// seesVersionStatement reports whether RESTORE, DESCRIBE HISTORY or DESCRIBE DETAIL is next.
// Without a further name, HISTORY or DETAIL is itself the name of a table.
func (p parser) seesVersionStatement() bool {
	first, second, third := p.Peek(), p.Ahead(1), p.Ahead(2)
	describes := (first.Is("DESCRIBE") || first.Is("DESC")) && (second.Is("HISTORY") || second.Is("DETAIL"))
	return first.Is("RESTORE") || describes && (third.IsName() || third.Kind == lex.String)
}

func (p parser) versionStatement(at At) Statement {
	if p.Accept("RESTORE") {
		return p.restore(at)
	}
	p.Next()
	if p.Accept("DETAIL") {
		return &DescribeDetail{at, p.storedTable()}
	}
	p.Expect("HISTORY")
	history := &DescribeHistory{At: at, Table: p.storedTable(), Limit: -1}
	if p.Accept("LIMIT") {
		limit, err := strconv.ParseUint(p.Peek().Text, 10, 63)
		if err != nil || p.Peek().Kind != lex.Number {
			p.Unexpected("a number of versions")
		}
		p.Next()
		history.Limit = int64(limit)
	}
	return history
}

func (p parser) restore(at At) Statement {
	p.Accept("TABLE")
	restore := &Restore{At: at, Table: p.storedTable()}
	p.Accept("TO")
	if asOf := p.asOf(); asOf != nil {
		restore.AsOf = *asOf
	} else {
		p.Unexpected("VERSION AS OF or TIMESTAMP AS OF")
	}
	return restore
}
