// Package lines reads text files, which usually have one record on each line. JSON and CSV supply a Syntax, and plain
// text is handled here.
//
// Nothing is guessed from a sample of the records. Each line is first decoded as Spark would, and only a line that fails costs more:
//
//   - A Framer checks whether the record spans several lines, or shares its line with others. If no complete
//     record starts there, only that line is malformed.
//   - A value is tried in other formats. If its meaning depends on a convention, such as the decimal mark, the
//     decoder looks up the table's convention through its Pass.
//
// A large file is divided at offsets where a record certainly starts, and the parts are read concurrently.
package lines

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A Chooser inspects a text, and returns the syntax with which to read it.
type Chooser func(context.Context, *Text) (Syntax, error)

// A Syntax is how one file divides into records.
type Syntax struct {
	// NewDecoder makes a decoder of the wanted columns, which are the fields of a struct.
	NewDecoder func(pass *Pass, wanted *types.Type) Decoder
	// NewFramer is nil if every record is a line.
	NewFramer func(pass *Pass) Framer
	// FramesAll makes the framer find every record, and not only those that fail as lines. The file is then read by one core.
	FramesAll bool
	// Start is where the first record is.
	Start Mark
	// StrictUTF8 makes a record with invalid bytes malformed, if ReplaceInvalid lets them through. Otherwise they become U+FFFD.
	StrictUTF8 bool
	// Notices tell the user where the file is read differently from Spark, and Warnings what may be misread.
	Notices, Warnings []string
}

func (s Syntax) framer(pass *Pass) Framer {
	if s.NewFramer == nil {
		return nil
	}
	return s.NewFramer(pass)
}

// A Framer finds the boundaries of records that are not single lines. It is given the text in order.
type Framer interface {
	// Cut returns the end of the first record in text, and where the next one may start. If it needs more text, next is 0, which
	// must not happen when final is set. If it only skipped something that is not a record, end is -1.
	Cut(text []byte, final bool) (end, next int)
	// Boundary returns the start of a line that is certainly not inside a record, or 0. The window may start anywhere in the text.
	Boundary(window []byte) int
	// Unfinished says what would be wrong if the text ended here, or returns "".
	Unfinished() string
}

// Delimited returns the syntax of records that end with a separator. With none, the whole text is a record.
func Delimited(separator string) Syntax {
	return Syntax{NewFramer: func(*Pass) Framer { return delimited(separator) }, FramesAll: true}
}

type delimited []byte

func (d delimited) Cut(text []byte, final bool) (end, next int) {
	if i := bytes.Index(text, d); i >= 0 && len(d) > 0 {
		return i, i + len(d)
	}
	if final {
		return len(text), len(text)
	}
	return 0, 0
}

func (delimited) Boundary([]byte) int { return 0 }
func (delimited) Unfinished() string  { return "" }

// A Decoder turns records into rows. One goroutine uses it at a time.
type Decoder interface {
	// Decode appends a record's rows to a builder of structs, with NULL for whatever it cannot
	// read. The problem, if there is one, is valid until the next call.
	Decode(record []byte, rows *column.Builder) *Problem
}

// A Problem is what is wrong with a record.
type Problem struct {
	// Offset is the byte of the record at which the problem starts.
	Offset int
	Cause  string
	// Tolerated means that Spark does not count the record as malformed. Its rows
	// are kept in every mode, but since something was lost it is still reported.
	Tolerated bool
	// Rescuable means that nothing is lost if the values that fit no column are kept elsewhere.
	Rescuable bool
	// Fatal, if set, stops the query in every mode.
	Fatal error
}

// TypeMismatch returns the problem of a value that does not have its column's type.
func (f *Times) TypeMismatch(offset int, value []byte, name string, t *types.Type) Problem {
	cause := fmt.Sprintf("cannot read %#.60q as %s for %q", value, t, name)
	if t.IsTimestamp() && f.Patterns[t.Kind] != nil {
		cause += f.Patterns[t.Kind].Explain(column.AsString(value))
	}
	return Problem{Offset: offset, Cause: cause, Rescuable: true}
}

// The modes say what becomes of a malformed record, as in Spark.
const (
	Permissive    = "PERMISSIVE"
	DropMalformed = "DROPMALFORMED"
	FailFast      = "FAILFAST"
)

// DefaultCorruptColumn is the column that takes the text of a malformed record, unless an option names another.
const DefaultCorruptColumn = "_corrupt_record"

// WithoutColumn returns a struct without the named field, and the index that the field had, or -1.
func WithoutColumn(table *types.Type, name string) (*types.Type, int) {
	index := slices.Index(table.Names(), name)
	if index < 0 || name == "" {
		return table, -1
	}
	return types.Struct(slices.Concat(table.Fields[:index], table.Fields[index+1:])...), index
}

// CheckCorruptColumn reports whether the named column, if the table has it, can hold a record's text.
func CheckCorruptColumn(table *types.Type, name string) error {
	if _, i := WithoutColumn(table, name); i >= 0 && table.Fields[i].Type.Kind != types.KindString {
		return fault.Invalid(fault.Position{}, "INVALID_CORRUPT_RECORD_TYPE",
			"the column %q takes the text of malformed records, so it must be a STRING and not %s", name, table.Fields[i].Type)
	}
	return nil
}

// Plain returns the Chooser for plain text, in which every record is a row with one string.
func Plain(syntax Syntax) Chooser {
	syntax.NewDecoder = func(_ *Pass, wanted *types.Type) Decoder { return textDecoder{len(wanted.Fields) > 0} }
	return func(context.Context, *Text) (Syntax, error) { return syntax, nil }
}

type textDecoder struct{ wanted bool }

func (d textDecoder) Decode(line []byte, rows *column.Builder) *Problem {
	if d.wanted {
		rows.Child(0).AppendBytes(line)
	}
	rows.EndStruct()
	return nil
}
