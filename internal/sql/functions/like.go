package functions

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A matcher reports whether a string matches a pattern.
type matcher func(string) bool

// patternTest binds a test of whether the first argument matches the pattern in the second.
func (c *call) patternTest(compile func(string) (matcher, error)) expr.Expr {
	pattern, p := prepare(c, 1, compile)
	return c.lifted(types.Boolean, p, lift2(func(c *rowState, s, source string) bool {
		matches, ok := pattern(c, source)
		return ok && matches(s)
	}))
}

func bindLike(c *call) expr.Expr {
	c.optional(2, expr.String(`\`))
	escape := []rune(c.constantString(2))
	if len(escape) != 1 {
		return c.refuse("INVALID_ESC", "the escape of LIKE must be one character, not %q", string(escape))
	}
	c.want(types.String)
	return c.patternTest(func(pattern string) (matcher, error) { return compileLike(pattern, escape[0]) })
}

func bindILike(c *call) expr.Expr {
	c.want(types.String)
	c.args[0], c.args[1] = c.apply("lower", c.args[0]), c.apply("lower", c.args[1])
	return bindLike(c)
}

// compileLike compiles a LIKE pattern to a search for the literal pieces between its percent
// signs. Only a pattern with an underscore needs a regular expression.
func compileLike(pattern string, escape rune) (matcher, error) {
	pieces, regex := [][]byte{nil}, []byte(`(?s)\A`)
	escaped, hasUnderscore := false, false
	for _, r := range pattern {
		switch {
		case escaped && r != '%' && r != '_' && r != escape:
			return nil, fault.Failed("INVALID_FORMAT.ESC_IN_THE_MIDDLE", "in the pattern %q, %c cannot be escaped", pattern, r).
				WithHint("only %%, _ and the escape character itself can")
		case !escaped && r == escape:
			escaped = true
		case !escaped && r == '%':
			pieces = append(pieces, nil)
			regex = append(regex, ".*"...)
		case !escaped && r == '_':
			hasUnderscore = true
			regex = append(regex, '.')
		default:
			last := len(pieces) - 1
			pieces[last], regex, escaped = utf8.AppendRune(pieces[last], r), append(regex, regexp.QuoteMeta(string(r))...), false
		}
	}
	if escaped {
		return nil, fault.Failed("INVALID_FORMAT.ESC_AT_THE_END", "the pattern %q ends with its escape character", pattern).
			WithHint("double the character to match it")
	}
	if hasUnderscore {
		compiled, err := regexp.Compile(string(regex) + `\z`)
		return compiled.MatchString, err
	}
	return matchPieces(pieces), nil
}

func matchPieces(pieces [][]byte) matcher {
	prefix, suffix := string(pieces[0]), string(pieces[len(pieces)-1])
	if len(pieces) == 1 {
		return func(s string) bool { return s == prefix }
	}
	return func(s string) bool {
		s, ok := strings.CutPrefix(s, prefix)
		for i := 1; ok && i < len(pieces)-1; i++ {
			_, s, ok = strings.Cut(s, column.AsString(pieces[i]))
		}
		return ok && strings.HasSuffix(s, suffix)
	}
}
