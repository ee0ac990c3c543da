package csv

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
)

// Printing says how rows become records.
type Printing struct {
	Dialect
	Times render.JSONOptions
	// Null is the text for NULL.
	Null     string
	QuoteAll bool
	// GuardFormulas puts an apostrophe before a string that a spreadsheet would evaluate.
	GuardFormulas bool
}

// Records returns an Appender that prints a row of columns, which are the fields of the struct t, without a line ending.
func (p *Printing) Records(columns []arrow.Array, t *types.Type) render.Appender {
	printers, valid := make([]render.Appender, len(columns)), make([]column.Validity, len(columns))
	for i, col := range columns {
		printers[i], valid[i] = p.printer(col, t.Fields[i].Type), column.Valid(col)
	}
	var value []byte
	null := []byte(p.Null)
	return func(record []byte, row int) []byte {
		for i, printer := range printers {
			if i > 0 {
				record = append(record, p.Separator...)
			}
			if !valid[i].Null(row) {
				value = printer(value[:0], row)
				record = p.appendField(record, value, t.Fields[i].Type.Kind == types.KindString)
			} else if p.Null != "" || p.QuoteAll {
				record = p.appendField(record, null, false)
			}
		}
		return record
	}
}

// Header prints the names of a struct's fields.
func (p *Printing) Header(t *types.Type) (record []byte) {
	for i, f := range t.Fields {
		if i > 0 {
			record = append(record, p.Separator...)
		}
		record = p.appendField(record, []byte(f.Name), true)
	}
	return record
}

func (p *Printing) printer(arr arrow.Array, t *types.Type) render.Appender {
	switch {
	case t.Kind == types.KindDate || t.IsTimestamp():
		quoted := render.JSON(arr, t, p.Times)
		return func(buf []byte, row int) []byte {
			start := len(buf)
			buf = quoted(buf, row)
			return slices.Delete(buf[:len(buf)-1], start, start+1)
		}
	case t.Kind == types.KindBinary:
		return render.Display(arr, t, p.Times.TimeZone)
	}
	return render.Text(arr, t, p.Times.TimeZone)
}

// appendField appends a value, in quotes if it needs them. It may modify value.
func (p *Printing) appendField(record, value []byte, isText bool) []byte {
	if p.TrimLeading {
		value = trimLeft(value)
	}
	if p.TrimTrailing {
		value = trimRight(value)
	}
	// A spreadsheet may split on a different separator than ours, but never inside quotes, so guarded text is always quoted.
	guarded := p.GuardFormulas && isText
	if guarded && isFormula(value) {
		value = slices.Insert(value, 0, '\'')
	}
	quoted := p.QuoteAll || guarded || len(trimLeft(value)) == 0 || bytes.IndexByte(value, p.Quote) >= 0 || bytes.ContainsAny(value, "\r\n") ||
		strings.Contains(column.AsString(value), p.Separator)
	if !quoted || p.Quote == 0 {
		return append(record, value...)
	}
	escape := cmp.Or(p.Escape, '\\')
	record = append(record, p.Quote)
	for _, b := range value {
		if b == p.Quote || b == escape {
			record = append(record, escape)
		}
		record = append(record, b)
	}
	return append(record, p.Quote)
}

// isFormula reports whether a spreadsheet would evaluate a value. It follows OWASP's list, and allows for leading spaces.
func isFormula(value []byte) bool {
	value = bytes.TrimLeft(value, " ")
	return len(value) > 0 && strings.IndexByte("=+-@\t\r\n", value[0]) >= 0
}
