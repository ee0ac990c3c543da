package names

import (
	"slices"
	"strings"
	"testing"
)

func TestStoredNamesDoNotChange(t *testing.T) {
	taken := func(name string) bool { return slices.Contains([]string{"a", "a#2", "a_2"}, name) }
	for _, c := range [][2]string{
		{Unique("b", taken), "b"},
		{Unique("a", taken), "a#3"},
		{UniqueColumn("a", taken), "a_3"},
		{Plain("avg(unit_price * 2) "), "avg_unit_price_2"},
		{Digest("abc"), "ba7816bf8f01cfea"}, // These are the first bytes of SHA-256's test vector.
		{DigestSet([]string{"b", "a", "b"}), Digest("a\nb")},
		{strings.Join(Common([]string{"c", "a", "b"}, []string{"b", "c"}), ""), "cb"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
