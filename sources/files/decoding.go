package files

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/shared"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/arrowfile"
	"github.com/arrowstream/arrowstream/internal/io/format/avrofile"
	"github.com/arrowstream/arrowstream/internal/io/format/csv"
	"github.com/arrowstream/arrowstream/internal/io/format/jsonl"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
	"github.com/arrowstream/arrowstream/internal/io/format/parquet"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// binaries are the self-describing formats, whose files contain their own schema.
var binaries = map[Format]struct {
	infer  func(context.Context, format.File) (*types.Type, error)
	reader func(format.Scan) format.Reader
}{
	Parquet: {parquet.InferSchema, func(scan format.Scan) format.Reader { return parquet.NewReader(scan) }},
	Avro:    {avrofile.InferSchema, func(scan format.Scan) format.Reader { return avrofile.NewReader(scan) }},
	Arrow:   {arrowfile.InferSchema, func(scan format.Scan) format.Reader { return arrowfile.NewReader(scan) }},
}

// A decoding is a source's format with its options parsed.
type decoding struct {
	format Format
	lines  lines.Options
	json   jsonl.Options
	csv    csv.Options
	text   lines.Syntax
}

func (s Source) decoding(ctx context.Context) (*decoding, error) {
	d := &decoding{format: s.Format}
	dialect, err := choice("dialect", s.Dialect, "auto", "spark")
	if err != nil || !s.Format.isText() {
		return d, err
	}
	auto := dialect == "auto"
	mode, err := choice("mode", s.Mode, lines.Permissive, lines.DropMalformed, lines.FailFast)
	if err != nil {
		return nil, err
	}
	d.lines.ReplaceInvalid = !auto || s.Mode != ""
	if s.Encoding != "" {
		if d.lines.Charset, err = lines.ParseCharset(s.Encoding); err != nil {
			return nil, options.Fault("encoding", err)
		}
	}
	if s.Format == Text {
		if s.WholeText {
			d.text = lines.Delimited("")
		} else if s.separator() != "" {
			d.text = lines.Delimited(s.separator())
		}
		return d, nil
	}
	d.lines.Mode = mode
	d.lines.CorruptColumn = cmp.Or(s.ColumnNameOfCorruptRecord, lines.DefaultCorruptColumn)
	d.lines.RescueColumn = s.RescuedDataColumn
	if d.lines.Quarantine, err = s.quarantine(ctx); err != nil {
		return nil, options.Fault("badRecordsPath", err)
	}
	times, err := s.times(ctx)
	if err != nil {
		return nil, err
	}
	d.json = s.jsonOptions(times, auto)
	d.csv, err = s.csvOptions(times, auto)
	return d, err
}

// separator returns the custom line separator. It returns "" for LF, CR and CRLF, since the default accepts all three.
func (s Source) separator() string {
	if s.LineSeparator == "\n" || s.LineSeparator == "\r\n" || s.LineSeparator == "\r" {
		return ""
	}
	return s.LineSeparator
}

// quarantine returns the function that creates a split's file in badRecordsPath. The
// file's name depends only on the split, so reading the split again replaces the file.
func (s Source) quarantine(ctx context.Context) (func(context.Context, format.File, int) (lines.Upload, error), error) {
	if s.BadRecordsPath == "" {
		return nil, nil
	}
	store, err := objstore.At(ctx, s.BadRecordsPath)
	return func(ctx context.Context, file format.File, split int) (lines.Upload, error) {
		id := xxh3.HashString(fmt.Sprint(file.Path, "\x00", file.Size, file.Modified.UnixMicro()))
		return store.Create(ctx, fmt.Sprintf("%.50s-%016x-%d.json", filepath.Base(file.Path), id, split))
	}, err
}

func (s Source) times(ctx context.Context) (times lines.Times, err error) {
	times.Policy, _ = text.ParsePolicy(shared.From(ctx).TimeParserPolicy) // without one, it gives the default
	for _, option := range [][2]string{
		{"timeZone", s.TimeZone},
		{"dateFormat", s.DateFormat},
		{"timestampFormat", s.TimestampFormat},
		{"timestampNTZFormat", s.TimestampNTZFormat},
	} {
		if name, value := option[0], option[1]; value != "" {
			if err := times.Set(name, value); err != nil {
				return times, options.Fault(name, err)
			}
		}
	}
	return times, nil
}

func isTrue(option *bool) bool  { return option != nil && *option }
func isFalse(option *bool) bool { return option != nil && !*option }

func (s Source) jsonOptions(times lines.Times, auto bool) jsonl.Options {
	return jsonl.Options{
		Leniency: jsonl.Leniency{
			Comments: s.AllowComments, UnquotedKeys: s.AllowUnquotedFieldNames, LeadingZeros: s.AllowNumericLeadingZeros,
			Controls: s.AllowUnquotedControlChars, AnyEscape: s.AllowBackslashEscapingAnyCharacter,
			NoSingleQuotes: isFalse(s.AllowSingleQuotes), NoNonFinite: isFalse(s.AllowNonNumericNumbers),
		},
		Times: times, MultiLine: isTrue(s.MultiLine), LineSeparator: s.separator(), PrimitivesAsString: s.PrimitivesAsString,
		AutoLayout: auto && s.MultiLine == nil, AutoValues: auto,
	}
}

func (s Source) csvOptions(times lines.Times, auto bool) (o csv.Options, err error) {
	if _, err := choice("decimalSeparator", s.DecimalSeparator, ".", ","); err != nil {
		return o, err
	}
	o = csv.Options{
		Header:        isTrue(s.Header),
		CheckHeader:   isFalse(s.EnforceSchema),
		MultiLine:     isTrue(s.MultiLine),
		LineSeparator: s.separator(),
		Times:         times,
		Null:          s.NullValue,
		Empty:         s.EmptyValue,
		NaN:           s.NaNValue,
		Inf:           s.PositiveInf,
		NegativeInf:   s.NegativeInf,
		DecimalMark:   s.DecimalSeparator,
	}
	o.Dialect, err = csv.NewDialect(s.Separator, s.Quote, s.Escape, s.Comment)
	o.TrimLeading = isTrue(s.IgnoreLeadingWhiteSpace)
	o.TrimTrailing = s.IgnoreTrailingWhiteSpace
	if !auto {
		o.Escape = cmp.Or(o.Escape, '\\')
		return o, err
	}
	o.Auto = csv.Auto{
		Separator: s.Separator == "", TrimLeading: s.IgnoreLeadingWhiteSpace == nil, Escape: s.Escape == "",
		MultiLine: s.MultiLine == nil, Header: s.Header == nil, Order: s.EnforceSchema == nil, Rest: true,
	}
	return o, err
}

// check reports whether the format can hold the fields of a struct.
func (d *decoding) check(schema *types.Type) error {
	for _, name := range []string{d.lines.CorruptColumn, d.lines.RescueColumn} {
		if err := lines.CheckCorruptColumn(schema, name); err != nil {
			return err
		}
	}
	switch d.format {
	case JSON:
		return jsonl.CheckType(schema)
	case CSV:
		return csv.CheckSchema(schema)
	}
	return nil
}

func (d *decoding) reader(scan format.Scan) (format.Reader, error) {
	if !d.format.isText() {
		return binaries[d.format].reader(scan), nil
	}
	stored := d.lines.Stored(scan.Table)
	reader := lines.NewReader(scan, d.chooser(stored, scan.TimeZone), d.lines)
	if d.format == Text {
		return reader, checkText(stored, 1)
	}
	return reader, nil
}

// chooser returns the lines.Chooser for a text format. zone is the session's time zone.
func (d *decoding) chooser(stored *types.Type, zone *time.Location) lines.Chooser {
	json, csv := d.json, d.csv
	json.Times.Zone = cmp.Or(json.Times.Zone, zone)
	csv.Times.Zone = json.Times.Zone
	switch d.format {
	case JSON:
		return json.Chooser(stored)
	case CSV:
		return csv.Chooser(stored)
	}
	return lines.Plain(d.text)
}

// checkText checks that a text table has a STRING column, and at most maxColumns columns.
func checkText(schema *types.Type, maxColumns int) error {
	if len(schema.Fields) == 0 || len(schema.Fields) > maxColumns ||
		!slices.ContainsFunc(schema.Fields, func(f types.Field) bool { return f.Type.Kind == types.KindString }) {
		return invalid("a table of text has one column, of type STRING, besides those of its partitions").
			WithHint("declare (value STRING), or no columns")
	}
	return nil
}
