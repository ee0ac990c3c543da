package plan

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// ownName returns the name of an alias, a column or a field. Other expressions have no name of their own.
func ownName(e sql.Expr) (string, bool) {
	switch e := e.(type) {
	case *sql.As:
		return strings.Join(e.Names, ", "), true
	case *sql.Name:
		return e.Parts[len(e.Parts)-1], true
	case *sql.Field:
		return e.Name, true
	}
	return "", false
}

// defaultName returns the column name that Spark generates for an expression without
// an alias. The expression must have been bound already.
func (b *binder) defaultName(e sql.Expr) string {
	switch e := e.(type) {
	case *sql.Cast:
		if name, ok := e.Expr.(*sql.Name); ok {
			if m, _ := b.find(name); m != nil && len(m.fields) == 0 {
				return m.name
			}
		}
	case *sql.Call:
		if isWindowCall(e) {
			return strings.ToLower(e.Name)
		}
	case *sql.Name:
		if m, _ := b.find(e); m == nil && len(e.Parts) == 1 {
			return b.sqlText(e) // a function without parentheses
		}
	}
	if name, ok := variantPathName(e); ok {
		return name
	}
	if name, ok := ownName(e); ok {
		return name
	}
	return b.sqlText(e)
}

// sqlText formats an expression as Spark does in a generated column name.
func (b *binder) sqlText(e sql.Expr) string {
	switch e := e.(type) {
	case *sql.Lambda:
		return b.lambdaText(e)
	case *sql.Name:
		if b.variable(e) != nil {
			return strings.Join(append([]string{variableText}, e.Parts[1:]...), ".")
		}
		if m, _ := b.find(e); m != nil {
			return strings.Join(append([]string{m.name}, m.fields...), ".")
		}
		if name := strings.Join(e.Parts, "."); indexFold(bareFunctions, name) < 0 {
			return name
		}
		return strings.ToLower(e.Parts[0]) + "()"
	case *sql.Star:
		outputs, _ := b.expand(e)
		return strings.Join(collect(outputs, func(out output) string { return out.name }), ", ")
	case *sql.As:
		return b.sqlText(e.Expr) + " AS " + strings.Join(e.Names, ", ")
	case *sql.Field:
		return b.sqlText(e.Expr) + "." + e.Name
	case *sql.Index:
		return b.sqlText(e.Expr) + "[" + b.sqlText(e.Key) + "]"
	case *sql.Cast:
		cast := fmt.Sprintf("CAST(%s AS %s)", b.sqlText(e.Expr), strings.ToUpper(e.Type.String()))
		if e.Try {
			return "TRY_" + cast
		}
		return cast
	case *sql.Case:
		return b.caseText(e)
	case *sql.Over:
		return b.overText(e)
	case *sql.Subquery:
		return either(e.Exists, "exists()", "scalarsubquery()")
	case *sql.Call:
		return b.writtenCallText(e)
	}
	if literal, err := b.bind(e); err == nil {
		return literalText(literal.(*expr.Literal), b.settings.TimeZone)
	}
	return ""
}

func (b *binder) caseText(e *sql.Case) string {
	whens := collect(e.When, b.sqlText)
	if e.Operand != nil {
		// The operand is repeated in each branch, so without this truncation the name of a nested CASE would grow exponentially.
		operand := fmt.Sprintf("%.1000s", b.sqlText(e.Operand))
		whens = collect(whens, func(when string) string { return callText("=", []string{operand, when}) })
	}
	var text strings.Builder
	text.WriteString("CASE")
	for i, when := range whens {
		fmt.Fprintf(&text, " WHEN %s THEN %s", when, b.sqlText(e.Then[i]))
	}
	if e.Else != nil {
		text.WriteString(" ELSE " + b.sqlText(e.Else))
	}
	return text.String() + " END"
}

func (b *binder) writtenCallText(call *sql.Call) string {
	name, args := strings.ToLower(call.Name), collect(call.Args, b.sqlText)
	switch {
	case name != b.functionName(call): // a user-defined function needs no special case
	case functions.HasPrivateArguments(name):
		args = args[:min(1, len(args))]
	case name == "count" && len(args) == 1 && is[*sql.Star](call.Args[0]) && !call.Distinct:
		args[0] = "1"
	case (name == "aggregate" || name == "reduce") && len(args) == 3:
		args = append(args, "lambdafunction("+variableText+", "+variableText+")")
	case inList(call) != nil:
		args[1] = "listquery()"
	case name == "||":
		name = "concat"
	case name == "!=":
		return "(NOT " + callText("=", args) + ")"
	case name == "like" && len(args) == 2:
		return args[0] + " LIKE " + args[1]
	case name == "rlike":
		name = "RLIKE"
	case name == "if":
		return "(" + callText("IF", args) + ")"
	case name == "extract" && len(args) == 2:
		return "extract(" + args[0] + " FROM " + args[1] + ")"
	}
	if call.Distinct && len(args) > 0 {
		args[0] = "DISTINCT " + args[0]
	}
	text := callText(name, args)
	if call.Within != nil {
		text += " WITHIN GROUP (ORDER BY " + strings.Join(collect(call.Within, b.sortKeyText), ", ") + ")"
	}
	if call.Filter != nil {
		text += " FILTER (WHERE " + b.sqlText(call.Filter) + ")"
	}
	return text
}

func (b *binder) sortKeyText(key sql.SortKey) string {
	if key.Descending {
		return b.sqlText(key.Expr) + " DESC"
	}
	return b.sqlText(key.Expr)
}

var (
	infixes      = strings.Fields("+ - * / % div & | ^ << >> >>> || = <=> != < <= > >=")
	unaryFormats = map[string]string{
		"not": "(NOT %s)", "negative": "(- %s)", "positive": "(+ %s)", "~": "~%s",
		"isnull": "(%s IS NULL)", "isnotnull": "(%s IS NOT NULL)",
	}
)

// callText formats a call of a function or operator whose arguments are already formatted.
func callText(name string, args []string) string {
	switch {
	case len(args) == 1 && unaryFormats[name] != "":
		return fmt.Sprintf(unaryFormats[name], args[0])
	case len(args) == 2 && (name == "and" || name == "or"):
		return "(" + args[0] + " " + strings.ToUpper(name) + " " + args[1] + ")"
	case len(args) == 2 && slices.Contains(infixes, name):
		return "(" + args[0] + " " + name + " " + args[1] + ")"
	case len(args) > 1 && name == "in":
		return "(" + args[0] + " IN (" + strings.Join(args[1:], ", ") + "))"
	}
	return name + "(" + strings.Join(args, ", ") + ")"
}

// literalText formats a constant as SQL would, except that a string has no quotes.
func literalText(l *expr.Literal, zone *time.Location) string {
	switch {
	case l.IsNull():
		return "NULL"
	case l.T.Kind == types.KindBinary:
		return "X'" + strings.ToUpper(hex.EncodeToString([]byte(l.Text()))) + "'"
	}
	cast, err := functions.Binder{Settings: functions.Settings{TimeZone: zone}}.Cast(l, types.String)
	if err != nil {
		return l.T.String()
	}
	text, err := expr.Evaluate(cast)
	if err != nil {
		return l.T.String()
	}
	if l.T.IsTimestamp() || l.T.Kind == types.KindDate || l.T.Kind == types.KindCalendar {
		return strings.ToUpper(l.T.String()) + " '" + text.Text() + "'"
	}
	return text.Text()
}
