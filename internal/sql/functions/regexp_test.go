package functions

import (
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"
)

func TestMatchesAgreeWithGoWhereNoneIsEmpty(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, source := range []string{`a+`, `([ab]é)`, `(a)|(b)`, `\ba`, `^a|b$`, `(?i)A(b)?`, `\Bb+`} {
		re, err := compileRegex(source)
		if err != nil {
			t.Fatal(err)
		}
		for range 200 {
			var s string
			for range random.IntN(12) {
				s += []string{"a", "b", "é", " "}[random.IntN(4)]
			}
			var c cell
			var got, extents [][]int
			for match := range c.matches(re, s, true) {
				got = append(got, slices.Clone(match))
			}
			for match := range c.matches(re, s, false) {
				extents = append(extents, slices.Clone(match[:2]))
			}
			if !slices.EqualFunc(got, re.FindAllStringSubmatchIndex(s, -1), slices.Equal) || !slices.EqualFunc(extents, re.FindAllStringIndex(s, -1), slices.Equal) {
				t.Fatalf("%s in %q matches at %v, and without groups at %v", source, s, got, extents)
			}
		}
	}
}

func TestPlainMatchesDoNotAllocate(t *testing.T) {
	re, err := compileRegex(`(\d+)`)
	if err != nil {
		t.Fatal(err)
	}
	var c cell
	// Under the race detector, regexp's pools drop some of what they are given.
	if allocations := testing.AllocsPerRun(100, func() { countMatches(&c, "1 22 333 4 5 6 7 8 9", re, 0) }); allocations > 0 && !raceDetector() {
		t.Errorf("a row takes %v allocations", allocations)
	}
}

func raceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
