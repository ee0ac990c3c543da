package format

import (
	"errors"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// Damaged returns the error for a file that violates its format. If the cause has its own hint, that is kept.
func (f File) Damaged(cause error) error {
	damaged := f.Unreadable("%w", cause).
		WithHint("replace or remove the file; if it is still being written, write it elsewhere and then move it in")
	if known, ok := errors.AsType[*fault.Error](cause); ok && known.Hint != "" {
		damaged.Message, damaged.Hint = known.Message, known.Hint
	}
	return damaged
}

// Unmatched returns the error for a file whose schema cannot supply the wanted columns. A cause that has a hint is
// not corruption, so it is not reported as Damaged, which ignoreCorruptFiles would skip.
func (f File) Unmatched(cause error) error {
	if known, ok := errors.AsType[*fault.Error](cause); ok && known.Hint != "" {
		return fault.At(fault.Position{File: f.Path}, cause)
	}
	return f.Damaged(cause)
}

// Mismatch returns the error for a column whose type in a file cannot be widened to the declared type.
func Mismatch(path string, stored, declared *types.Type) error {
	return fault.Failed("", "the column %q is declared as %s, but the file holds %s", path, declared, stored).
		WithHint("declare it as %s, and CAST it in the query", stored)
}
