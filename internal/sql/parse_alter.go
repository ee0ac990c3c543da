package sql

import (
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// alter reads ALTER TABLE or ALTER VIEW.
func (p parser) alter(at At) Statement {
	first := p.Next()
	kind := p.AcceptOne("TABLE", "VIEW")
	if kind == "" {
		p.Unexpected("TABLE, VIEW or DATABASE")
	}
	alter := &AlterTable{At: at, Table: p.storedTable()}
	if kind == "VIEW" && p.Accept("AS") {
		return p.viewQuery(first, &CreateStoredView{At: at, View: alter.Table.Ident(), Replace: true, Alter: true})
	}
	p.refuse("RENAME TO", "create it anew under the other name, as with CREATE TABLE AS, and then drop it")
	p.refuse("SET LOCATION", "declare the table with that LOCATION")
	for _, words := range []string{"ADD PARTITION", "ADD IF NOT EXISTS PARTITION", "RECOVER PARTITIONS"} {
		p.refuse(words, "leave it out: partitions are found when the table is read")
	}
	p.refuse("DROP PARTITION", "use DELETE FROM with a condition on the partition's columns")
	p.refuse("REPLACE COLUMNS", "use CREATE OR REPLACE TABLE, or change the columns one by one")
	alter.Alterations = p.alterations()
	alter.Source = p.Excerpt(first)
	return alter
}

func (p parser) alterations() []metastore.Alteration {
	switch {
	case p.Accept("SET", "TBLPROPERTIES"):
		return []metastore.Alteration{metastore.SetProperties{Properties: p.propertyList()}}
	case p.Accept("UNSET", "TBLPROPERTIES"):
		return []metastore.Alteration{p.unsetProperties()}
	case p.Accept("ADD", "CONSTRAINT"):
		return []metastore.Alteration{p.checkConstraint()}
	case p.Accept("DROP", "CONSTRAINT"):
		ifExists := p.Accept("IF", "EXISTS")
		return []metastore.Alteration{metastore.DropConstraint{Name: p.Name("the constraint's name"), IfExists: ifExists}}
	case p.Accept("ADD", "COLUMNS") || p.Accept("ADD", "COLUMN"):
		return p.alterationList(p.addColumn)
	case p.Accept("DROP", "COLUMNS") || p.Accept("DROP", "COLUMN"):
		ifExists := p.Accept("IF", "EXISTS")
		return p.alterationList(func() metastore.Alteration { return metastore.DropColumn{Path: p.columnPath(), IfExists: ifExists} })
	case p.Accept("RENAME", "COLUMN"):
		path := p.columnPath()
		p.Expect("TO")
		return []metastore.Alteration{metastore.RenameColumn{Path: path, To: p.columnName()}}
	case p.AcceptOne("ALTER", "CHANGE") != "":
		p.Accept("COLUMN")
		return list(p, p.alterColumn)
	}
	p.Unexpected("ADD, ALTER, RENAME or DROP COLUMN, ADD or DROP CONSTRAINT, or SET or UNSET TBLPROPERTIES")
	return nil
}

// alterationList reads a list that may be in parentheses.
func (p parser) alterationList(item func() metastore.Alteration) []metastore.Alteration {
	if p.Sees("(") {
		return parenthesized(p, item)
	}
	return list(p, item)
}

func (p parser) columnPath() []string { return p.dotted("a column name") }

func (p parser) unsetProperties() metastore.Alteration {
	p.Accept("IF", "EXISTS")
	return metastore.UnsetProperties{Keys: parenthesized(p, p.propertyKey)}
}

// checkConstraint reads what follows the word CONSTRAINT.
func (p parser) checkConstraint() metastore.AddConstraint {
	name := p.Name("the constraint's name")
	for _, words := range []string{"PRIMARY KEY", "FOREIGN KEY", "UNIQUE"} {
		p.refuse(words, "leave it out: only CHECK constraints are enforced")
	}
	p.Expect("CHECK")
	return metastore.AddConstraint{Name: name, Condition: p.expressionText()}
}

// expressionText reads an expression in parentheses, and returns it as text.
func (p parser) expressionText() string {
	p.Expect("(")
	first := p.Peek()
	p.expr()
	text := p.Excerpt(first).Text
	p.Expect(")")
	return text
}

func (p parser) addColumn() metastore.Alteration {
	path := p.columnPath()
	last := len(path) - 1
	column := p.columnAfterName(path[last])
	return metastore.AddColumn{Parent: path[:last], Column: column, Placement: p.placement()}
}

func (p parser) placement() metastore.Placement {
	if p.Accept("AFTER") {
		return metastore.Placement{After: p.columnName()}
	}
	return metastore.Placement{First: p.Accept("FIRST")}
}

func (p parser) alterColumn() metastore.Alteration {
	alter := metastore.AlterColumn{Path: p.columnPath()}
	p.refuse("SET DEFAULT", noDefaults)
	switch {
	case p.Accept("TYPE"):
		alter.Type = types.Read(p.Cursor)
	case p.Accept("COMMENT"):
		alter.Comment = new(p.commentText())
	case p.Accept("SET", "NOT", "NULL"):
		alter.NotNull = new(true)
	case p.Accept("DROP", "NOT", "NULL"):
		alter.NotNull = new(false)
	case p.Sees("FIRST") || p.Sees("AFTER"):
		alter.Placement = p.placement()
	default:
		p.Unexpected("COMMENT, FIRST, AFTER, SET NOT NULL or DROP NOT NULL")
	}
	return alter
}

func (p parser) alterDatabase(at At) Statement {
	first := p.Next()
	p.Next()
	alter := &AlterDatabase{At: at, Database: p.databaseName()}
	switch {
	case p.Accept("SET", "DBPROPERTIES") || p.Accept("SET", "PROPERTIES"):
		alter.Alterations = []metastore.Alteration{metastore.SetProperties{Properties: p.propertyList()}}
	case p.Accept("UNSET", "DBPROPERTIES") || p.Accept("UNSET", "PROPERTIES"):
		alter.Alterations = []metastore.Alteration{p.unsetProperties()}
	default:
		p.refuse("SET LOCATION", "a database lies in the warehouse, which spark.sql.warehouse.dir names")
		p.Unexpected("SET DBPROPERTIES or UNSET DBPROPERTIES")
	}
	alter.Source = p.Excerpt(first)
	return alter
}

func (p parser) commentOn(at At) Statement {
	first := p.Next()
	p.Expect("ON")
	if p.AcceptOne(databaseWords...) != "" {
		alter := &AlterDatabase{At: at, Database: p.databaseName()}
		alter.Alterations, alter.Source = p.newComment(first)
		return alter
	}
	p.Expect("TABLE")
	alter := &AlterTable{At: at, Table: p.storedTable()}
	alter.Alterations, alter.Source = p.newComment(first)
	return alter
}

// newComment reads the end of COMMENT ON.
func (p parser) newComment(first lex.Token) ([]metastore.Alteration, lex.Excerpt) {
	p.Expect("IS")
	var set metastore.SetComment
	if !p.Accept("NULL") {
		set.Comment = p.commentText()
	}
	return []metastore.Alteration{set}, p.Excerpt(first)
}
