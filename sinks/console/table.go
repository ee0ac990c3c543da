package console

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/text/width"

	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/sinks"
)

// A tablePrinter draws the first rows of each micro-batch as Spark's show() does.
type tablePrinter struct {
	*printer
	maxRows  int
	truncate bool

	batchID int64
	cells   [][]string // The header, and then the rows.
	rows    int64
}

func (p *tablePrinter) Begin(_ context.Context, batchID int64) (sinks.Batch, error) {
	header := make([]string, len(p.row.Fields))
	for i, field := range p.row.Fields {
		header[i] = printable(field.Name)
	}
	p.batchID, p.cells, p.rows = batchID, [][]string{header}, 0
	return p, nil
}

func (p *tablePrinter) Write(_ context.Context, _ int, rows arrow.RecordBatch) error {
	p.rows += rows.NumRows()
	first := len(p.cells)
	shown := min(int(rows.NumRows()), p.maxRows+1-len(p.cells))
	for i, col := range rows.Columns() {
		display := render.Display(col, p.row.Fields[i].Type, p.request.TimeZone)
		for row := range shown {
			if i == 0 {
				p.cells = append(p.cells, nil)
			}
			p.cells[first+row] = append(p.cells[first+row], p.cell(string(display(nil, row))))
		}
	}
	return nil
}

func (p *tablePrinter) cell(value string) string {
	const maxWidth = 20
	value = printable(value)
	if runes := []rune(value); p.truncate && len(runes) > maxWidth {
		return string(runes[:maxWidth-3]) + "..."
	}
	return value
}

// printable escapes control characters, so that data cannot break the table or send commands to the terminal.
func printable(value string) string {
	var b strings.Builder
	for _, r := range value {
		if unicode.IsControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// columnsOf returns a value's display width in a terminal.
func columnsOf(value string) (columns int) {
	for _, r := range value {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		case !unicode.Is(unicode.Mn, r):
			columns++
		}
	}
	return columns
}

func (p *tablePrinter) Stage(ctx context.Context) (json.RawMessage, error) {
	widths, rule := make([]int, len(p.row.Fields)), "+"
	for i := range widths {
		for _, row := range p.cells {
			widths[i] = max(widths[i], columnsOf(row[i]), 3)
		}
		rule += strings.Repeat("-", widths[i]) + "+"
	}
	if p.request.Streaming {
		fmt.Fprintf(p.out, "Batch: %d\n", p.batchID)
	}
	fmt.Fprintln(p.out, rule)
	for r, row := range p.cells {
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-columnsOf(cell))
			if p.truncate || p.row.Fields[i].Type.IsNumeric() {
				fmt.Fprint(p.out, "|", padding, cell)
			} else {
				fmt.Fprint(p.out, "|", cell, padding)
			}
		}
		fmt.Fprintln(p.out, "|")
		if r == 0 {
			fmt.Fprintln(p.out, rule)
		}
	}
	fmt.Fprintln(p.out, rule)
	if p.rows > int64(p.maxRows) {
		fmt.Fprintf(p.out, "only showing the first %d of %d rows\n", p.maxRows, p.rows)
	}
	if p.request.Streaming {
		fmt.Fprintln(p.out)
	}
	return p.printer.Stage(ctx)
}
