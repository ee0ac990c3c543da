package sql

import (
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// This file has the statements that change or inspect the catalog. An Ident in them has the parts of a qualified name joined by dots.

// CatalogName is the name of the only catalog, with which a name of three parts starts.
const CatalogName = "spark_catalog"

// A Creation holds the parts of CREATE TABLE that go beyond declaring a connector.
type Creation struct {
	// Temporary is set by TEMPORARY and by EXTERNAL. Such a table is never managed.
	Temporary bool
	Replace   bool
	metastore.Definition
	// Query is nil unless the statement ends with AS and a query.
	Query Query
	// Source is the statement up to any query.
	Source lex.Excerpt
}

// CreateStoredView is CREATE VIEW without TEMPORARY, or ALTER VIEW ... AS if Alter is set.
type CreateStoredView struct {
	At
	View                        Ident
	Replace, IfNotExists, Alter bool
	// Definition has columns, without types, only if the statement lists them.
	metastore.Definition
	Query Query
	// Text is that of Query, and Source is the whole statement.
	Text   string
	Source lex.Excerpt
}

// CreateDatabase is CREATE DATABASE, SCHEMA or NAMESPACE.
type CreateDatabase struct {
	At
	Database    Ident
	IfNotExists bool
	metastore.Definition
	Source lex.Excerpt
}

// DropDatabase removes a database. With Cascade, it removes all that is in it too.
type DropDatabase struct {
	At
	Database          Ident
	IfExists, Cascade bool
}

// AlterDatabase changes a database's properties or comment.
type AlterDatabase struct {
	At
	Database    Ident
	Alterations []metastore.Alteration
	Source      lex.Excerpt
}

// Use chooses the database in which names without one are resolved.
type Use struct {
	At
	Database Ident
}

// AlterTable is ALTER TABLE, ALTER VIEW or COMMENT ON. Its alterations take effect together.
type AlterTable struct {
	At
	Table       *Table
	Alterations []metastore.Alteration
	Source      lex.Excerpt
}

// Truncate removes all rows of a table.
type Truncate struct {
	At
	Table *Table
}

// A Listing is what a Show statement lists.
type Listing uint8

// The listings.
const (
	ShowCatalogs Listing = iota
	ShowCurrentDatabase
	ShowDatabases
	ShowTables
	ShowViews
)

// Show lists the names in the catalog that match Like, which is "*" if the statement has no pattern.
type Show struct {
	At
	Listing Listing
	// Database has no name if the statement gives none.
	Database Ident
	Like     string
}

// An Aspect is what a DescribeTable statement tells about a table.
type Aspect uint8

// The aspects.
const (
	DescribeExtended Aspect = iota
	ShowColumns
	ShowProperties
	ShowCreateTable
)

// DescribeTable is DESCRIBE EXTENDED, or a SHOW statement about one table or view.
type DescribeTable struct {
	At
	Table  *Table
	Aspect Aspect
	// Property, if set, is the only one that SHOW TBLPROPERTIES asks for.
	Property string
}

// DescribeDatabase asks for a database's name, comment and location and, if Extended is set, its properties.
type DescribeDatabase struct {
	At
	Database Ident
	Extended bool
}

func (*CreateStoredView) isStatement() {}
func (*CreateDatabase) isStatement()   {}
func (*DropDatabase) isStatement()     {}
func (*AlterDatabase) isStatement()    {}
func (*Use) isStatement()              {}
func (*AlterTable) isStatement()       {}
func (*Truncate) isStatement()         {}
func (*Show) isStatement()             {}
func (*DescribeTable) isStatement()    {}
func (*DescribeDatabase) isStatement() {}
