package lex

import "strings"

// An Excerpt is a part of a script that can be parsed again later, without the script's variables.
type Excerpt struct {
	// Text is as it was written, except that each variable has been replaced by its value.
	Text string
	// Substituted holds the values of the tokens that had a variable in them. Any of them may be a secret.
	Substituted []string
}

// Excerpt returns the text from the given token up to the next one that the cursor has not consumed.
func (c *Cursor) Excerpt(first Token) Excerpt {
	next := c.Peek()
	if c.err != nil {
		return Excerpt{}
	}
	var excerpt Excerpt
	var text strings.Builder
	again := scanner{text: c.text[first.offset:next.offset], variables: c.variables}
	end := 0
	for t := again.scan(); t.Kind != EOF && again.err == nil; t = again.scan() {
		text.WriteString(again.text[end:t.offset])
		end = again.offset
		if c.variables == nil || !strings.Contains(t.Source, "${") {
			text.WriteString(t.Source)
			continue
		}
		excerpt.Substituted = append(excerpt.Substituted, t.Text)
		text.WriteString(" " + t.literal() + " ") // The spaces keep it from merging with its neighbours.
	}
	excerpt.Text = strings.TrimSpace(text.String())
	return excerpt
}

// literal returns a token's value in a form that scans to the same token.
func (t Token) literal() string {
	switch t.Kind {
	case String:
		return QuoteString(t.Text)
	case Hex:
		return "x'" + t.Text + "'"
	case Quoted:
		return "`" + strings.ReplaceAll(t.Text, "`", "``") + "`"
	}
	return t.Text
}

// QuoteString returns the string literal for a text.
func QuoteString(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`, "${", `\${`).Replace(text) + "'"
}
