package stream

import (
	"crypto/rand"
	"fmt"
)

// newID returns a random UUID.
func newID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // It is documented never to fail.
	return uuid(b)
}

// uuid spells 16 bytes as a UUID of version 4.
func uuid(b [16]byte) string {
	b[6] = b[6]&0x0F | 0x40
	b[8] = b[8]&0x3F | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
