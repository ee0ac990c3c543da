// Package signature names expressions for the checkpoint, which stores state under what it means and not where it is in a query.
//
// A signature spells an expression in terms of the sources' columns, so aliases, subqueries and the optimizer's moves
// leave it unchanged. Signatures are part of the checkpoint's format: unlike the text of Explain, they must never change.
package signature

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/sql/widen"
)

// A signer computes the signatures of the expressions below one node.
type signer struct {
	root plan.Node
	// source is the stream in whose terms it signs, which chooses among the branches of a union.
	source string
	// side says through which sides of joins the columns being signed have come.
	side string
	// plain spells each try_ function as the function that it stands in for.
	plain   bool
	known   map[nodeColumn]string
	lineage *lineage
}

type nodeColumn struct {
	node   plan.Node
	column *expr.Column
}

// maxLength keeps commits small, and a chain of projections from doubling a signature with each.
const maxLength = 160

// meaning signs something below root in the terms of each source, both as it is written and with plain functions for try_ ones.
func meaning(root plan.Node, sign func(signer) string) commitlog.Meaning {
	m, plain := signForEachSource(signer{root: root}, sign), signForEachSource(signer{root: root, plain: true}, sign)
	if plain.Expr != m.Expr || !maps.Equal(plain.Except, m.Except) {
		m.Plain = &commitlog.Meaning{Expr: plain.Expr, Except: plain.Except}
	}
	return m
}

func signForEachSource(s signer, sign func(signer) string) (m commitlog.Meaning) {
	for i, source := range Sources(s.root) {
		s.source = source
		s.known = map[nodeColumn]string{}
		s.lineage = &lineage{bySignature: map[string]derivation{}}
		signature := sign(s)
		needs := s.lineage.needs([]string{signature})
		if i == 0 {
			m.Expr, m.Needs = signature, needs
		}
		m.Needs = names.Common(m.Needs, needs)
		m.Parsing = cmp.Or(m.Parsing, s.lineage.digest(signature))
		m.Types = cmp.Or(m.Types, s.lineage.typesDigest())
		if signature == m.Expr {
			continue
		}
		if m.Except == nil {
			m.Except = map[string]string{}
		}
		m.Except[source] = signature
	}
	return m
}

// plainForms maps the try_ functions to the functions that they stand in for, where that is not just the rest of the name.
var plainForms = map[string]string{
	"try_add": "+", "try_subtract": "-", "try_multiply": "*", "try_divide": "/", "try_mod": "%", "get": "[]",
}

// function returns the name under which a function or an aggregate is signed.
func (s signer) function(name string) string {
	if !s.plain {
		return name
	}
	return cmp.Or(plainForms[name], strings.TrimPrefix(name, "try_"))
}

// Of signs an expression over the output of n.
func Of(n plan.Node, e expr.Expr) commitlog.Meaning {
	return meaning(n, func(s signer) string { return s.expr(n, e) })
}

// OfPane signs the key by which a windowed aggregation stores its panes.
func OfPane(n *plan.Aggregate) commitlog.Meaning {
	return meaning(n, func(s signer) string { return call("window", s.expr(n.Input, n.Window.Time)) })
}

// OfJoinKey signs one equality of a join.
func OfJoinKey(n *plan.Join, key plan.JoinKey) commitlog.Meaning {
	equals := " = "
	if key.NullSafe {
		equals = " <=> "
	}
	return meaning(n, func(s signer) string { return s.expr(n.Left, key.Left) + equals + s.expr(n.Right, key.Right) })
}

// Sources returns the names of the streams that n reads, sorted and without repeats.
func Sources(n plan.Node) (streams []string) {
	for scan := range plan.Scans(n) {
		if scan.Streaming {
			streams = append(streams, scan.Description.Name)
		}
	}
	return names.SortedSet(streams)
}

// Filters returns a digest of the conditions of the filters in a plan, or "" if there are none.
func Filters(root plan.Node) string {
	var conditions []string
	for n := range plan.Nodes(root) {
		if filter, ok := n.(*plan.Filter); ok {
			for _, conjunct := range expr.Conjuncts(filter.Condition) {
				conditions = append(conditions, Of(filter.Input, conjunct).Expr)
			}
		}
	}
	if conditions == nil {
		return ""
	}
	return names.DigestSet(conditions)
}

// call spells a call. A long one is cut short, and ends in a digest of its whole text.
func call(name string, args ...string) string {
	whole := name + "(" + strings.Join(args, ", ") + ")"
	if len(whole) > maxLength {
		return strings.ToValidUTF8(whole[:maxLength/4], "") + "...#" + names.Digest(whole)
	}
	return whole
}

// identifier quotes a name that could be taken for something else.
func identifier(name string) string {
	name = strings.ToLower(name)
	if names.Plain(name) != name || name == "" || name[0] <= '9' {
		return "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	return name
}

func (s signer) exprs(n plan.Node, exprs ...expr.Expr) []string {
	signatures := make([]string, len(exprs))
	for i, e := range exprs {
		signatures[i] = s.expr(n, e)
	}
	return signatures
}

// expr signs an expression over the output of n.
func (s signer) expr(n plan.Node, e expr.Expr) string {
	name := ""
	switch e := e.(type) {
	case *expr.Column:
		at := nodeColumn{n, e}
		if _, ok := s.known[at]; !ok {
			s.known[at] = s.column(n, e)
		}
		return s.known[at]
	case *expr.Literal:
		return literal(e)
	case *expr.Call:
		return s.call(n, e)
	case *expr.Case:
		name = "case"
	case *expr.Coalesce:
		name = "coalesce"
	case *expr.And:
		name = "and"
	case *expr.Or:
		name = "or"
	case *expr.Variable:
		return "$" + strconv.Itoa(e.Slot)
	case *expr.Lambda:
		name = "lambda"
	case *expr.Clock:
		name = "current_timestamp"
	}
	return call(name, s.exprs(n, expr.Children(e)...)...)
}

// literal spells a constant. A number has the same spelling whatever the width of its type.
func literal(l *expr.Literal) string {
	text := string(render.JSON(l.Value, l.T, render.JSONOptions{TimeZone: time.UTC, KeepNulls: true, Exact: true, CastKeys: true})(nil, 0))
	if l.T.IsNumeric() && strings.Contains(text, ".") && !strings.ContainsAny(text, "eE") {
		return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}

func (s signer) call(n plan.Node, c *expr.Call) string {
	args := s.exprs(n, c.Args...)
	signature := s.spellCall(c, args)
	s.lineage.addCall(c, signature, args)
	s.lineage.addTypes(c)
	return signature
}

// spellCall leaves out what a harmless edit changes: widening casts, a field's index, a parser's schema and the session's settings.
func (s signer) spellCall(c *expr.Call, args []string) string {
	switch c.Name {
	case "cast", "try_cast":
		narrowsInteger := c.Name == "try_cast" && c.Args[0].Type().IsIntegral() && c.T.IsIntegral()
		if keepsValue(c) || s.plain && narrowsInteger {
			return args[0]
		}
		return call(s.function(c.Name), args[0]+" as "+family(c.T))
	case "field", "fields":
		if name, ok := fieldName(c); ok {
			return args[0] + "." + identifier(name)
		}
		args = append(args, c.Detail)
	case "from_json", "from_csv", "from_xml":
		args = args[:1]
	case "in":
		if len(args) == 1 { // Only Detail holds a list of constants.
			args = append(args, c.Detail)
		}
	}
	return call(s.function(c.Name), args...)
}

// keepsValue reports whether a cast is of the kind that the binder adds or leaves out as a column's width changes.
func keepsValue(cast *expr.Call) bool {
	from, to := cast.Args[0].Type(), cast.T
	_, widens := widen.Between(from, to, widen.SameFields)
	// A narrowing that does not wrap gives the same number, or fails the query.
	return widens || from.IsNumeric() && to.Kind == types.KindDouble || from.IsIntegral() && to.IsIntegral() && !cast.Total
}

// family names a type without its width.
func family(t *types.Type) string {
	switch {
	case t.IsIntegral():
		return "integer"
	case t.IsFloating():
		return "floating"
	case t.Kind == types.KindDecimal:
		return fmt.Sprintf("decimal(*,%d)", t.Scale)
	}
	return strings.ToLower(t.String())
}

// column traces an output column of n back to the sources.
func (s signer) column(n plan.Node, c *expr.Column) string {
	switch n := n.(type) {
	case *plan.Project:
		return s.item(n.Input, n.Items, c)
	case *plan.Aggregate:
		return s.inAggregate(n, c)
	case *plan.Process:
		if at := slices.IndexFunc(n.Keys, func(key plan.Named) bool { return key.Column == c }); at >= 0 {
			return s.expr(n.Input, n.Keys[at].Expr)
		}
		return s.side + "emitted." + identifier(c.Name)
	case *plan.Union:
		return s.inUnion(n, c)
	case *plan.Join:
		return s.inJoin(n, c)
	case *plan.Window:
		if c == n.Column {
			return s.window(n.Input, n.TimeWindow)
		}
	case *plan.Generate:
		switch c {
		case n.Index:
			return call("position", s.expr(n.Input, n.Collection))
		case n.Element:
			return call("explode", s.expr(n.Input, n.Collection))
		}
	case *plan.Scan:
		if !n.Streaming && s.isAmbiguous(n, c.Name) {
			return s.side + n.Description.Name + "." + identifier(c.Name)
		}
		if n.Streaming {
			s.lineage.addField(s.side+identifier(c.Name), identifier(c.Name), nil, nil)
		}
	}
	if len(n.Inputs()) == 0 || !slices.Contains(n.Inputs()[0].Output(), c) { // The node itself makes the column.
		return s.side + identifier(c.Name)
	}
	return s.expr(n.Inputs()[0], c)
}

// isAmbiguous reports whether another static table has a column of that name. Only then
// is a table's address part of a signature, so that a table can otherwise be replaced.
func (s signer) isAmbiguous(table *plan.Scan, name string) bool {
	hasName := func(field arrow.Field) bool { return strings.EqualFold(field.Name, name) }
	for other := range plan.Scans(s.root) {
		isOtherTable := !other.Streaming && other.Description.Name != table.Description.Name
		if isOtherTable && slices.ContainsFunc(other.Description.Schema.Fields(), hasName) {
			return true
		}
	}
	return false
}

func (s signer) item(input plan.Node, items []plan.Named, c *expr.Column) string {
	e := items[slices.IndexFunc(items, func(item plan.Named) bool { return item.Column == c })].Expr
	if expr.IsVolatile(e) { // Only its name tells one random value from another.
		return s.side + identifier(c.Name)
	}
	return s.expr(input, e)
}

func (s signer) window(input plan.Node, w plan.TimeWindow) string {
	return call("window", s.expr(input, w.Time), fmt.Sprintf("%dus, %dus, %dus", w.Size, w.Slide, w.Offset))
}

func (s signer) inAggregate(n *plan.Aggregate, c *expr.Column) string {
	switch at := slices.IndexFunc(n.Measures, func(m plan.Measure) bool { return m.Column == c }); {
	case at >= 0:
		return s.measure(n.Input, n.Measures[at].Aggregate)
	case n.Window != nil && c == n.Window.Column:
		return s.window(n.Input, *n.Window)
	case n.Session != nil && c == n.Session.Column:
		return call("session", s.exprs(n.Input, n.Session.Time, n.Session.End)...)
	}
	return s.item(n.Input, n.Keys, c)
}

func (s signer) measure(input plan.Node, a *expr.Aggregate) string {
	args := s.exprs(input, a.Args...)
	// A row adds nothing to an aggregate if its first argument is NULL, or its filter is.
	needs := s.lineage.needs(args[:min(len(args), 1)])
	if a.Name == "approx_count_distinct" { // Its sketch holds hashes, which differ with the type.
		args[0] += " as " + strings.ToLower(a.Args[0].Type().String())
	}
	if a.Name == "count" && len(args) == 1 && args[0] == "1" {
		args = nil
	}
	text := strings.Join(args, ", ")
	if a.Distinct {
		text = "distinct " + text
	}
	if a.Filter != nil {
		filter := s.expr(input, a.Filter)
		text = strings.TrimSpace(text + " where " + filter)
		needs = append(needs, s.lineage.needs([]string{filter})...)
	}
	signature := call(s.function(a.Name), text)
	s.lineage.bySignature[signature] = derivation{needs: needs}
	return signature
}

func (s signer) inUnion(n *plan.Union, c *expr.Column) string {
	parts := slices.DeleteFunc(slices.Clone(n.Parts), func(part plan.Node) bool { return !slices.Contains(Sources(part), s.source) })
	if len(parts) == 0 {
		parts = n.Parts
	}
	var signatures []string
	for _, part := range parts {
		signatures = append(signatures, s.expr(part, part.Output()[slices.Index(n.Columns, c)]))
	}
	signatures = names.SortedSet(signatures)
	if len(signatures) > 1 {
		return call("union", signatures...)
	}
	return signatures[0]
}

// inJoin marks a column of a join of two streams by its side, and a static table's column by the keys that it is looked up with.
func (s signer) inJoin(n *plan.Join, c *expr.Column) string {
	if !plan.IsStreaming(n.Left) && plan.IsStreaming(n.Right) {
		n = n.Mirrored(n.Kind)
	}
	side, mark := n.Right, "right"
	if slices.Contains(n.Left.Output(), c) {
		side, mark = n.Left, "left"
	}
	if !plan.IsStreaming(n.Right) {
		if side == n.Left {
			return s.expr(side, c)
		}
		var probes []string
		for _, key := range n.Keys {
			probes = append(probes, s.expr(n.Left, key.Left))
		}
		mark = call("lookup", names.SortedSet(probes)...)
	}
	s.side += mark + "."
	return s.expr(side, c)
}
