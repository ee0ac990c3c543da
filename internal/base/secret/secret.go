// Package secret keeps the values of ${env:NAME} out of everything that is shown or stored.
//
// A query is planned and run with the real values. Wherever text leaves the engine, as a plan, an error, a log record or a
// checkpoint, each value is replaced by its reference.
package secret

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// A Set holds the values that a session has taken from the environment. It is safe
// for concurrent use. The zero Set and the nil one are empty, and change no text.
type Set struct {
	mu sync.RWMutex
	// values holds the values by variable name.
	values map[string]string
	// variants are sorted longest first, so that a value takes precedence over one that it contains.
	variants []variant
}

// A variant is one way in which a value may be printed, in lower case.
type variant struct{ text, variable string }

// Watch wraps a function like os.LookupEnv, so that each value that it returns is added to the set. It returns nil for nil.
func (s *Set) Watch(lookup func(name string) (string, bool)) func(name string) (string, bool) {
	if lookup == nil {
		return nil
	}
	return func(name string) (string, bool) {
		value, found := lookup(name)
		if found {
			s.add(name, value)
		}
		return value, found
	}
}

func (s *Set) add(name, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string]string{}
	}
	s.values[name] = value
	for _, text := range variantsOf(value) {
		next := variant{lower(text), name}
		if strings.TrimSpace(text) != "" && !slices.Contains(s.variants, next) {
			s.variants = append(s.variants, next)
		}
	}
	slices.SortStableFunc(s.variants, func(a, b variant) int { return cmp.Compare(len(b.text), len(a.text)) })
}

// IsEmpty reports whether there is nothing to hide.
func (s *Set) IsEmpty() bool {
	if s == nil {
		return true
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.variants) == 0
}

// Hide returns text with ${env:NAME} in the place of each value.
func (s *Set) Hide(text string) string {
	return s.replace(text, func(variable string) string { return "${env:" + variable + "}" })
}

// replace returns text with each value replaced by what reference returns for its variable.
func (s *Set) replace(text string, reference func(variable string) string) string {
	if s.IsEmpty() {
		return text
	}
	var out strings.Builder
	end := 0
	for _, m := range s.find(text) {
		if m.start >= end {
			out.WriteString(text[end:m.start] + reference(m.variable))
		}
		end = max(end, m.end)
	}
	return out.String() + text[end:]
}

// lower changes only ASCII letters, so that byte offsets stay the same.
func lower(text string) string {
	lowered := []byte(text)
	for i, c := range lowered {
		if 'A' <= c && c <= 'Z' {
			lowered[i] += 'a' - 'A'
		}
	}
	return string(lowered)
}
