package session

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// showFunctions lists the names that match a pattern. A stored function is listed by its full name, and matched by its own.
func (s *Session) showFunctions(statement *sql.ShowFunctions) (Frame, error) {
	names, err := s.catalog.storedFunctionNames()
	if err != nil {
		return Frame{}, fault.At(statement.Pos(), err)
	}
	names = slices.AppendSeq(names, maps.Keys(s.catalog.declared.functions))
	for _, d := range functions.Descriptions() {
		if !statement.User {
			names = append(names, d.Names...)
		}
	}
	for _, user := range s.settings.User {
		names = append(names, strings.ToLower(user.Name))
	}
	matches := likePattern(statement.Like)
	names = slices.DeleteFunc(names, func(name string) bool { return !matches(name[strings.LastIndexByte(name, '.')+1:]) })
	slices.Sort(names)
	return s.frame(linesOf(statement.At, "function", slices.Compact(names))), nil
}

func (s *Session) describeFunction(statement *sql.DescribeFunction) (Frame, error) {
	name := statement.Function
	d, unknown := functions.Describe(name.Pos(), name.Name)
	if user := s.settings.UserFunction(name.Name); user != nil {
		d, unknown = user.Describe(), nil
	}
	function := s.catalog.TemporaryFunction(name.Name)
	if function == nil && unknown != nil {
		var err error
		function, _, err = s.catalog.StoredFunction(context.Background(), []string{name.Name})
		if function == nil {
			return Frame{}, cmp.Or(err, unknown)
		}
	}
	if function != nil {
		return s.frame(linesOf(statement.At, "function_desc", describeSQLFunction(function, statement.Extended))), nil
	}
	lines := []string{"Function: " + d.Names[0], "Usage: " + d.Usage + " - " + d.Summary}
	if statement.Extended {
		lines = append(lines, "Family: "+d.Family, "Names: "+strings.Join(d.Names, ", "))
	}
	return s.frame(linesOf(statement.At, "function_desc", lines)), nil
}

func describeSQLFunction(function *sql.CreateFunction, extended bool) []string {
	var parameters []string
	for _, parameter := range function.Parameters {
		parameters = append(parameters, parameter.Name+" "+parameter.Type.String())
	}
	usage := "Usage: " + function.Function.Name + "(" + strings.Join(parameters, ", ") + ")"
	if function.Comment != "" {
		usage += " - " + function.Comment
	}
	lines := []string{"Function: " + function.Function.Name, usage}
	if extended && !function.Temporary {
		lines = append(lines, "Definition: "+function.Source.Text)
	}
	return lines
}

// linesOf returns a table of one column of text.
func linesOf(at sql.At, column string, lines []string) sql.Query {
	// VALUES cannot be empty, so it has one more row, which the limit drops.
	values := &sql.Values{At: at}
	for _, line := range append(lines, "") {
		values.Rows = append(values.Rows, []sql.Expr{&sql.Literal{At: at, Value: expr.String(line)}})
	}
	named := &sql.Alias{At: at, Input: values, Name: "functions", Columns: []string{column}}
	return limit(at, named, len(lines))
}
