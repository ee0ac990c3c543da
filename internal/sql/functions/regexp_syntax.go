package functions

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/arrowstream/arrowstream/internal/base/backtrack"
)

// A regex is a Java regular expression, translated to run on Go's engine. That engine takes linear time
// on any input, and therefore lacks lookaround and backreferences.
type regex struct {
	*regexp.Regexp
	// backtracking is set instead, for an expression that Go's engine cannot run.
	backtracking *backtrack.Regexp
	source       string
	// resumed is used to search from the middle of a string. It first skips one character, so that
	// ^ and \b see what precedes them. Its group 1 is the real match.
	resumed *regexp.Regexp
	// literal is set if the expression matches only this fixed text.
	literal string
	// plain means that a match is never empty, and never depends on the text around it.
	plain bool
	// grouped means that group 1 is the whole match.
	grouped bool
}

func compileLinearRegex(java string) (*regex, error) {
	source, err := translateRegex(java, `$`)
	if err != nil {
		return nil, err
	}
	re := &regex{source: java}
	if re.Regexp, err = regexp.Compile(source); err == nil {
		re.resumed, err = regexp.Compile(`(?s:.)(` + source + `)`)
	}
	if err != nil {
		return nil, err
	}
	tree, _ := syntax.Parse(source, syntax.Perl)
	if tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0 {
		re.literal = string(tree.Rune)
	}
	re.plain, re.grouped = !hasAnchor(tree) && !re.MatchString(""), tree.Op == syntax.OpCapture
	return re, nil
}

func hasAnchor(tree *syntax.Regexp) bool {
	return syntax.OpBeginLine <= tree.Op && tree.Op <= syntax.OpNoWordBoundary || slices.ContainsFunc(tree.Sub, hasAnchor)
}

// compileRegexTest compiles an expression for rlike, and lets $ match before a final line break, as Java does. Go can express
// that only by consuming the line break, so functions that use the extent of a match cannot do the same.
func compileRegexTest(java string) (matcher, error) {
	source, err := translateRegex(java, `(?:(?:\r\n|[`+lineBreaks+`])?$)`)
	if err != nil {
		return nil, err
	}
	re, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	return re.MatchString, nil
}

const lineBreaks = `\n\r\x{85}\x{2028}\x{2029}`

// javaClasses gives the members of the character classes that Go lacks or defines differently.
var javaClasses = map[string]string{
	`s`: `\s\v`, `v`: `\v\f` + lineBreaks, `h`: `\t\p{Zs}\x{180E}`,
	`p{Alpha}`: `[:alpha:]`, `p{Digit}`: `[:digit:]`, `p{Alnum}`: `[:alnum:]`, `p{Upper}`: `[:upper:]`,
	`p{Lower}`: `[:lower:]`, `p{Punct}`: `[:punct:]`, `p{Space}`: `[:space:]`, `p{Blank}`: `[:blank:]`,
	`p{Graph}`: `[:graph:]`, `p{Print}`: `[:print:]`, `p{Cntrl}`: `[:cntrl:]`, `p{XDigit}`: `[:xdigit:]`,
}

var (
	// regexToken matches quoted text, an escape, the opening of a class, or any character.
	regexToken = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|\z)|\\[pP]\{\w*\}|\\u[[:xdigit:]]{4}|\\.|\[\^?\]?|&&|.`)
	dotAllFlag = regexp.MustCompile(`\(\?[a-z]*s[a-z]*[-:)]`)
)

// translateRegex rewrites the constructs that Go would interpret differently from Java. It replaces each $ anchor with dollar.
func translateRegex(java, dollar string) (string, error) {
	var out strings.Builder
	inClass, dotAll := false, dotAllFlag.MatchString(java)
	for _, token := range regexToken.FindAllString(java, -1) {
		switch {
		case inClass && (token[0] == '[' || token == "&&"):
			return "", errors.New("a class holds another")
		case len(token) == 2 && token[0] == '\\' && '1' <= token[1] && token[1] <= '9':
			return "", errors.New(token + " is a backreference")
		case len(token) > 1 && token[0] == '\\':
			token = translateEscape(token, inClass)
		case token[0] == '[' || token == "]":
			inClass = token != "]"
		case token == "." && !inClass && !dotAll:
			token = `[^` + lineBreaks + `]`
		case token == "$" && !inClass:
			token = dollar
		}
		out.WriteString(token)
	}
	return out.String(), nil
}

func translateEscape(escape string, inClass bool) string {
	letter, rest := escape[1], escape[2:]
	members, isClass := javaClasses[string(letter|0x20)+rest]
	switch positive := letter >= 'a'; {
	case letter == 'Q':
		return regexp.QuoteMeta(strings.TrimSuffix(rest, `\E`))
	case letter == 'u' && rest != "":
		return `\x{` + rest + `}`
	case letter >= utf8.RuneSelf:
		return escape[1:]
	case isClass && inClass && positive:
		return members
	case isClass && !inClass && positive:
		return "[" + members + "]"
	case isClass && !inClass:
		return "[^" + members + "]"
	}
	return escape
}
