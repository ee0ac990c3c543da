package sql

import (
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// insert reads an INSERT. with applies the WITH clause before it to its query.
func (p parser) insert(at At, with func(Query) Query) Statement {
	p.Expect("INSERT")
	insert := &Insert{At: at}
	switch p.AcceptOne("INTO", "OVERWRITE") {
	case "":
		p.Unexpected("INTO or OVERWRITE")
	case "OVERWRITE":
		insert.Overwrite = true
		if p.Sees("LOCAL", "DIRECTORY") || p.Sees("DIRECTORY") && (p.Ahead(1).Kind == lex.String || p.Ahead(1).Is("USING")) {
			p.unsupported(at, "INSERT OVERWRITE DIRECTORY", "overwrite a Delta table, as in INSERT OVERWRITE delta.`path`")
		}
	}
	p.acceptTableKeyword()
	p.insertTable(insert)
	var named []Ident
	if p.Sees("PARTITION", "(") {
		p.Next()
		insert.Partition = []PartitionValue{}
		for _, column := range parenthesized(p, p.partitionValue) {
			if column.Value != nil {
				insert.Partition = append(insert.Partition, column)
				named = append(named, column.Ident)
			}
		}
		p.refuse("IF NOT EXISTS", "leave it out")
	}
	insert.ByName = p.Accept("BY", "NAME")
	isName := p.Ahead(1).IsName() && (p.Ahead(2).Is(",") || p.Ahead(2).Is(")"))
	if !insert.ByName && p.Sees("(") && isName {
		insert.Columns = parenthesized(p, p.ident)
	}
	p.checkNamedOnce(append(named, insert.Columns...))
	if !insert.Overwrite && insert.Partition == nil && p.Accept("REPLACE") {
		p.Expect("WHERE")
		first := p.Peek()
		p.expr()
		insert.Overwrite, insert.ReplaceWhere = true, p.Excerpt(first).Text
	}
	insert.Query = with(p.query())
	return insert
}

// acceptTableKeyword skips the word TABLE, unless it is the name of the table.
func (p parser) acceptTableKeyword() {
	if p.Sees("TABLE") && p.Ahead(1).IsName() && !startsQuery(p.Ahead(1)) {
		p.Next()
	}
}

// insertTable reads the table of an INSERT: a name, or format.`path`.
func (p parser) insertTable(insert *Insert) {
	if !p.Ahead(1).Is(".") || p.Ahead(2).Kind != lex.Quoted {
		insert.Table = p.tableName()
		return
	}
	place := p.at()
	format := p.Name("a format such as delta")
	p.Next()
	insert.Table.At, insert.Direct = place, DirectTable(place, format, p.Next().Text)
}

// partitionValue reads an entry of a PARTITION clause. Its Value is nil if the query supplies the column.
func (p parser) partitionValue() PartitionValue {
	column := PartitionValue{Ident: p.ident()}
	if p.Accept("=") {
		first := p.Peek()
		column.Value = p.expr()
		column.Text = p.Excerpt(first).Text
		switch column.Value.(type) {
		case *Literal, *Number, *Typed:
		default:
			p.Fail(fault.Invalid(first.Position, lex.SyntaxError, "a partition's value must be a literal").
				WithHint("select the column in the query instead"))
		}
	}
	return column
}

func (p parser) checkNamedOnce(columns []Ident) {
	seen := make(map[string]bool, len(columns))
	for _, column := range columns {
		name := strings.ToLower(column.Name)
		if seen[name] {
			p.Fail(fault.Invalid(column.Pos(), "COLUMN_ALREADY_EXISTS", "the column %q is named twice", column.Name).WithHint("name it once"))
		}
		seen[name] = true
	}
}
