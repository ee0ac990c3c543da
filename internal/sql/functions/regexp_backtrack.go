package functions

import (
	"github.com/arrowstream/arrowstream/internal/base/backtrack"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// All the searches in one string may take baseSteps, and stepsPerByte more for each of its bytes. The first allows for an
// expression that takes quadratic time on some kilobytes, and the second for a linear one on any length.
const (
	baseSteps    = 100_000_000
	stepsPerByte = 100
)

// compileRegex compiles an expression for Go's engine if that can run it, and otherwise for backtracking.
func compileRegex(java string) (*regex, error) {
	if re, err := compileLinearRegex(java); err == nil {
		return re, nil
	}
	backtracking, err := backtrack.Compile(java)
	if err != nil {
		return nil, fault.Failed("INVALID_PARAMETER_VALUE.PATTERN", "%.*q is not a regular expression: %w", quotedLength, java, err).
			WithHint("the syntax is Java's; in a string, write each backslash twice, or write a raw string such as r'\\d+'")
	}
	return &regex{backtracking: backtracking, source: java}, nil
}

// prepareRegex is prepare for a regular expression. Backtracking can fail even if the expression is a constant.
func prepareRegex(c *call, i int) (func(*rowState, string) (*regex, bool), failurePolicy) {
	pattern, policy := prepare(c, i, compileRegex)
	if policy == neverFails {
		if re, _ := pattern(nil, ""); re != nil && re.backtracking != nil {
			policy = alwaysFails
		}
	}
	return pattern, policy
}

func bindRLike(c *call) expr.Expr {
	c.want(types.String)
	if literal, ok := constant(c.args[1]); ok && !literal.IsNull() {
		if _, err := compileRegexTest(literal.Text()); err == nil {
			return c.patternTest(compileRegexTest)
		}
	}
	pattern, _ := prepare(c, 1, func(java string) (func(*rowState, string) bool, error) {
		if matches, err := compileRegexTest(java); err == nil {
			return func(_ *rowState, s string) bool { return matches(s) }, nil
		}
		re, err := compileRegex(java)
		return func(c *rowState, s string) bool { return c.match(re, s, 0, false) != nil }, err
	})
	return c.lifted(types.Boolean, alwaysFails, lift2(func(c *rowState, s, source string) bool {
		matches, ok := pattern(c, source)
		return ok && matches(c, s)
	}))
}

// backtrack is match for an expression that needs backtracking. The searches in one string start at 0, and share their steps.
func (c *rowState) backtrack(re *regex, s string, at int) []int {
	if c.matcher == nil {
		c.matcher = new(backtrack.Matcher)
	}
	if at == 0 {
		c.matcher.Reset(re.backtracking, s, baseSteps+stepsPerByte*len(s))
	}
	match, err := c.matcher.Find(at)
	if err != nil {
		c.raise(fault.Failed("REGEX_STEP_LIMIT_EXCEEDED", "the regular expression %.*q backtracks too much on a string of %d bytes",
			quotedLength, re.source, len(s)).
			WithHint("anchor it with ^, avoid a repetition inside another, or do without lookaround and backreferences, which removes the limit"))
	}
	return match
}

func (re *regex) numGroups() int {
	if re.backtracking != nil {
		return re.backtracking.NumSubexp()
	}
	return re.NumSubexp()
}

// groupNamed returns the number of a group, or -1.
func (re *regex) groupNamed(name string) int {
	if re.backtracking != nil {
		return re.backtracking.SubexpIndex(name)
	}
	return re.SubexpIndex(name)
}
