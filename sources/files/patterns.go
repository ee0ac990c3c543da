package files

import (
	"path"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/options"
)

const (
	wildcards = "*?[{"
	// maxAlternatives limits the number of alternatives that the braces in one name may expand to.
	maxAlternatives = 10_000
)

// A pattern is a list of globs, and matches a name if any of them does. The nil pattern matches every name.
type pattern []string

// parsePattern expands the braces in a glob, and validates each alternative.
func parsePattern(option, text string) (pattern, error) {
	if text == "" {
		return nil, nil
	}
	refusal := options.Blame(option, invalid("%q is not a pattern of the kind that is supported", text).
		WithHint("use *, ?, [a-z] and {a,b} within a name; for every sub-folder set recursiveFileLookup"))
	var done pattern
	for left := []string{strings.ReplaceAll(text, "[!", "[^")}; len(left) > 0; {
		next := left[len(left)-1]
		left = left[:len(left)-1]
		// The first brace that closes ends an innermost list.
		before, after, found := strings.Cut(next, "}")
		open := strings.LastIndexByte(before, '{')
		if _, err := path.Match(next, ""); err != nil || found != (open >= 0) ||
			strings.Contains(next, "**") || len(done)+len(left) > maxAlternatives {
			return nil, refusal
		}
		if !found {
			done = append(done, next)
			continue
		}
		for choice := range strings.SplitSeq(before[open+1:], ",") {
			left = append(left, before[:open]+choice+after)
		}
	}
	return done, nil
}

func (p pattern) matches(name string) bool {
	return p == nil || slices.ContainsFunc(p, func(alternative string) bool {
		ok, _ := path.Match(alternative, name) // parsePattern has validated it.
		return ok
	})
}
