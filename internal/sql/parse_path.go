package sql

import (
	"strings"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// variantPath reads what follows the colon in v:items[0].name. The path becomes a constant in the notation of variant_get.
// As in Spark, a dot separates keys even inside backquotes.
func (p parser) variantPath(at At, subject Expr) Expr {
	path := "$"
	if !p.Sees("[") {
		path += "." + p.Name("a key")
	}
	for p.Err() == nil {
		if p.Accept(".") {
			path += "." + p.Name("a key")
			continue
		}
		if !p.Accept("[") {
			break
		}
		switch t := p.Peek(); {
		case t.Kind == lex.Number && strings.Trim(t.Text, "0123456789") == "":
			path += "[" + p.Next().Text + "]"
		case t.Kind == lex.String:
			path += pathKey(p.Next().Text)
		default:
			p.Unexpected("an index, or a key in quotes")
		}
		p.Expect("]")
	}
	return call(at, ":", subject, &Literal{at, expr.String(path)})
}

// pathKey returns the step of a path that selects a key.
func pathKey(key string) string {
	switch {
	case key != "" && !strings.ContainsAny(key, ".["):
		return "." + key
	case strings.Contains(key, "'"):
		return `["` + key + `"]`
	}
	return "['" + key + "']"
}
