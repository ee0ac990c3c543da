// Package names makes and compares the names that a checkpoint stores. Its results are part of the checkpoint's format.
package names

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Unique returns name if that is not taken, and otherwise the first of name#2, name#3 and so on that is not.
func Unique(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = Numbered(name, n)
	}
	return free
}

// Numbered returns the name that Unique gives to the nth of its kind.
func Numbered(name string, n int) string { return fmt.Sprintf("%s#%d", name, n) }

// UniqueColumn is like Unique, but gives name_2 and so on, which SQL need not quote.
func UniqueColumn(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = name + "_" + strconv.Itoa(n)
	}
	return free
}

// Plain joins the words of a text with underscores, so that avg(price) becomes avg_price.
func Plain(text string) string {
	isSeparator := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return strings.Join(strings.FieldsFunc(text, isSeparator), "_")
}

// Digest returns a hash of a text, as 16 hexadecimal digits.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// DigestSet returns a digest of some texts that depends neither on their order nor on repeats. It sorts texts in place.
func DigestSet(texts []string) string { return Digest(strings.Join(SortedSet(texts), "\n")) }

// SortedSet sorts texts in place, and returns them without repeats.
func SortedSet(texts []string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}

// Common returns the elements of these that are also in those.
func Common(these, those []string) []string {
	return slices.DeleteFunc(slices.Clone(these), func(name string) bool { return !slices.Contains(those, name) })
}
