package socket

import (
	"bytes"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/inbox"
)

const maxLineBytes = 16 << 20

// lines splits text into lines as Java's readLine does: at LF, CR or CRLF.
type lines struct {
	request sources.Request
	values  *column.Builder
	// begun is the unfinished line. Once it is tooLong, all further text is ignored.
	begun   []byte
	tooLong bool
	afterCR bool
}

func newLines(request sources.Request) *lines {
	return &lines{request: request, values: newValues()}
}

func newValues() *column.Builder {
	return column.NewBuilder(column.Heap(), arrow.BinaryTypes.String, 0)
}

func (l *lines) write(text []byte) {
	for len(text) > 0 {
		if l.afterCR && text[0] == '\n' {
			text = text[1:]
		}
		end := bytes.IndexAny(text, "\r\n")
		l.afterCR = end >= 0 && text[end] == '\r'
		if end < 0 {
			l.extend(text)
			return
		}
		l.extend(text[:end])
		l.endLine()
		text = text[end+1:]
	}
}

func (l *lines) extend(text []byte) {
	l.tooLong = l.tooLong || len(l.begun)+len(text) > maxLineBytes
	if !l.tooLong {
		l.begun = append(l.begun, text...)
	}
}

func (l *lines) endLine() {
	switch {
	case l.tooLong:
	case utf8.Valid(l.begun):
		l.values.AppendBytes(l.begun)
	default:
		l.values.AppendString(string([]rune(string(l.begun))))
	}
	l.begun = l.begun[:0]
}

// end handles a last line without a terminator. It is complete only if the server closed the connection cleanly.
func (l *lines) end(orderly bool) {
	switch {
	case len(l.begun) == 0, l.tooLong:
	case orderly:
		l.endLine()
	default:
		l.request.Malformed(errors.New("a line from a socket was dropped: the connection broke in the middle of it"))
	}
}

// take returns the lines that have ended since it was last called, if there are any.
func (l *lines) take(arrived time.Time) (batch inbox.Batch, ok bool) {
	rows := column.Batch{Rows: l.values.Len()}
	if rows.Rows == 0 {
		return batch, false
	}
	rows.Columns = []arrow.Array{l.values.Finish()}
	l.values = newValues()
	if schema := l.request.Schema; schema.NumFields() > 1 {
		times, col := column.NewFixed[int64](column.Heap(), schema.Field(1).Type, rows.Rows, nil)
		for i := range times {
			times[i] = arrived.UnixMilli() * 1000
		}
		rows = rows.With(col)
	}
	size := len(column.StringsOf(rows.Columns[0]).Data) + 12*rows.Rows
	return inbox.Batch{Rows: column.Record(column.Heap(), l.request.Schema, rows), Size: int64(size)}, true
}
