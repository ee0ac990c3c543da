package console

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/sinks"
)

// printLines writes a line for each of n rows. It flushes at the end of a line, since another output may print next.
func (p *printer) printLines(n int, line render.Appender) error {
	for row := range n {
		text := line(p.out.AvailableBuffer(), row)
		if p.toTerminal {
			text = render.AppendForTerminal(nil, text)
		}
		if _, err := p.out.Write(append(text, '\n')); err != nil {
			return err
		}
	}
	return p.out.Flush()
}

type jsonPrinter struct{ *printer }

func (p jsonPrinter) Begin(context.Context, int64) (sinks.Batch, error) { return p, nil }

func (p jsonPrinter) Write(_ context.Context, _ int, rows arrow.RecordBatch) error {
	a, n := column.Heap(), int(rows.NumRows())
	defer a.Reset()
	objects := column.NewStruct(a, arrow.StructOf(rows.Schema().Fields()...), n, rows.Columns(), nil)
	return p.printLines(n, render.JSON(objects, p.row, render.JSONOptions{TimeZone: p.request.TimeZone, KeepNulls: true, Exact: true}))
}

// A csvPrinter follows RFC 4180. NULL is an empty field, and an empty string is two quotes. People open
// its output in spreadsheets, so it prefixes an apostrophe to a string that would run as a formula.
type csvPrinter struct {
	*printer
	wroteHeader bool
}

func (p *csvPrinter) Begin(context.Context, int64) (sinks.Batch, error) {
	if p.wroteHeader {
		return p, nil
	}
	p.wroteHeader = true
	return p, p.printLines(1, func(line []byte, _ int) []byte {
		for i, field := range p.row.Fields {
			line = appendField(separate(line, i), escapeFormula([]byte(field.Name)))
		}
		return line
	})
}

func (p *csvPrinter) Write(_ context.Context, _ int, rows arrow.RecordBatch) error {
	values := make([]render.Appender, rows.NumCols())
	valid := make([]column.Validity, rows.NumCols())
	for i, col := range rows.Columns() {
		t := p.row.Fields[i].Type
		values[i] = render.Text(col, t, p.request.TimeZone)
		valid[i] = column.Valid(col)
		if t.IsNested() {
			values[i] = render.JSON(col, t, render.JSONOptions{TimeZone: p.request.TimeZone, KeepNulls: true, Exact: true})
		} else if t.Kind == types.KindBinary {
			values[i] = render.Display(col, t, p.request.TimeZone)
		} else if t.Kind == types.KindString {
			plain := values[i]
			values[i] = func(empty []byte, row int) []byte { return escapeFormula(plain(empty, row)) }
		}
	}
	var text []byte
	return p.printLines(int(rows.NumRows()), func(line []byte, row int) []byte {
		for i, value := range values {
			line = separate(line, i)
			if !valid[i].Null(row) {
				text = value(text[:0], row)
				line = appendField(line, text)
			}
		}
		return line
	})
}

// signedNumber matches strings that start like a formula, but that a spreadsheet reads as a number.
var signedNumber = regexp.MustCompile(`^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// escapeFormula prefixes an apostrophe to a string that a spreadsheet would run as
// a formula. It looks past leading white space, which some spreadsheets trim.
func escapeFormula(text []byte) []byte {
	start := 0
	for start < len(text) && text[start] <= ' ' {
		start++
	}
	if start == len(text) || strings.IndexByte("=+-@", text[start]) < 0 || signedNumber.Match(text) {
		return text
	}
	return slices.Insert(text, 0, '\'')
}

func separate(line []byte, field int) []byte {
	if field > 0 {
		return append(line, ',')
	}
	return line
}

func appendField(line, text []byte) []byte {
	if len(text) > 0 && !bytes.ContainsAny(text, ",\"\r\n") {
		return append(line, text...)
	}
	line = append(line, '"')
	for _, c := range text {
		line = append(line, c)
		if c == '"' {
			line = append(line, c)
		}
	}
	return append(line, '"')
}
