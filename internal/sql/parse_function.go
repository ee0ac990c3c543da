package sql

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

func (p parser) createFunction(at At) Statement {
	first := p.Peek()
	p.Expect("CREATE")
	f := &CreateFunction{At: at, Replace: p.Accept("OR", "REPLACE"), Temporary: p.temporary()}
	p.Expect("FUNCTION")
	f.IfNotExists = p.Accept("IF", "NOT", "EXISTS")
	if f.Replace && f.IfNotExists {
		p.Fail(fault.Invalid(at.Pos(), "INVALID_SQL_SYNTAX.CREATE_ROUTINE_WITH_IF_NOT_EXISTS_AND_REPLACE",
			"OR REPLACE contradicts IF NOT EXISTS").WithHint("remove one"))
	}
	f.Function = p.functionName(f.Temporary)
	if p.Sees("AS") {
		p.unsupported(p.at(), "a function that is a Java class", "write it in SQL with RETURN, or register a Go function")
	}
	if !p.Accept("(", ")") {
		f.Parameters = parenthesized(p, p.functionParameter)
	}
	p.checkParameters(f.Parameters)
	returnsTable := p.returns(f)
	for p.routineCharacteristic(f) {
		continue
	}
	p.Expect("RETURN")
	switch bodyAt := p.at(); {
	case returnsTable:
		f.Query = p.query()
	case p.Sees("SELECT") || p.Sees("WITH"):
		f.Body = &Subquery{At: bodyAt, Query: p.query()}
	default:
		f.Body = p.expr()
	}
	if !f.Temporary {
		f.Source = p.Excerpt(first)
	}
	return f
}

func (p parser) functionName(temporary bool) Ident {
	if temporary && p.Ahead(1).Is(".") {
		p.Fail(fault.Invalid(p.Peek().Position, "INVALID_SQL_SYNTAX.CREATE_TEMP_FUNC_WITH_DATABASE",
			"a temporary function belongs to no database").WithHint("write its name alone"))
	}
	return p.tableName()
}

func (p parser) functionParameter() FunctionParameter {
	parameter := FunctionParameter{Ident: Ident{At: p.at(), Name: p.Name("a parameter")}, Type: types.Read(p.Cursor)}
	for {
		switch {
		case parameter.Default == nil && p.Accept("DEFAULT"):
			parameter.Default = p.expr()
		case p.Accept("COMMENT"):
			p.Text("a comment in quotes")
		default:
			return parameter
		}
	}
}

func (p parser) checkParameters(parameters []FunctionParameter) {
	seen := map[string]bool{}
	for i, parameter := range parameters {
		name := strings.ToLower(parameter.Name)
		switch {
		case seen[name]:
			p.Fail(fault.Invalid(parameter.Pos(), "DUPLICATE_ROUTINE_PARAMETER_NAMES", "there are two parameters named %q", parameter.Name).
				WithHint("rename one"))
		case i > 0 && parameters[i-1].Default != nil && parameter.Default == nil:
			p.Fail(fault.Invalid(parameter.Pos(), "USER_DEFINED_FUNCTIONS.NOT_A_VALID_DEFAULT_PARAMETER_POSITION",
				"%q has no default, but follows a parameter that has one", parameter.Name).WithHint("put the parameters with defaults last"))
		}
		seen[name] = true
	}
}

// returns reads the RETURNS clause, if there is one, and reports whether it is RETURNS TABLE.
func (p parser) returns(f *CreateFunction) bool {
	if !p.Accept("RETURNS") {
		return false
	}
	if !p.Accept("TABLE") {
		f.Returns = types.Read(p.Cursor)
		return false
	}
	at := p.at()
	if p.Accept("(") {
		f.Columns = types.ReadFields(p.Cursor)
		p.Expect(")")
	}
	seen := map[string]bool{}
	for _, column := range f.Columns {
		if seen[strings.ToLower(column.Name)] {
			p.Fail(fault.Invalid(at.Pos(), "DUPLICATE_ROUTINE_RETURNS_COLUMNS", "there are two columns named %q", column.Name).
				WithHint("rename one"))
		}
		seen[strings.ToLower(column.Name)] = true
	}
	return true
}

// descriptiveCharacteristics only state facts about a function, which the planner finds out from its body anyway.
var descriptiveCharacteristics = [][]string{
	{"LANGUAGE", "SQL"}, {"DETERMINISTIC"}, {"NOT", "DETERMINISTIC"}, {"CONTAINS", "SQL"}, {"READS", "SQL", "DATA"},
	{"CALLED", "ON", "NULL", "INPUT"},
}

// routineCharacteristic reads one of the clauses between RETURNS and RETURN, if one is next.
func (p parser) routineCharacteristic(f *CreateFunction) bool {
	if p.Accept("COMMENT") {
		f.Comment = p.Text("a comment in quotes")
		return true
	}
	if slices.ContainsFunc(descriptiveCharacteristics, func(words []string) bool { return p.Accept(words...) }) {
		return true
	}
	if p.Sees("LANGUAGE") {
		p.unsupported(p.at(), "a function in another language than SQL", "write it in SQL, or register a Go function")
	}
	return false
}
