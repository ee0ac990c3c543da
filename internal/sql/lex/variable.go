package lex

import (
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// maxSubstitutedBytes limits the total size of substituted values. Variables that are
// set from each other could otherwise grow exponentially.
const maxSubstitutedBytes = 16 << 20

// Variables hold the values of ${name} and ${env:NAME}.
type Variables struct {
	Values map[string]string
	// Env looks up an environment variable, like os.LookupEnv. If it is nil, none is set.
	Env func(name string) (string, bool)
}

// lookup returns a variable's value or, if it has none, a hint on how to set it.
func (v *Variables) lookup(name string) (value, remedy string) {
	if name, ok := strings.CutPrefix(name, "env:"); ok {
		if v.Env != nil {
			if value, ok := v.Env(name); ok {
				return value, ""
			}
		}
		return "", "export " + name + " in the environment"
	}
	if value, ok := v.Values[name]; ok {
		return value, ""
	}
	remedy = "give it a value with --set " + name + "=VALUE, or with SET earlier in the script"
	if nearest, ok := fault.Nearest(name, slices.Sorted(maps.Keys(v.Values))); ok {
		remedy = "did you mean ${" + nearest + "}? If not, " + remedy
	}
	return "", remedy
}

func (s *scanner) atVariable() bool { return s.variables != nil && strings.HasPrefix(s.rest(), "${") }

// variable reads ${name} and returns its value.
func (s *scanner) variable() string {
	const literally = `in a string, \${ stands for the characters themselves`
	rest := s.rest()[len("${"):]
	end := strings.IndexAny(rest, "}'\"` \n")
	if end <= 0 || rest[end] != '}' {
		s.fail(fault.Invalid(s.at, SyntaxError, "${ must be followed by a name and }").WithHint(literally))
		return ""
	}
	name := rest[:end]
	value, remedy := s.variables.lookup(name)
	if remedy != "" {
		s.fail(fault.Invalid(s.at, "UNRESOLVED_VARIABLE", "${%s} has no value", name).WithHint("%s; %s", remedy, literally))
	}
	s.substituted += len(value)
	if s.substituted > maxSubstitutedBytes {
		s.fail(fault.Invalid(s.at, "", "the script's variables stand for more than %d MiB of text", maxSubstitutedBytes>>20).
			WithHint("keep data in files of its own, and declare them with CREATE TABLE"))
	}
	s.advance(len("${}") + end)
	return value
}
