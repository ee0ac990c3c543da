package plan

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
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

// defaultName returns the column name for an expression without an alias, which must have been bound already.
// It spells the expression as it is written, unless namesAsSpark is set. That spelling is stored, so it must not change.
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
	case *sql.Field:
		if b.namesAsSpark && !isColumnPath(e) {
			return b.sqlText(e)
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

// isColumnPath reports whether e is a column, or a field at any depth of one.
func isColumnPath(e sql.Expr) bool {
	if field, ok := e.(*sql.Field); ok {
		return isColumnPath(field.Expr)
	}
	return is[*sql.Name](e)
}

// isLateralAlias reports whether a name that has been found refers to an earlier item of the select list.
func (b *binder) isLateralAlias(name *sql.Name) bool {
	inInput, _ := b.input.find(name.Parts, name.Pos())
	inWindows, _ := b.windows.scope().find(name.Parts, name.Pos())
	return b.clause == "SELECT" && inInput == nil && inWindows == nil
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
			column := either(b.namesAsSpark && b.isLateralAlias(e), "lateralAliasReference("+m.name+")", m.name)
			return strings.Join(append([]string{column}, m.fields...), ".")
		}
		if name := strings.Join(e.Parts, "."); indexFold(bareFunctions, name) < 0 {
			return name
		}
		return strings.Replace(strings.ToLower(e.Parts[0]), "session_user", "current_user", 1) + "()"
	case *sql.Star:
		outputs, _ := b.expand(e)
		return strings.Join(collect(outputs, func(out output) string { return out.name }), ", ")
	case *sql.As:
		return b.sqlText(e.Expr) + " AS " + strings.Join(e.Names, ", ")
	case *sql.Field:
		return b.sqlText(e.Expr) + "." + e.Name
	case *sql.Index:
		if key, ok := e.Key.(*sql.Literal); ok && b.namesAsSpark && b.hasFields(e.Expr) && key.Value.T.Kind == types.KindString {
			return b.sqlText(e.Expr) + "." + key.Value.Text()
		}
		return b.sqlText(e.Expr) + "[" + b.sqlText(e.Key) + "]"
	case *sql.Cast:
		if b.namesAsSpark && e.Type.IsNested() {
			return b.sqlText(e.Expr)
		}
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
		return b.subqueryText(either(e.Exists, "exists", "scalarsubquery"), e)
	case *sql.Call:
		return b.writtenCallText(e)
	}
	if literal, err := b.bind(e); err == nil {
		text := literalText(literal.(*expr.Literal), b.settings.TimeZone)
		if b.namesAsSpark { // Sinks store this name, so it must not show a key or a salt.
			return b.settings.Secrets.Hide(text)
		}
		return text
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
	if f, err := b.findSQLFunction(call); err == nil && f != nil {
		return b.sqlCallText(call, f)
	}
	if ordered, err := b.positional(call); err == nil {
		call = ordered
	}
	if b.namesAsSpark && strings.Contains(call.Syntax, "like") {
		return call.Syntax + "(" + b.likeSubject(call) + ")"
	}
	name, args := strings.ToLower(call.Name), collect(call.Args, b.sqlText)
	isBuiltIn := name == b.functionName(call)
	if isBuiltIn && b.namesAsSpark {
		if text, ok := b.sparkSyntax(call, args); ok {
			return text
		}
		name, args = b.sparkCall(call, args)
	}
	switch {
	case !isBuiltIn: // a user-defined function needs no special case
	case functions.HasPrivateArguments(name):
		args = args[:min(1, len(args))]
	case name == "count" && len(args) == 1 && is[*sql.Star](call.Args[0]) && !call.Distinct:
		args[0] = "1"
	case (name == "aggregate" || name == "reduce") && len(args) == 3:
		args = append(args, "lambdafunction("+variableText+", "+variableText+")")
	case inList(call) != nil:
		args[1] = b.subqueryText("listquery", inList(call))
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
		keys := collect(call.Within, func(key sql.SortKey) string { return b.withinGroupText(name, key) })
		text += " WITHIN GROUP (ORDER BY " + strings.Join(keys, ", ") + ")"
	}
	if call.Filter != nil {
		text += " FILTER (WHERE " + b.sqlText(call.Filter) + ")"
	}
	return text
}

// hasFields reports whether a bound expression is a struct or an array, in which a string as an index selects a field.
func (b *binder) hasFields(e sql.Expr) bool {
	t := b.boundTypes[e]
	return t != nil && (t.Kind == types.KindStruct || t.Kind == types.KindArray && t.Elem.Kind == types.KindStruct)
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
	case l.T.Kind == types.KindVariant:
		return string(render.Text(l.Value, l.T, zone)(nil, 0))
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
