package render

import (
	"fmt"
	"unicode"
)

// AppendForTerminal adds text to buf with each control character but the tab and the line feed as an escape
// such as \u001B, so that data cannot command a terminal. JSON keeps its meaning. A byte that is not UTF-8 becomes U+FFFD.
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
