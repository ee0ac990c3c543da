package stream

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A signer spells expressions out for a checkpoint, which keeps state under what
// it is. A signature is in terms of the sources' columns, so aliases, subqueries
// and the optimizer's moves leave it alone. Unlike a plan's printed form, it must never change.
type signer struct {
	root plan.Node
	// source chooses among the branches of a union.
	source string
	// side says through which sides of joins the columns in hand have come.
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

// longestSignature keeps commits small, and a chain of projections from doubling a signature with each.
const longestSignature = 160

// meaning signs something below root in the terms of each source.
func meaning(root plan.Node, sign func(signer) string) commitlog.Meaning {
	m, plain := signForEachSource(signer{root: root}, sign), signForEachSource(signer{root: root, plain: true}, sign)
	if plain.Expr != m.Expr || !maps.Equal(plain.Except, m.Except) {
		m.Plain = &commitlog.Meaning{Expr: plain.Expr, Except: plain.Except}
	}
	return m
}

func signForEachSource(s signer, sign func(signer) string) (m commitlog.Meaning) {
	for i, source := range sourcesOf(s.root) {
		s.source, s.known, s.lineage = source, map[nodeColumn]string{}, &lineage{bySignature: map[string]derivation{}}
		signature := sign(s)
		needs := s.lineage.needs([]string{signature})
		if i == 0 {
			m.Expr, m.Needs = signature, needs
		}
		m.Needs, m.Parsing = common(m.Needs, needs), cmp.Or(m.Parsing, s.lineage.digest(signature))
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

// meaningOf signs an expression over the output of n.
func meaningOf(n plan.Node, e expr.Expr) commitlog.Meaning {
	return meaning(n, func(s signer) string { return s.expr(n, e) })
}

// walk visits n and all below it.
func walk(n plan.Node, visit func(plan.Node)) {
	visit(n)
	for _, input := range n.Inputs() {
		walk(input, visit)
	}
}

// sourcesOf returns the names of the streams that n reads.
func sourcesOf(n plan.Node) (names []string) {
	walk(n, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok && scan.Streaming {
			names = append(names, scan.Description.Name)
		}
	})
	return sortedSet(names)
}

// filterOf returns a digest of the conditions below n, or "" if there are none.
func filterOf(n plan.Node) string {
	var conditions []string
	walk(n, func(n plan.Node) {
		if filter, ok := n.(*plan.Filter); ok {
			for _, conjunct := range expr.Conjuncts(filter.Condition) {
				conditions = append(conditions, meaningOf(filter.Input, conjunct).Expr)
			}
		}
	})
	if conditions == nil {
		return ""
	}
	return digest(strings.Join(sortedSet(conditions), "\n"))
}

func sortedSet(texts []string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

func call(name string, args ...string) string {
	whole := name + "(" + strings.Join(args, ", ") + ")"
	if len(whole) > longestSignature {
		return strings.ToValidUTF8(whole[:longestSignature/4], "") + "...#" + digest(whole)
	}
	return whole
}

// identifier quotes a name that could be taken for something else.
func identifier(name string) string {
	name = strings.ToLower(name)
	if plainName(name) != name || name == "" || name[0] <= '9' {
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

// literal spells a number alike at every width.
func literal(l *expr.Literal) string {
	text := string(render.JSON(l.Value, l.T, render.JSONOptions{TimeZone: time.UTC, KeepNulls: true, Exact: true})(nil, 0))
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

// spellCall leaves out what an innocent edit changes: widening casts, a field's index, a parser's schema and the session's settings.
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
	case "from_json", "from_csv":
		args = args[:1]
	case "in":
		if len(args) == 1 { // a list of constants, which only Detail holds
			args = append(args, c.Detail)
		}
	}
	return call(s.function(c.Name), args...)
}

// keepsValue reports whether a cast is of the kind that the binder adds or leaves out as a column's width changes.
func keepsValue(cast *expr.Call) bool {
	from, to := cast.Args[0].Type(), cast.T
	_, widens := widening(from, to, sameFields)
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
		return s.grouped(n, c)
	case *plan.Process:
		if at := slices.IndexFunc(n.Keys, func(key plan.Named) bool { return key.Column == c }); at >= 0 {
			return s.expr(n.Input, n.Keys[at].Expr)
		}
		return s.side + "emitted." + identifier(c.Name)
	case *plan.Union:
		return s.united(n, c)
	case *plan.Join:
		return s.joined(n, c)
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
		if !n.Streaming && s.hasNamesake(n, c.Name) {
			return s.side + n.Description.Name + "." + identifier(c.Name)
		}
		if n.Streaming {
			s.lineage.addField(s.side+identifier(c.Name), identifier(c.Name), nil, nil)
		}
	}
	if len(n.Inputs()) == 0 {
		return s.side + identifier(c.Name)
	}
	return s.expr(n.Inputs()[0], c)
}

// hasNamesake reports whether another static table has a column of that name. Only
// then is a table's address part of a signature, so that a table can be replaced.
func (s signer) hasNamesake(table *plan.Scan, name string) (found bool) {
	walk(s.root, func(n plan.Node) {
		if other, ok := n.(*plan.Scan); ok && !other.Streaming && other.Description.Name != table.Description.Name {
			for _, field := range other.Description.Schema.Fields() {
				found = found || strings.EqualFold(field.Name, name)
			}
		}
	})
	return found
}

func (s signer) item(input plan.Node, items []plan.Named, c *expr.Column) string {
	e := items[slices.IndexFunc(items, func(item plan.Named) bool { return item.Column == c })].Expr
	if expr.IsVolatile(e) { // only its name tells one random value from another
		return s.side + identifier(c.Name)
	}
	return s.expr(input, e)
}

func (s signer) window(input plan.Node, w plan.TimeWindow) string {
	return call("window", s.expr(input, w.Time), fmt.Sprintf("%dus, %dus, %dus", w.Size, w.Slide, w.Offset))
}

func (s signer) grouped(n *plan.Aggregate, c *expr.Column) string {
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
	if a.Name == "approx_count_distinct" { // its sketch holds hashes, which differ with the type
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
		text, needs = strings.TrimSpace(text+" where "+filter), append(needs, s.lineage.needs([]string{filter})...)
	}
	signature := call(s.function(a.Name), text)
	s.lineage.bySignature[signature] = derivation{needs: needs}
	return signature
}

func (s signer) united(n *plan.Union, c *expr.Column) string {
	parts := slices.DeleteFunc(slices.Clone(n.Parts), func(part plan.Node) bool { return !slices.Contains(sourcesOf(part), s.source) })
	if len(parts) == 0 {
		parts = n.Parts
	}
	var signatures []string
	for _, part := range parts {
		signatures = append(signatures, s.expr(part, part.Output()[slices.Index(n.Columns, c)]))
	}
	signatures = sortedSet(signatures)
	if len(signatures) > 1 {
		return call("union", signatures...)
	}
	return signatures[0]
}

// joined marks a column of two streams by its side, and one of a static table by what it is looked up with.
func (s signer) joined(n *plan.Join, c *expr.Column) string {
	if !plan.IsStreaming(n.Left) && plan.IsStreaming(n.Right) {
		n = mirrored(n, n.Kind)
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
		mark = call("lookup", sortedSet(probes)...)
	}
	s.side += mark + "."
	return s.expr(side, c)
}
