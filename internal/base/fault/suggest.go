package fault

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Suggest returns a hint for a name that matched none of the known ones. It offers the nearest name if this looks like a typo,
// and otherwise a short list.
func Suggest(name string, known []string) string {
	const listed = 8
	if nearest, ok := Nearest(name, known); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	switch {
	case len(known) == 0:
		return "there is none to choose from here"
	case len(known) > listed:
		return "the closest are " + strings.Join(byDistance(name, known)[:listed], ", ")
	}
	return "choose from " + strings.Join(known, ", ")
}

// Nearest returns the known name that name is most likely a typo of, in any letter case.
func Nearest(name string, known []string) (string, bool) {
	if len(known) == 0 {
		return "", false
	}
	nearest := byDistance(name, known)[0]
	return nearest, distance(name, nearest) <= max(1, (len(name)+1)/3)
}

// dottedName matches a name such as ssl.key.password, up to its first dot.
var dottedName = regexp.MustCompile(`^([a-z]+\.)[a-zA-Z.]+$`)

// IsLikeOption reports whether a name is within two edits of a known option, or is a dotted name with the same first part as one.
func IsLikeOption(name string, known []string) bool {
	family := dottedName.FindStringSubmatch(name)
	return slices.ContainsFunc(known, func(option string) bool {
		return distance(name, option) <= 2 || family != nil && strings.HasPrefix(option, family[1])
	})
}

// UnknownOption reports an option that is none of the known ones.
func UnknownOption(at Position, name string, known []string) *Error {
	return Invalid(at, "", "unknown option %q", OptionName(name)).WithHint("%s", Suggest(name, known))
}

// OptionName returns an option's name for a message, without a value that was written into it, as in "password=x".
func OptionName(name string) string {
	if end := strings.IndexAny(name, "=:"); end >= 0 {
		return name[:end+1] + "..."
	}
	return name
}

func byDistance(name string, known []string) []string {
	distances := make(map[string]int, len(known))
	for _, candidate := range known {
		distances[candidate] = distance(name, candidate)
	}
	return slices.SortedStableFunc(slices.Values(known), func(a, b string) int { return distances[a] - distances[b] })
}

// distance returns the edit distance between two names, counting insertions, deletions, substitutions and swaps of adjacent
// characters.
func distance(from, to string) int {
	const compared = 128 // keeps an absurdly long name from costing quadratic time
	a := []rune(strings.ToLower(from[:min(len(from), compared)]))
	b := []rune(strings.ToLower(to[:min(len(to), compared)]))
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := old[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, old[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
