// Package textfile writes a query's rows to a folder of JSON, CSV or plain text files, exactly once.
//
// The folder needs no log to be read: it never shows a partial file, and never
// the same rows twice. The files of one micro-batch appear one by one.
package textfile

import (
	"cmp"
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
	"github.com/arrowstream/arrowstream/sinks/internal/filesink"
)

// A Format is a text file format.
type Format string

// The formats.
const (
	JSON Format = "json"
	CSV  Format = "csv"
	// Text takes one string column, besides those that it is partitioned by.
	Text Format = "text"
)

// A Sink appends to a folder. Only Format and Path are needed.
type Sink struct {
	Format Format
	// Path is the folder, which is created if need be.
	Path string `option:"path"`
	// Compression is none, gzip or zstd. Empty means none.
	Compression string `option:"compression"`
	// PartitionBy names the columns that go into folders' names, as in day=2024-01-31, and not into the files.
	PartitionBy []string `option:"partitionBy"`
	// MaxRecordsPerFile is the maximum number of rows in a file. Zero means no limit.
	MaxRecordsPerFile int64 `option:"maxRecordsPerFile" zero:"allowed"`
	// Shared lets a new stream write to a folder that holds another's output. That is
	// otherwise refused, since it usually means a lost checkpoint and rows written twice.
	Shared bool `option:"shared"`
	// LineSeparator ends each row. Empty means a line feed.
	LineSeparator string `option:"lineSep"`
	// Encoding can only be UTF-8, which is the default.
	Encoding string `option:"encoding,charset"`

	// The fields from here on are for JSON and CSV.

	// DateFormat, TimestampFormat and TimestampNTZFormat are patterns such as "dd/MM/yyyy HH:mm". Empty means ISO 8601.
	DateFormat         string `option:"dateFormat"`
	TimestampFormat    string `option:"timestampFormat"`
	TimestampNTZFormat string `option:"timestampNTZFormat"`
	// TimeZone is the one in which timestamps are shown. Empty means the session's.
	TimeZone string `option:"timeZone"`

	// IgnoreNullFields leaves the NULL fields out of JSON. Nil means true.
	IgnoreNullFields *bool `option:"ignoreNullFields"`

	// The fields from here on are for CSV.

	// Header starts each file with the columns' names.
	Header bool `option:"header"`
	// Separator is the text between fields. Empty means a comma.
	Separator string `option:"sep,delimiter"`
	// Quote is the character around a field that needs it. Nil means a double quote, and an empty string none.
	Quote *string `option:"quote"`
	// Escape is the character that precedes a quote inside a quoted field. Empty means
	// a backslash, as in Spark; RFC 4180 uses a quote.
	Escape   string `option:"escape"`
	QuoteAll bool   `option:"quoteAll"`
	// NullValue is the text for NULL.
	NullValue string `option:"nullValue" zero:"allowed"`
	// IgnoreLeadingWhiteSpace and IgnoreTrailingWhiteSpace drop the spaces around a field.
	IgnoreLeadingWhiteSpace  bool `option:"ignoreLeadingWhiteSpace"`
	IgnoreTrailingWhiteSpace bool `option:"ignoreTrailingWhiteSpace"`
	// EscapeFormulas prefixes an apostrophe to a string that a spreadsheet would run as a formula. It
	// also makes the quote the default escape character, since spreadsheets understand no other.
	EscapeFormulas bool `option:"escapeFormulas"`
}

// Connectors lets SQL say USING json, csv and text for a sink.
func Connectors() []sinks.Connector {
	var connectors []sinks.Connector
	for _, f := range []Format{JSON, CSV, Text} {
		connectors = append(connectors, sinks.Connector{Name: string(f), New: func() sinks.Sink { return &Sink{Format: f} }})
	}
	return connectors
}

// AcceptsOption reports whether an option means anything for the sink's format.
func (s Sink) AcceptsOption(name string) bool {
	switch name {
	case "path", "compression", "partitionBy", "maxRecordsPerFile", "shared", "lineSep", "encoding":
		return true
	case "dateFormat", "timestampFormat", "timestampNTZFormat", "timeZone":
		return s.Format != Text
	case "ignoreNullFields":
		return s.Format == JSON
	}
	return s.Format == CSV
}

// Describe checks the options, and that the format can hold the schema's types.
func (s Sink) Describe(ctx context.Context, schema *arrow.Schema) (sinks.Description, error) {
	to, err := s.folder(ctx, schema, time.UTC)
	return filesink.Describe(string(s.Format), s.Path, to), err
}

// Open starts one run of a query.
func (s Sink) Open(ctx context.Context, request sinks.Request) (sinks.Writer, error) {
	to, err := s.folder(ctx, request.Schema, request.TimeZone)
	if err != nil {
		return nil, err
	}
	return filesink.Open(ctx, to, request)
}

func (s Sink) folder(ctx context.Context, schema *arrow.Schema, zone *time.Location) (filesink.Folder, error) {
	files, err := fanout.Check(ctx, string(s.Format), s.Path, schema, s.PartitionBy, s.MaxRecordsPerFile)
	if err != nil {
		return filesink.Folder{}, err
	}
	syntax, err := s.syntax(files.Layout.Stored, zone)
	if err != nil {
		return filesink.Folder{}, err
	}
	chosen, err := fanout.Compression("text", cmp.Or(s.Compression, "none"), compressions)
	files.NewEncoder = func() (fanout.Encoder, error) {
		compressor, err := chosen.create()
		return &encoder{syntax: syntax, compressor: compressor}, err
	}
	return filesink.Folder{Options: files, Extension: syntax.extension + chosen.extension, Shared: s.Shared}, err
}
