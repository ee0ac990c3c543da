package sql

import (
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// This file has the statements about variables and SQL functions, and the expressions that pass values to them.

// CreateFunction defines a function in SQL. A scalar function has a Body, and a table function has a Query.
type CreateFunction struct {
	At
	Function                        Ident
	Temporary, Replace, IfNotExists bool
	Parameters                      []FunctionParameter
	// Returns is the type of a scalar function, and Columns are those of a table function. Without them, the body decides.
	Returns *types.Type
	Columns []types.Field
	Comment string
	Body    Expr
	Query   Query
	// Source is the whole statement, unless the function is temporary.
	Source lex.Excerpt
}

// A FunctionParameter is a parameter of a SQL function. Default is nil if every call must give it.
type FunctionParameter struct {
	Ident
	Type    *types.Type
	Default Expr
}

// DropFunction is DROP FUNCTION.
type DropFunction struct {
	At
	Function            Ident
	Temporary, IfExists bool
}

// Declare creates session variables. At least one of Type and Default is set.
type Declare struct {
	At
	Variables []Ident
	Replace   bool
	Type      *types.Type
	Default   Expr
}

// SetVariables is SET VAR. It has either one of Values for each variable, where nil means DEFAULT, or a Query for all of them.
type SetVariables struct {
	At
	Variables []Ident
	Values    []Expr
	Query     Query
}

// DropVariable is DROP TEMPORARY VARIABLE.
type DropVariable struct {
	At
	Variable Ident
	IfExists bool
}

// Execute is EXECUTE IMMEDIATE. Using holds the values of the parameter markers in Text.
type Execute struct {
	At
	Text  Expr
	Into  []Ident
	Using []Expr
	// Describe is set after DESCRIBE QUERY.
	Describe bool
}

// A Parameter is a marker such as :limit. NumberMarkers names each ? by its position.
type Parameter struct {
	At
	Name string
}

// A NamedArgument is name => value, among the arguments of a call.
type NamedArgument struct {
	At
	Name  string
	Value Expr
}

func (*CreateFunction) isStatement() {}
func (*DropFunction) isStatement()   {}
func (*Declare) isStatement()        {}
func (*SetVariables) isStatement()   {}
func (*DropVariable) isStatement()   {}
func (*Execute) isStatement()        {}
func (*Parameter) isExpr()           {}
func (*NamedArgument) isExpr()       {}
