// Package rowcodec holds what Avro and Protobuf share as formats that encode one row at a time.
//
// An encoder looks at an array's type once, and returns an Appender that is then called for each row.
// An error in a nested value names the path of its field.
package rowcodec

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// An Appender adds the encoding of a row to buf, or says why the schema cannot hold it.
type Appender = func(buf []byte, row int) ([]byte, error)

// Fixed returns an encoder of fixed-width arrays that calls add with a row's value, which must not be NULL.
func Fixed[T any](add func(buf []byte, value T) ([]byte, error)) func(arrow.Array) Appender {
	return func(arr arrow.Array) Appender {
		values := column.Values[T](arr)
		return func(buf []byte, row int) ([]byte, error) { return add(buf, values[row]) }
	}
}

// Bytes is Fixed for arrays of strings or binaries.
func Bytes(add func(buf, value []byte) ([]byte, error)) func(arrow.Array) Appender {
	return func(arr arrow.Array) Appender {
		values := column.StringsOf(arr)
		return func(buf []byte, row int) ([]byte, error) { return add(buf, values.Bytes(row)) }
	}
}

// A fieldError is an error with the path of the field in which it occurred.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return fmt.Sprintf("in the field %.200s, %v", e.path, e.err) }

// InField adds a field's name to an error. If the error already has a path, the name goes in front of it.
func InField(name string, err error) error {
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{name + "." + inner.path, inner.err}
	}
	return &fieldError{name, err}
}
