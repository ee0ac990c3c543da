// Package console is a sink that prints rows: as a table for people, or as JSON lines or CSV for another program.
package console

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/term"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Format is a way to print rows.
type Format string

// The formats. JSONL and CSV print every row and nothing else, except for one CSV header.
const (
	Table Format = "table"
	JSONL Format = "jsonl"
	CSV   Format = "csv"
)

// A Sink prints each micro-batch before it is committed, so after a crash it may print one again.
type Sink struct {
	// Output takes the text. Nil means standard output.
	Output io.Writer
	// Format is Table if it is empty.
	Format Format `option:"format"`
	// NumRows is the maximum number of rows that a table shows of each micro-batch. Zero means 20.
	NumRows int `option:"numRows"`
	// Truncate says whether a table cuts values to 20 characters. Nil means that it does.
	Truncate *bool `option:"truncate"`
}

// Connector lets SQL say USING console, and print to output.
func Connector(output io.Writer) sinks.Connector {
	return sinks.Connector{Name: "console", New: func() sinks.Sink { return &Sink{Output: output} }}
}

// Describe checks the options.
func (s Sink) Describe(context.Context, *arrow.Schema) (sinks.Description, error) {
	formats := []string{string(Table), string(JSONL), string(CSV)}
	switch {
	case s.Format != "" && !slices.Contains(formats, strings.ToLower(string(s.Format))):
		return sinks.Description{}, options.Blame("format",
			fault.Invalid(fault.Position{}, "", "there is no format %q", s.Format).WithHint("%s", fault.Suggest(string(s.Format), formats)))
	case s.NumRows < 0:
		return sinks.Description{}, options.Blame("numRows", fault.Invalid(fault.Position{}, "", "numRows cannot be %d", s.NumRows).
			WithHint("give more than zero"))
	}
	return sinks.Description{Name: "console"}, nil
}

// Open starts a run.
func (s Sink) Open(_ context.Context, request sinks.Request) (sinks.Writer, error) {
	row, err := types.FromSchema(request.Schema)
	if err != nil {
		return nil, err
	}
	output := cmp.Or[io.Writer](s.Output, os.Stdout)
	p := &printer{out: bufio.NewWriterSize(output, 64<<10), toTerminal: isTerminal(output), row: row, request: request}
	switch Format(strings.ToLower(string(s.Format))) {
	case JSONL:
		return jsonPrinter{p}, nil
	case CSV:
		return &csvPrinter{printer: p}, nil
	}
	return &tablePrinter{printer: p, maxRows: cmp.Or(s.NumRows, 20), truncate: s.Truncate == nil || *s.Truncate}, nil
}

// A printer holds what all formats share. Its buffered writer keeps the first error, which Stage reports.
type printer struct {
	sinks.Direct
	out     *bufio.Writer
	row     *types.Type
	request sinks.Request
	// toTerminal means that control characters are escaped. A file or a pipe gets them as they are.
	toTerminal bool
}

func isTerminal(output io.Writer) bool {
	file, isFile := output.(interface{ Fd() uintptr })
	return isFile && term.IsTerminal(int(file.Fd()))
}

func (p *printer) Stage(context.Context) (json.RawMessage, error) { return nil, p.out.Flush() }

// Close prints the rest of what a failed batch had written, so that no line is cut short.
func (p *printer) Close() error { return p.out.Flush() }
