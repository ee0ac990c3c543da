package sql

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

var databaseWords = []string{"DATABASE", "SCHEMA", "NAMESPACE"}

// catalogStatement reads a statement about databases or stored views, or one that changes or inspects a table's definition.
// It returns nil, and consumes nothing, if another statement is next.
func (p parser) catalogStatement(at At) Statement {
	first := p.Peek()
	isAboutDatabase := slices.ContainsFunc(databaseWords, p.Ahead(1).Is) && p.Ahead(2).IsName()
	switch {
	case first.Is("CREATE") && isAboutDatabase:
		return p.createDatabase(at)
	case first.Is("DROP") && isAboutDatabase:
		return p.dropDatabase(at)
	case first.Is("ALTER") && isAboutDatabase:
		return p.alterDatabase(at)
	case (first.Is("DESCRIBE") || first.Is("DESC")) && isAboutDatabase:
		p.Next()
		p.Next()
		extended := p.Ahead(1).IsName() && p.Accept("EXTENDED")
		return &DescribeDatabase{At: at, Database: p.databaseName(), Extended: extended}
	case first.Is("DESCRIBE") || first.Is("DESC"):
		return p.describeExtended(at)
	case p.Accept("USE"):
		if p.Ahead(1).IsName() {
			p.AcceptOne("DATABASE", "SCHEMA", "NAMESPACE", "CATALOG")
		}
		return &Use{At: at, Database: p.databaseName()}
	case p.Accept("TRUNCATE"):
		p.Expect("TABLE")
		truncate := &Truncate{At: at, Table: p.storedTable()}
		p.refuse("PARTITION", "use DELETE FROM with a condition on the partition's columns")
		return truncate
	case p.Sees("ALTER"):
		return p.alter(at)
	case p.Sees("COMMENT"):
		return p.commentOn(at)
	case p.Sees("SHOW") && !p.Ahead(1).Is("FUNCTIONS") && !p.Ahead(2).Is("FUNCTIONS"):
		return p.show(at)
	}
	return nil
}

// qualifiedName reads a name of up to maxParts parts, and joins them with dots.
func (p parser) qualifiedName(what string, maxParts int) Ident {
	at := p.at()
	parts := p.dotted(what)
	if len(parts) > maxParts {
		p.Fail(fault.Invalid(at.Pos(), "REQUIRES_SINGLE_PART_NAMESPACE", "%s has at most %d parts", what, maxParts).
			WithHint("a table's full name is spark_catalog.database.table"))
	}
	return Ident{at, strings.Join(parts, ".")}
}

func (p parser) databaseName() Ident { return p.qualifiedName("a database name", 2) }

func (p parser) createDatabase(at At) Statement {
	first := p.Next()
	p.Next()
	create := &CreateDatabase{At: at, IfNotExists: p.Accept("IF", "NOT", "EXISTS")}
	create.Database = p.databaseName()
	for {
		p.refuse("LOCATION", "leave it out: a database lies in the warehouse, which spark.sql.warehouse.dir names")
		switch {
		case p.Accept("COMMENT"):
			create.Comment = p.commentText()
		case p.Accept("WITH", "DBPROPERTIES") || p.Accept("WITH", "PROPERTIES"):
			create.Properties = p.propertyList()
		default:
			create.Source = p.Excerpt(first)
			return create
		}
	}
}

func (p parser) dropDatabase(at At) Statement {
	p.Next()
	p.Next()
	drop := &DropDatabase{At: at, IfExists: p.Accept("IF", "EXISTS")}
	drop.Database = p.databaseName()
	drop.Cascade = p.AcceptOne("RESTRICT", "CASCADE") == "CASCADE"
	return drop
}

func (p parser) commentText() string { return p.Text("a comment in quotes") }

// propertyList reads properties in parentheses.
func (p parser) propertyList() map[string]string {
	properties := map[string]string{}
	for _, property := range parenthesized(p, p.option) {
		if _, repeated := properties[property.Name]; repeated {
			p.Fail(fault.Invalid(property.Pos(), "DUPLICATE_KEY", "this property is given twice").WithHint("remove one"))
		}
		properties[property.Name] = property.Value
	}
	return properties
}

// storedView reads what follows CREATE [OR REPLACE] VIEW. first is the statement's first token.
func (p parser) storedView(first lex.Token, replace bool) Statement {
	view := &CreateStoredView{At: At(first.Position), Replace: replace}
	view.IfNotExists = p.ifNotExists(replace)
	view.View = p.tableName()
	if p.Sees("(") {
		view.Columns = parenthesized(p, func() metastore.Column {
			column := metastore.Column{Field: types.Field{Name: p.columnName()}}
			if p.Accept("COMMENT") {
				column.Comment = p.commentText()
			}
			return column
		})
	}
	for p.describingClause(&view.Definition) {
		continue
	}
	p.refuse("WITH SCHEMA", "leave it out: a view keeps its columns, and casts them to the types that they had")
	p.Expect("AS")
	return p.viewQuery(first, view)
}

func (p parser) viewQuery(first lex.Token, view *CreateStoredView) Statement {
	start := p.Peek()
	view.Query = p.query()
	view.Text = p.Excerpt(start).Text
	view.Source = p.Excerpt(first)
	return view
}

func (p parser) ifNotExists(replace bool) bool {
	at := p.at()
	found := p.Accept("IF", "NOT", "EXISTS")
	if found && replace {
		p.Fail(fault.Invalid(at.Pos(), lex.SyntaxError, "IF NOT EXISTS contradicts OR REPLACE").WithHint("remove one"))
	}
	return found
}

// describingClause reads COMMENT or TBLPROPERTIES, if one is next.
func (p parser) describingClause(definition *metastore.Definition) bool {
	switch {
	case p.Accept("COMMENT"):
		definition.Comment = p.commentText()
	case definition.Properties == nil && p.Accept("TBLPROPERTIES"):
		definition.Properties = p.propertyList()
	default:
		return false
	}
	return true
}

// ParseStored reads the text of a stored view or function, which is one statement of the type S. Errors refer to it by name.
func ParseStored[S Statement](name, text string) (statement S, err error) {
	statements, err := Parse(name, text, nil)
	if err != nil {
		return statement, err
	}
	if len(statements) == 1 {
		if statement, ok := statements[0].(S); ok {
			return statement, nil
		}
	}
	return statement, fault.Invalid(fault.Position{File: name}, lex.SyntaxError, "the stored text is damaged").WithHint("define it anew")
}

func (p parser) describeExtended(at At) Statement {
	words := 1
	if p.Ahead(words).Is("TABLE") {
		words++
	}
	if next := p.Ahead(words); !next.Is("EXTENDED") && !next.Is("FORMATTED") || !p.Ahead(words+1).IsName() {
		return nil
	}
	for range words + 1 {
		p.Next()
	}
	return &DescribeTable{At: at, Table: p.storedTable(), Aspect: DescribeExtended}
}

func (p parser) show(at At) Statement {
	p.Expect("SHOW")
	show := &Show{At: at, Like: "*"}
	switch {
	case p.Accept("CREATE", "TABLE"):
		return &DescribeTable{At: at, Table: p.storedTable(), Aspect: ShowCreateTable}
	case p.Accept("COLUMNS"):
		return p.showColumns(at)
	case p.Accept("TBLPROPERTIES"):
		describe := &DescribeTable{At: at, Table: p.storedTable(), Aspect: ShowProperties}
		if p.Accept("(") {
			describe.Property = p.propertyKey()
			p.Expect(")")
		}
		return describe
	case p.Accept("CURRENT"):
		if p.AcceptOne(databaseWords...) == "" {
			p.Unexpected("NAMESPACE")
		}
		show.Listing = ShowCurrentDatabase
		return show
	case p.Accept("CATALOGS"):
		show.Listing = ShowCatalogs
	case p.AcceptOne("DATABASES", "SCHEMAS", "NAMESPACES") != "":
		show.Listing = ShowDatabases
	case p.Accept("TABLES"):
		show.Listing = ShowTables
	case p.Accept("VIEWS"):
		show.Listing = ShowViews
	default:
		p.refuse("PARTITIONS", "use SELECT DISTINCT on the partition's columns")
		p.refuse("TABLE EXTENDED", "use DESCRIBE EXTENDED")
		p.Unexpected("DATABASES, TABLES, VIEWS, COLUMNS, TBLPROPERTIES, CREATE TABLE or FUNCTIONS")
	}
	if show.Listing != ShowCatalogs && p.AcceptOne("FROM", "IN") != "" {
		show.Database = p.databaseName()
	}
	if p.Accept("LIKE") || p.Peek().Kind == lex.String {
		show.Like = p.Text("a pattern in quotes")
	}
	return show
}

func (p parser) showColumns(at At) Statement {
	if p.AcceptOne("FROM", "IN") == "" {
		p.Unexpected("FROM or IN")
	}
	table := p.storedTable()
	if len(table.Name) == 1 && p.AcceptOne("FROM", "IN") != "" {
		table.Name = []string{p.databaseName().Name, table.Name[0]}
	}
	return &DescribeTable{At: at, Table: table, Aspect: ShowColumns}
}

func (p parser) propertyKey() string {
	if p.Peek().Kind == lex.String {
		return p.Next().Text
	}
	return strings.Join(p.dotted("a property's name"), ".")
}
