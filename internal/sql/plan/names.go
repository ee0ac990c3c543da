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

// ownName returns the name that an expression carries by itself: an alias's, a column's or a field's.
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

// defaultName gives the name that Spark gives to the column of an expression, which must have been bound.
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
			return b.spell(e) // a function without brackets
		}
	}
	if name, ok := ownName(e); ok {
		return name
	}
	return b.spell(e)
}

// spell writes an expression as Spark does in a column's name.
func (b *binder) spell(e sql.Expr) string {
	switch e := e.(type) {
	case *sql.Lambda:
		return b.spellLambda(e)
	case *sql.Name:
		if b.variable(e) != nil {
			return strings.Join(append([]string{spelledVariable}, e.Parts[1:]...), ".")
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
		return b.spell(e.Expr) + " AS " + strings.Join(e.Names, ", ")
	case *sql.Field:
		return b.spell(e.Expr) + "." + e.Name
	case *sql.Index:
		return b.spell(e.Expr) + "[" + b.spell(e.Key) + "]"
	case *sql.Cast:
		cast := fmt.Sprintf("CAST(%s AS %s)", b.spell(e.Expr), strings.ToUpper(e.Type.String()))
		if e.Try {
			return "TRY_" + cast
		}
		return cast
	case *sql.Case:
		return b.spellCase(e)
	case *sql.Over:
		return b.spellOver(e)
	case *sql.Subquery:
		return either(e.Exists, "exists()", "scalarsubquery()")
	case *sql.Call:
		return b.spellCall(e)
	}
	if literal, err := b.bind(e); err == nil {
		return spellLiteral(literal.(*expr.Literal), b.settings.TimeZone)
	}
	return ""
}

func (b *binder) spellCase(e *sql.Case) string {
	whens := collect(e.When, b.spell)
	if e.Operand != nil {
		// The operand is repeated in each branch, so nested ones would grow without this cut.
		operand := fmt.Sprintf("%.1000s", b.spell(e.Operand))
		whens = collect(whens, func(when string) string { return callText("=", []string{operand, when}) })
	}
	var text strings.Builder
	text.WriteString("CASE")
	for i, when := range whens {
		fmt.Fprintf(&text, " WHEN %s THEN %s", when, b.spell(e.Then[i]))
	}
	if e.Else != nil {
		text.WriteString(" ELSE " + b.spell(e.Else))
	}
	return text.String() + " END"
}

func (b *binder) spellCall(call *sql.Call) string {
	name, args := strings.ToLower(call.Name), collect(call.Args, b.spell)
	switch {
	case name != b.functionName(call): // the user's own
	case functions.HasPrivateArguments(name):
		args = args[:min(1, len(args))]
	case name == "count" && len(args) == 1 && is[*sql.Star](call.Args[0]) && !call.Distinct:
		args[0] = "1"
	case (name == "aggregate" || name == "reduce") && len(args) == 3:
		args = append(args, "lambdafunction("+spelledVariable+", "+spelledVariable+")")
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
		text += " WITHIN GROUP (ORDER BY " + strings.Join(collect(call.Within, b.spellKey), ", ") + ")"
	}
	if call.Filter != nil {
		text += " FILTER (WHERE " + b.spell(call.Filter) + ")"
	}
	return text
}

func (b *binder) spellKey(key sql.SortKey) string {
	if key.Descending {
		return b.spell(key.Expr) + " DESC"
	}
	return b.spell(key.Expr)
}

var (
	infixes      = strings.Fields("+ - * / % div & | ^ << >> >>> || = <=> != < <= > >=")
	unaryFormats = map[string]string{
		"not": "(NOT %s)", "negative": "(- %s)", "positive": "(+ %s)", "~": "~%s",
		"isnull": "(%s IS NULL)", "isnotnull": "(%s IS NOT NULL)",
	}
)

// callText writes a function or operator around its arguments.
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

// spellLiteral writes a constant as SQL would, but a string without its quotes.
func spellLiteral(l *expr.Literal, zone *time.Location) string {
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
