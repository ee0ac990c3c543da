package backtrack

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// The cases that need backtracking are recorded from Spark, in testdata/queries/regexp_backtracking.test.

// randomExpression returns an expression that Go and Java read alike: nothing that is repeated can be empty.
func randomExpression(random *rand.Rand, depth int) string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	var source string
	for range 1 + random.IntN(3) {
		atom := pick("a", "b", "é", ".", "[ab]", "[^a]", `\w`, `\s`)
		if depth > 0 && random.IntN(3) == 0 {
			atom = pick("(", "(?:", "(?i:") + atom + randomExpression(random, depth-1) + pick(")", "|b)")
		}
		source += pick("", "", "", "", "^", `\b`) + atom + pick("", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{0,2}?")
	}
	return source
}

func TestAgreesWithGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var m Matcher
	for range 1000 {
		source := randomExpression(random, 2)
		re, err := Compile(source)
		check.OK(t, err)
		linear := regexp.MustCompile(source)
		for range 10 {
			var s string
			for range random.IntN(10) {
				s += []string{"a", "a", "b", "A", "é", " "}[random.IntN(6)]
			}
			m.Reset(re, s, 1e7)
			got, err := m.Find(0)
			if want := linear.FindStringSubmatchIndex(s); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%s in %q matches at %v (%v), want %v", source, s, got, err, want)
			}
		}
	}
}

func TestStepsAreLimited(t *testing.T) {
	for _, source := range []string{`(a+)+\1b`, `(?!(a*)*b)c`, `(?<=b(a|a)*)c`, `(?:){999999999}(?>(a|a)+b)`} {
		re, err := Compile(source)
		check.OK(t, err)
		var m Matcher
		m.Reset(re, strings.Repeat("a", 5000), 100_000)
		if match, err := m.Find(0); !errors.Is(err, ErrLimit) {
			t.Errorf("%s gives %v, %v", source, match, err)
		}
	}
}

func TestAnySourceCompilesOrIsRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := strings.Fields(`( ) (?= (?<! (?<n> (?x) (?> [ ] [^ && - | * + ? {1, } \ \Q \E \1 \k<n> \p{ L \x a é # ^ $ \R`)
	var m Matcher
	compiled := 0
	for range 5000 {
		var source string
		for range random.IntN(7) {
			source += pieces[random.IntN(len(pieces))]
		}
		if re, err := Compile(source); err == nil {
			compiled++
			m.Reset(re, "aé\xff\r\n", 100_000)
			_, err := m.Find(0)
			check.OK(t, err)
		}
	}
	if _, err := Compile(strings.Repeat("(", 1e6)); err == nil || compiled < 500 {
		t.Errorf("%d compiled, and deep nesting gives %v", compiled, err)
	}
}
