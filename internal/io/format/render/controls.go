package render

import (
	"fmt"
	"unicode"
)

// AppendForTerminal appends text to buf, and escapes each control character except the tab and the line feed, as in \u001B. Data then
// cannot send commands to a terminal, and JSON keeps its meaning. A byte that is not UTF-8 becomes U+FFFD.
func AppendForTerminal(buf, text []byte) []byte {
	for _, r := range string(text) {
		if unicode.IsControl(r) && r != '\t' && r != '\n' {
			buf = fmt.Appendf(buf, `\u%04X`, r)
		} else {
			buf = append(buf, string(r)...)
		}
	}
	return buf
}
