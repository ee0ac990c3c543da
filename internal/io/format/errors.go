package format

import (
	"errors"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// Damaged reports a file that breaks the rules of its format. A cause that has a remedy keeps it.
func (f File) Damaged(cause error) error {
	damaged := f.Unreadable("%w", cause).WithHint("replace or remove the file; if it is still being written, write it elsewhere and then move it in")
	if known, ok := errors.AsType[*fault.Error](cause); ok && known.Hint != "" {
		damaged.Message, damaged.Hint = known.Message, known.Hint
	}
	return damaged
}

// Unmatched reports why the file's schema cannot give the wanted columns. A cause
// that has a remedy is no damage, so ignoreCorruptFiles must not pass over it.
func (f File) Unmatched(cause error) error {
	if known, ok := errors.AsType[*fault.Error](cause); ok && known.Hint != "" {
		return fault.At(fault.Position{File: f.Path}, cause)
	}
	return f.Damaged(cause)
}

// Mismatch reports a column whose type in a file does not widen to the declared one.
func Mismatch(path string, stored, declared *types.Type) error {
	return fault.Failed("", "the column %q is declared as %s, but the file holds %s", path, declared, stored).
		WithHint("declare it as %s, and CAST it in the query", stored)
}
