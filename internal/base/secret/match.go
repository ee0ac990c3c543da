package secret

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// The environment also supplies short values, such as 2 and "in", which must not be hidden wherever they happen to occur.
const (
	// A value of fewer than minLength bytes is hidden only where it stands alone in quotes or brackets.
	minLength = 4
	// A word or a number of fewer than distinctiveLength bytes is hidden only where it is not part of a longer one.
	distinctiveLength = 6
)

// sqlEscapes are the escapes with which a plan prints a string.
var sqlEscapes = strings.NewReplacer(`\`, `\\`, "'", `\'`, "\n", `\n`)

// variantsOf returns a value as it is, and as it would be printed in a string, a path, a column name or a BINARY.
func variantsOf(value string) []string {
	if len(value) < minLength {
		return []string{value}
	}
	var asJSON strings.Builder
	encoder := json.NewEncoder(&asJSON)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a string always encodes
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	variants := []string{
		value, strings.TrimSpace(value), strings.ToLower(value), strings.ToUpper(value),
		unquote(strings.TrimSpace(asJSON.String())), unquote(strconv.Quote(value)),
		sqlEscapes.Replace(value), strings.ReplaceAll(value, "'", "''"),
		path.Clean(strings.TrimPrefix(value, "file://")), strings.TrimRight(value, "/"), url.QueryEscape(value), url.PathEscape(value),
		Words(value),
	}
	variants = append(variants, constantVariants(value)...)
	// A key is often given in Base64 or in hexadecimal, and the plan then holds the decoded bytes.
	binaries := [][]byte{[]byte(value)}
	for _, decode := range []func(string) ([]byte, error){base64.StdEncoding.DecodeString, hex.DecodeString} {
		if decoded, err := decode(value); err == nil && len(decoded) >= distinctiveLength {
			binaries = append(binaries, decoded)
		}
	}
	for _, b := range binaries {
		variants = append(variants, string(b), hex.EncodeToString(b), fmt.Sprintf("% x", b), base64.RawStdEncoding.EncodeToString(b))
	}
	return variants
}

var (
	// paddedNumber matches a number, and captures it without its sign and its leading and trailing zeros.
	paddedNumber = regexp.MustCompile(`^[+-]?0*(\d+)(?:(\.\d*[1-9])0*|\.0*)?$`)
	dateAndTime  = regexp.MustCompile(`^\d{4}-\d\d-\d\d[ T]\d\d:\d\d`)
)

// constantVariants returns a number or a timestamp as it is printed after being parsed.
func constantVariants(value string) []string {
	if parts := paddedNumber.FindStringSubmatch(value); parts != nil && len(parts[1]+parts[2]) >= minLength {
		return []string{parts[1] + parts[2]}
	}
	if dateAndTime.MatchString(value) {
		return []string{strings.Replace(value, " ", "T", 1), strings.Replace(value, "T", " ", 1)}
	}
	return nil
}

// Words joins the words of a text with underscores, which is how a state column's name is derived from its expression.
func Words(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "_")
}

// A match is the place of a value in a text.
type match struct {
	start, end int
	variable   string
}

// reference matches a reference that has already replaced a value.
var reference = regexp.MustCompile(`\$\{env:[^}\s]+}`)

// find returns the places of all values, in order. They may overlap.
func (s *Set) find(text string) (matches []match) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	text = lower(text)
	ellipses := indexAll(text, "...")
	for _, sought := range s.variants {
		for _, start := range indexAll(text, sought.text) {
			if end := start + len(sought.text); isDelimited(text, start, end) {
				matches = append(matches, match{start, end, sought.variable})
			}
		}
		// A long text may have been truncated with an ellipsis in the middle of a value, leaving its prefix.
		for _, end := range ellipses {
			for length := min(len(sought.text)-1, end); length >= minLength; length-- {
				if text[end-length:end] == sought.text[:length] {
					matches = append(matches, match{end - length, end, sought.variable})
					break
				}
			}
		}
	}
	for _, span := range reference.FindAllStringIndex(text, -1) {
		matches = slices.DeleteFunc(matches, func(m match) bool { return span[0] <= m.start && m.end <= span[1] })
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(a.start, b.start) })
	return matches
}

func indexAll(text, sought string) (starts []int) {
	for from := 0; ; from = starts[len(starts)-1] + len(sought) {
		at := strings.Index(text[from:], sought)
		if at < 0 {
			return starts
		}
		starts = append(starts, from+at)
	}
}

// isDelimited reports whether a match in a lower-case text is likely to be the value, rather than a coincidence. A short match
// must be set off from its surroundings.
func isDelimited(text string, start, end int) bool {
	const letters, digits = "abcdefghijklmnopqrstuvwxyz", "0123456789"
	isAt := func(i int, class string) bool {
		return 0 <= i && i < len(text) && strings.IndexByte(class, text[i]) >= 0
	}
	if end-start < minLength {
		return isAt(start-1, "'\"`[") && isAt(end, "'\"`]")
	}
	for _, class := range []string{letters, digits} {
		if end-start < distinctiveLength && strings.Trim(text[start:end], class) == "" {
			return !isAt(start-1, letters+digits) && !isAt(end, letters+digits)
		}
	}
	return true
}
