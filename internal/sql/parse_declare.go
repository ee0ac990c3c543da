package sql

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// declaration reads a statement about variables or SQL functions, or returns nil if another kind is next.
func (p parser) declaration(at At) Statement {
	switch {
	case p.Accept("DECLARE"):
		return p.declare(at)
	case p.seesSetVariables():
		return p.setVariables(at)
	case p.Accept("EXECUTE"):
		return p.execute(at)
	case p.Peek().Is("DESCRIBE") && p.Accept("DESCRIBE", "QUERY", "EXECUTE"):
		execute := p.execute(at)
		execute.Describe = true
		return execute
	case p.seesStatementOn("CREATE", "FUNCTION"):
		return p.createFunction(at)
	case p.seesStatementOn("DROP", "FUNCTION"):
		p.Next()
		drop := &DropFunction{At: at, Temporary: p.temporary()}
		p.Expect("FUNCTION")
		drop.IfExists = p.Accept("IF", "EXISTS")
		drop.Function = p.functionName(drop.Temporary)
		return drop
	case p.seesStatementOn("DROP", "VARIABLE"), p.seesStatementOn("DROP", "VAR"):
		p.Next()
		if !p.temporary() {
			p.Unexpected("TEMPORARY")
		}
		p.Next()
		ifExists := p.Accept("IF", "EXISTS")
		return &DropVariable{At: at, Variable: p.variableName(), IfExists: ifExists}
	}
	return nil
}

// seesStatementOn reports whether a verb and its object are next, with only OR REPLACE or TEMPORARY between them.
func (p parser) seesStatementOn(verb, object string) bool {
	if !p.Peek().Is(verb) {
		return false
	}
	i := 1
	for slices.ContainsFunc([]string{"OR", "REPLACE", "TEMPORARY", "TEMP"}, p.Ahead(i).Is) {
		i++
	}
	return p.Ahead(i).Is(object)
}

func (p parser) temporary() bool { return p.AcceptOne("TEMPORARY", "TEMP") != "" }

// VariableName returns the name of a session variable without its optional qualifier, which is session or system.session.
func VariableName(parts []string) (name string, ok bool) {
	qualifier := strings.ToLower(strings.Join(parts[:len(parts)-1], "."))
	return parts[len(parts)-1], qualifier == "" || qualifier == "session" || qualifier == "system.session"
}

func (p parser) variableName() Ident {
	at := p.at()
	name, ok := VariableName(p.dotted("a variable"))
	if !ok {
		p.Fail(fault.Invalid(at.Pos(), "UNRESOLVED_VARIABLE", "a variable belongs to no database").WithHint("write its name alone"))
	}
	return Ident{At: at, Name: name}
}

func (p parser) declare(at At) Statement {
	declare := &Declare{At: at, Replace: p.Accept("OR", "REPLACE")}
	if p.Ahead(1).IsName() {
		p.AcceptOne("VARIABLE", "VAR")
	}
	declare.Variables = list(p, p.variableName)
	if p.Peek().IsName() && !p.Sees("DEFAULT") {
		declare.Type = types.Read(p.Cursor)
	}
	if p.AcceptOne("DEFAULT", "=") != "" {
		declare.Default = p.expr()
	}
	if declare.Type == nil && declare.Default == nil {
		p.Fail(fault.Invalid(at.Pos(), "INVALID_SQL_SYNTAX.VARIABLE_TYPE_OR_DEFAULT_REQUIRED", "a variable needs a type or a default").
			WithHint("write it as in DECLARE least INT DEFAULT 5"))
	}
	return declare
}

// seesSetVariables tells SET VAR from the SET of a key that is named var.
func (p parser) seesSetVariables() bool {
	return p.Peek().Is("SET") && (p.Ahead(1).Is("VAR") || p.Ahead(1).Is("VARIABLE")) && (p.Ahead(2).IsName() || p.Ahead(2).Is("("))
}

func (p parser) setVariables(at At) Statement {
	p.Next()
	p.Next()
	set := &SetVariables{At: at}
	if p.Sees("(") {
		set.Variables = parenthesized(p, p.variableName)
		p.Expect("=")
		set.Query = p.subquery()
		return set
	}
	set.Values = list(p, func() Expr {
		set.Variables = append(set.Variables, p.variableName())
		p.Expect("=")
		if p.Accept("DEFAULT") {
			return nil
		}
		return p.expr()
	})
	return set
}

func (p parser) execute(at At) *Execute {
	p.Expect("IMMEDIATE")
	execute := &Execute{At: at, Text: p.expr()}
	if p.Accept("INTO") {
		execute.Into = list(p, p.variableName)
	}
	if !p.Accept("USING") {
		return execute
	}
	inParentheses := p.Sees("(") && !p.seesSubquery()
	execute.Using = list(p, p.item)
	// The parser has read USING (a, b) as one struct.
	if tuple, ok := execute.Using[0].(*Call); ok && inParentheses && len(execute.Using) == 1 && tuple.Name == "struct" {
		execute.Using = tuple.Args
	}
	return execute
}
