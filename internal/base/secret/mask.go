package secret

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
)

// maskedReference matches a value in a masked text, which is a text that is stored to be compared later. Each value is
// replaced by ${env:NAME#DIGEST}, where the digest is that of the whole original text. The text can thus be recognized later,
// and changing a value gives a different masked text.
var maskedReference = regexp.MustCompile(`\$\{env:([^}\s]+)#([0-9a-f]{16})}`)

// Digest returns the first 8 bytes of a text's SHA-256, in hexadecimal. For a masked text, it is that of the original.
func Digest(text string) string {
	if masked := maskedReference.FindStringSubmatch(text); masked != nil {
		return masked[2]
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// IsMasked reports whether Mask has changed a text.
func IsMasked(text string) bool { return maskedReference.MatchString(text) }

// Mask returns a text as it is to be stored.
func (s *Set) Mask(text string) string {
	if s.IsEmpty() || IsMasked(text) {
		return text
	}
	return s.replace(text, func(variable string) string { return "${env:" + variable + "#" + Digest(text) + "}" })
}

// Unmask puts the variables' current values back into a masked text. If that does not reproduce the original, it returns the
// text still masked.
func (s *Set) Unmask(masked string) string {
	if s.IsEmpty() {
		return masked
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	text := maskedReference.ReplaceAllStringFunc(masked, func(found string) string {
		return s.values[maskedReference.FindStringSubmatch(found)[1]]
	})
	if Digest(text) != Digest(masked) {
		return masked
	}
	return text
}

// IsStringIn reports whether a JSON document has a string that is exactly one of the values.
func (s *Set) IsStringIn(document []byte) bool {
	if s.IsEmpty() {
		return false
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, value := range s.values {
		quoted, _ := json.Marshal(value) // a string always encodes
		if len(value) >= minLength && bytes.Contains(document, quoted) {
			return true
		}
	}
	return false
}
