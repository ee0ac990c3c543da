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
			var c rowState
			var got, extents [][]int
			for match := range c.matches(re, s, true) {
				got = append(got, slices.Clone(match))
			}
			for match := range c.matches(re, s, false) {
				extents = append(extents, slices.Clone(match[:2]))
			}
			wantGroups, wantExtents := re.FindAllStringSubmatchIndex(s, -1), re.FindAllStringIndex(s, -1)
			if !slices.EqualFunc(got, wantGroups, slices.Equal) || !slices.EqualFunc(extents, wantExtents, slices.Equal) {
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
	var c rowState
	// Under the race detector, sync.Pool drops items at random, so package regexp allocates.
	allocations := testing.AllocsPerRun(100, func() { countMatches(&c, "1 22 333 4 5 6 7 8 9", re, 0) })
	if allocations > 0 && !raceDetector() {
		t.Errorf("a row takes %v allocations", allocations)
	}
}

func raceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
