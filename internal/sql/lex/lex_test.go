package lex

import (
	"reflect"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

var variables = &Variables{Values: map[string]string{"n": "-1.5", "sum": "1 + 1", "quote": `'\n${n}`}}

func TestTokens(t *testing.T) {
	type token struct {
		Kind Kind
		Text string
	}
	for text, want := range map[string][]token{
		"a1 1st größe `a``b`":              {{Word, "a1"}, {Word, "1st"}, {Word, "größe"}, {Quoted, "a`b"}},
		"7L .5 3. 2.5e-2BD":                {{Number, "7L"}, {Number, ".5"}, {Number, "3."}, {Number, "2.5e-2BD"}},
		"1-1":                              {{Number, "1"}, {Symbol, "-"}, {Number, "1"}},
		"<=>>>>->":                         {{Symbol, "<=>"}, {Symbol, ">>>"}, {Symbol, "->"}},
		`'it''s' "a\"b" r'\n' x'0F'`:       {{String, "it's"}, {String, `a"b`}, {String, `\n`}, {Hex, "0F"}},
		`'\t\101\u00e9\ud83d\ude00\d\%\0'`: {{String, "\tAé😀d\\%\x00"}},
		"a -- b\n/* c /* d */ e */ '--'":   {{Word, "a"}, {String, "--"}},
		"${n} ${sum} ${quote}":             {{Number, "-1.5"}, {String, "1 + 1"}, {String, `'\n${n}`}},
		`'<${quote}>' '\${n}' '$n'`:        {{String, `<'\n${n}>`}, {String, "${n}"}, {String, "$n"}},
	} {
		c := NewCursor("", text, variables)
		var got []token
		for next := c.Next(); next.Kind != EOF; next = c.Next() {
			got = append(got, token{next.Kind, next.Text})
		}
		if c.Err() != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", text, got, c.Err())
		}
	}
}

func TestColumnsCountCharacters(t *testing.T) {
	c := NewCursor("q.sql", "a\r\n'é😀' b", nil)
	if got, want := c.Ahead(2).Position, (fault.Position{File: "q.sql", Line: 2, Column: 6}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheFirstErrorSticks(t *testing.T) {
	c := NewCursor("", "a b", nil)
	c.Expect("(")
	first := c.Err()
	c.Expect("b")
	if first == nil || !reflect.DeepEqual(c.Err(), first) || c.Next().Kind != EOF {
		t.Errorf("after %v: %v, then %v", first, c.Err(), c.Peek())
	}
}
