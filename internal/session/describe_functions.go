package session

import (
	"regexp"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// showFunctions lists the names that match a pattern, in which * is any text and | separates alternatives.
func showFunctions(statement *sql.ShowFunctions, settings functions.Settings) sql.Query {
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(strings.ToLower(statement.Like), "?"))
	pattern, err := regexp.Compile("^(?:" + strings.NewReplacer(`\*`, ".*", `\|`, "|").Replace(quoted) + ")$")
	var names []string
	for _, d := range functions.Descriptions() {
		if !statement.User {
			names = append(names, d.Names...)
		}
	}
	for _, user := range settings.User {
		names = append(names, strings.ToLower(user.Name))
	}
	// Compiling fails only for a pattern that is too large, which then matches nothing.
	names = slices.DeleteFunc(names, func(name string) bool { return err != nil || !pattern.MatchString(name) })
	slices.Sort(names)
	return linesOf(statement.At, "function", slices.Compact(names))
}

func describeFunction(statement *sql.DescribeFunction, settings functions.Settings) (sql.Query, error) {
	d, err := functions.Describe(statement.Function.Pos(), statement.Function.Name)
	if user := settings.UserFunction(statement.Function.Name); user != nil {
		d = user.Describe()
	} else if err != nil {
		return nil, err
	}
	lines := []string{"Function: " + d.Names[0], "Usage: " + d.Usage + " - " + d.Summary}
	if statement.Extended {
		lines = append(lines, "Family: "+d.Family, "Names: "+strings.Join(d.Names, ", "))
	}
	return linesOf(statement.At, "function_desc", lines), nil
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
