package vector

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// Texts reads a string or binary array whether or not it is a dictionary.
type Texts struct {
	column.Strings
	// Codes is nil for a plain array.
	Codes []int32
}

// TextsOf borrows the buffers of arr.
func TextsOf(arr arrow.Array) Texts {
	if dict, ok := column.DictOf(arr); ok {
		return Texts{column.StringsOf(dict.Values), dict.Codes}
	}
	return Texts{Strings: column.StringsOf(arr)}
}

// At returns the bytes of a row.
func (t *Texts) At(row int32) []byte {
	if t.Codes != nil {
		row = t.Codes[row]
	}
	return t.Data[t.Offsets[row]:t.Offsets[row+1]]
}
