package signature

import (
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A lineage is what a signer learns of the input fields behind the expressions that it signs. It decides what a signature
// does not show: whether an aggregate is over a field that is new, and whether a value is parsed, printed and hashed as before.
type lineage struct {
	// bySignature has an entry for each expression about which something is known.
	bySignature map[string]derivation
	// parsing lists the options and positions on which the parsed fields depend.
	parsing []string
	// types describes the arguments of the calls whose results show their types.
	types []string
}

// A derivation says how an expression depends on the input's fields.
type derivation struct {
	// field is its path if it is a field itself, such as "user.id" or "from_json.price".
	field string
	// needs are the fields that it cannot do without: it is NULL whenever one of them is.
	needs []string
	// parser is set if it is the result of a function that parses, or a field of that.
	parser *expr.Parser
}

func (l *lineage) addField(signature, field string, parser *expr.Parser, needs []string) {
	l.bySignature[signature] = derivation{field: field, needs: append(slices.Clip(needs), field), parser: parser}
}

// addCall takes the signatures of a call and of its arguments.
func (l *lineage) addCall(c *expr.Call, signature string, args []string) {
	if _, known := l.bySignature[signature]; known || len(args) == 0 {
		return
	}
	parent := l.bySignature[args[0]]
	switch name, isField := fieldName(c); {
	case c.Parser != nil:
		l.addField(signature, c.Name, c.Parser, parent.needs)
		l.parsing = append(l.parsing, c.Name+" "+c.Parser.Options)
	case isField && parent.field != "":
		field := parent.field + "." + identifier(name)
		l.addField(signature, field, parent.parser, parent.needs)
		if parent.parser != nil {
			l.parsing = append(l.parsing, field+" "+howParsed(parent.parser, c))
		}
	case c.Strict:
		l.bySignature[signature] = derivation{needs: l.needs(args)}
	}
}

// addTypes notes what a call's result shows of its arguments' types. An INT has another hash than a BIGINT, and another text than a DOUBLE.
func (l *lineage) addTypes(c *expr.Call) {
	for _, arg := range c.Args {
		switch {
		case c.Name == "hash", c.Name == "xxhash64":
			l.types = append(l.types, outline(arg.Type(), false, (*types.Type).String))
		case c.Name == "to_json":
			l.types = append(l.types, outline(arg.Type(), true, family))
		case c.Name == "to_csv", (c.Name == "cast" || c.Name == "try_cast") && c.T.Kind == types.KindString:
			l.types = append(l.types, outline(arg.Type(), false, family))
		}
	}
}

// outline spells a type, with or without the names of its fields, and has leaf spell the types that hold no others.
func outline(t *types.Type, withNames bool, leaf func(*types.Type) string) string {
	if !t.IsNested() {
		return leaf(t)
	}
	var parts []string
	for _, inner := range []*types.Type{t.Key, t.Elem} {
		if inner != nil {
			parts = append(parts, outline(inner, withNames, leaf))
		}
	}
	for _, f := range t.Fields {
		if withNames {
			parts = append(parts, strconv.Quote(f.Name))
		}
		parts = append(parts, outline(f.Type, withNames, leaf))
	}
	return "<" + strings.Join(parts, " ") + ">"
}

// typesDigest sums up the types that a signed expression shows. It is empty if it shows none.
func (l *lineage) typesDigest() string {
	if l.types == nil {
		return ""
	}
	return names.DigestSet(l.types)
}

// needs returns the fields that any of some expressions needs.
func (l *lineage) needs(signatures []string) (fields []string) {
	for _, signature := range signatures {
		fields = append(fields, l.bySignature[signature].needs...)
	}
	return names.SortedSet(fields)
}

// digest sums up how the fields below a signed expression are parsed. It is empty if none is.
func (l *lineage) digest(signature string) string {
	if l.parsing == nil {
		return ""
	}
	parsing := l.parsing
	if whole := l.bySignature[signature]; whole.parser != nil && !strings.Contains(whole.field, ".") {
		parsing = append(parsing, whole.parser.TimeOptions)
	}
	return names.DigestSet(parsing)
}

// howParsed describes all that decides a parsed field's value, other than its name. Widening its type changes nothing.
func howParsed(parser *expr.Parser, field *expr.Call) string {
	how := family(field.T)
	if field.T.IsNested() {
		how = "nested"
	} else if field.T.IsNumeric() {
		how = "number"
	}
	if parser.ByPosition {
		how += " at " + field.Detail
	}
	if slices.ContainsFunc([]types.Kind{types.KindDate, types.KindTimestamp, types.KindTimestampNTZ}, field.T.Contains) {
		how += " " + parser.TimeOptions
	}
	return how
}

// fieldName returns the name of the field that a call takes from a struct, or from each struct of an array.
func fieldName(c *expr.Call) (name string, ok bool) {
	if c.Name != "field" && c.Name != "fields" {
		return "", false
	}
	record := c.Args[0].Type()
	if record.Kind == types.KindArray {
		record = record.Elem
	}
	i, err := strconv.Atoi(c.Detail)
	if err != nil || i >= len(record.Fields) {
		return "", false
	}
	return record.Fields[i].Name, true
}

// InputFields returns the path of every field that a plan's streams and parsers have, whether it is used or not.
func InputFields(root plan.Node) (fields []string) {
	var add func(path string, t *types.Type)
	add = func(path string, t *types.Type) {
		fields = append(fields, path)
		if t.Kind == types.KindArray {
			t = t.Elem
		}
		for _, f := range t.Fields {
			add(path+"."+identifier(f.Name), f.Type)
		}
	}
	for n := range plan.Nodes(root) {
		if scan, ok := n.(*plan.Scan); ok && scan.Streaming {
			for _, f := range slices.Concat(scan.Description.Schema.Fields(), scan.Description.Hidden) {
				add(identifier(f.Name), types.Of(f.Type))
			}
		}
		plan.AnyExpr(n, func(e expr.Expr) bool {
			if c, ok := e.(*expr.Call); ok && c.Parser != nil {
				add(c.Name, c.T)
			}
			return false
		})
	}
	return names.SortedSet(fields)
}
