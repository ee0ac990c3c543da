package textfile

import (
	"cmp"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/csv"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
)

// A syntax is a sink's format with its options parsed.
type syntax struct {
	extension, lineEnd string
	header             []byte
	rows               func(column.Batch) render.Appender
}

func (s Sink) syntax(table *types.Type, zone *time.Location) (*syntax, error) {
	if charset := strings.ToLower(s.Encoding); charset != "" && charset != "utf-8" && charset != "utf8" {
		return nil, options.Blame("encoding", invalid("", "files cannot be written in %s", s.Encoding).
			WithHint("leave the option out, for UTF-8"))
	}
	for i, f := range table.Fields {
		if table.Index(f.Name) != i {
			return nil, invalid("COLUMN_ALREADY_EXISTS", "two columns are named %q", f.Name).WithHint("rename one with AS")
		}
	}
	values, err := s.values(zone)
	if err != nil {
		return nil, err
	}
	made := &syntax{extension: "." + string(s.Format), lineEnd: cmp.Or(s.LineSeparator, "\n")}
	switch s.Format {
	case JSON:
		made.rows = func(b column.Batch) render.Appender { return render.Objects(b.Columns, table, values) }
	case CSV:
		printing, err := s.printing(values)
		if s.Header {
			made.header = append(printing.Header(table), made.lineEnd...)
		}
		made.rows = func(b column.Batch) render.Appender { return printing.Records(b.Columns, table) }
		return made, cmp.Or(err, csv.CheckSchema(table))
	case Text:
		if len(table.Fields) != 1 || table.Fields[0].Type.Kind != types.KindString {
			return nil, invalid("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", "text files hold one STRING column, and the query gives %s", table).
				WithHint("join the columns, as with concat_ws or to_json; or write csv")
		}
		made.extension, made.rows = ".txt", plainText
	default:
		return nil, invalid("", "there is no text format %q", s.Format).WithHint("choose from json, csv, text")
	}
	return made, nil
}

// plainText writes the only column as it is, and NULL as an empty line.
func plainText(b column.Batch) render.Appender {
	valid := column.Valid(b.Columns[0])
	appendValue := render.Text(b.Columns[0], types.String, nil)
	return func(line []byte, row int) []byte {
		if valid.Null(row) {
			return line
		}
		return appendValue(line, row)
	}
}

func (s Sink) values(zone *time.Location) (values render.JSONOptions, err error) {
	values = render.JSONOptions{TimeZone: zone, Exact: true, KeepNulls: s.IgnoreNullFields != nil && !*s.IgnoreNullFields}
	if s.TimeZone != "" {
		if values.TimeZone, err = text.ParseZone(s.TimeZone); err != nil {
			return values, options.Fault("timeZone", err)
		}
	}
	for _, option := range []struct {
		name, value string
		pattern     **text.Pattern
	}{
		{"dateFormat", s.DateFormat, &values.DateFormat}, {"timestampFormat", s.TimestampFormat, &values.TimestampFormat},
		{"timestampNTZFormat", s.TimestampNTZFormat, &values.TimestampNTZFormat},
	} {
		if option.value == "" {
			continue
		}
		if *option.pattern, err = text.CompilePattern(option.value); err != nil {
			return values, options.Fault(option.name, err)
		}
	}
	return values, nil
}

func (s Sink) printing(times render.JSONOptions) (*csv.Printing, error) {
	dialect, err := csv.NewDialect(s.Separator, s.Quote, s.Escape, "")
	dialect.TrimLeading, dialect.TrimTrailing = s.IgnoreLeadingWhiteSpace, s.IgnoreTrailingWhiteSpace
	if s.EscapeFormulas {
		dialect.Escape = cmp.Or(dialect.Escape, dialect.Quote)
		if err == nil && (dialect.Quote != '"' || dialect.Escape != '"') {
			err = options.Blame("escapeFormulas",
				invalid("", "a value could break out of its cell, since spreadsheets know no other quote or escape than \"").
					WithHint("leave the options quote and escape out"))
		}
	}
	return &csv.Printing{Dialect: dialect, Times: times, Null: s.NullValue, QuoteAll: s.QuoteAll, GuardFormulas: s.EscapeFormulas}, err
}

func invalid(condition, format string, args ...any) *fault.Error {
	return fault.Invalid(fault.Position{}, condition, format, args...)
}
