package lines

import (
	"bytes"
	"cmp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

const byteOrderMark = "\uFEFF"

// ParseCharset looks a name up in IANA's registry, and then among the web's labels, such as cp1252. It returns nil for UTF-8.
func ParseCharset(name string) (encoding.Encoding, error) {
	label := strings.ToUpper(strings.ReplaceAll(name, "_", "-"))
	charset, _ := ianaindex.IANA.Encoding(label)
	if charset == nil {
		charset, _ = htmlindex.Get(label)
	}
	for _, unlisted := range utf32.All {
		if own, _ := ianaindex.IANA.Name(unlisted); own == label {
			charset = unlisted
		}
	}
	switch {
	case charset == nil || charset == encoding.Replacement:
		return nil, fault.Invalid(fault.Position{}, "INVALID_PARAMETER_VALUE.CHARSET", "the encoding %q is not supported", name).
			WithHint("give one such as UTF-8, UTF-16LE, ISO-8859-1 or windows-1251; or convert the files, as with iconv")
	case charset == unicode.UTF8 || strings.HasSuffix(label, "ASCII"):
		return nil, nil
	}
	return charset, nil
}

// newDecoder returns the decoder for a file that starts with head. A byte-order mark takes precedence over the given charset.
func newDecoder(head string, given encoding.Encoding) transform.Transformer {
	if strings.HasPrefix(head, "\xff\xfe\x00\x00") || strings.HasPrefix(head, "\x00\x00\xfe\xff") {
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM).NewDecoder() // which BOMOverride does not know
	}
	return unicode.BOMOverride(cmp.Or(given, encoding.Nop).NewDecoder())
}

// firstInvalid returns the offset in decoded text of the first bytes that were invalid in the file's charset, or -1.
func (t *Text) firstInvalid(text []byte) int {
	switch {
	case t.isRecoded:
		return bytes.Index(text, []byte("\uFFFD")) // which the decoder has put in their place
	case utf8.Valid(text):
		return -1
	}
	return bytes.IndexRune(text, utf8.RuneError)
}
