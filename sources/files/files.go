// Package files reads a folder of JSON, CSV, Parquet, Avro, Arrow or text files, once or as a stream.
//
// A stream takes each file once, by its name, oldest first, and stops if one
// changes after that. So write a file elsewhere, or under a name that starts with
// a dot or an underscore, and then move it in.
package files

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources"
)

// A Format is how files hold rows.
type Format string

// The formats.
const (
	JSON    Format = "json"
	CSV     Format = "csv"
	Parquet Format = "parquet"
	// Avro is the object container format.
	Avro Format = "avro"
	// Arrow is the IPC file format, which is also Feather 2, or the IPC streaming format.
	Arrow Format = "arrow"
	// Text has one string column, with a row for each line.
	Text Format = "text"
)

var formats = []Format{JSON, CSV, Parquet, Avro, Arrow, Text}

// A Source is a table of files. Only Format and Path are needed. Where a field for JSON or CSV is
// left nil or empty and Spark would misread a file, the file is read as it was meant: see Dialect.
type Source struct {
	Format Format
	// Path is a folder, a file, or a pattern with *, ?, [a-z] and {a,b} that matches some.
	Path string `option:"path"`
	// Schema declares the columns, as in "id BIGINT, name STRING". Empty means that they are inferred from the files.
	Schema string
	// RecursiveFileLookup reads all sub-folders. Without it only those of partitions, such as day=1, are, and any other is an error.
	RecursiveFileLookup bool `option:"recursiveFileLookup"`
	// PathGlobFilter, if set, is a pattern such as *.json that a file's name must match.
	PathGlobFilter string `option:"pathGlobFilter"`
	// BasePath is the table's own folder, if Path leads into its partitions.
	BasePath string `option:"basePath"`
	// IgnoreMissingFiles and IgnoreCorruptFiles go on past such a file, with a warning.
	IgnoreMissingFiles bool `option:"ignoreMissingFiles"`
	IgnoreCorruptFiles bool `option:"ignoreCorruptFiles"`
	// RefreshInterval is the least time between two looks for changes, by a stream that is joined with the table
	// or by a materialized view. Zero means that a stream looks before each micro-batch.
	RefreshInterval time.Duration `option:"refreshInterval"`

	// The fields from here on are for streams.

	// MaxFilesPerTrigger and MaxBytesPerTrigger limit a micro-batch, which always has one file.
	MaxFilesPerTrigger int   `option:"maxFilesPerTrigger"`
	MaxBytesPerTrigger int64 `option:"maxBytesPerTrigger" unit:"bytes"`
	// LatestFirst takes the newest files first.
	LatestFirst bool `option:"latestFirst"`
	// CleanSource is what becomes of a file once its batch is committed: off, delete, or archive in SourceArchiveDir.
	CleanSource      string `option:"cleanSource"`
	SourceArchiveDir string `option:"sourceArchiveDir"`

	// The fields from here on are for columns that are inferred.

	// SchemaEvolutionMode is what a stream does on meeting others: addNewColumns, which is the default, rescue, failOnNewColumns or none.
	SchemaEvolutionMode string `option:"schemaEvolutionMode"`
	// SchemaHints declares some columns, in the manner of Schema.
	SchemaHints string `option:"schemaHints"`
	// MergeSchema takes the columns of all files, and not of the oldest, for a format that has them in each.
	MergeSchema bool `option:"mergeSchema"`
	// InferSchema gives the columns of CSV the types of their values, at the cost of reading every file. Otherwise they are strings.
	InferSchema bool `option:"inferSchema"`
	// PrimitivesAsString makes the numbers and booleans of JSON strings.
	PrimitivesAsString bool `option:"primitivesAsString"`

	// The fields from here on are for JSON, CSV and text.

	// Dialect is "auto", the default, or "spark". Under the first, what these fields leave open is read as the files show it.
	Dialect string `option:"dialect"`
	// Encoding is that of files without a byte-order mark, such as windows-1252 or UTF-16LE. Empty means UTF-8.
	// Bytes that do not fit it stop the query, unless Mode is set.
	Encoding string `option:"encoding,charset"`
	// LineSeparator ends records, in place of line breaks.
	LineSeparator string `option:"lineSep"`
	// WholeText makes each file of text one row.
	WholeText bool `option:"wholetext"`

	// The fields from here on are for JSON and CSV.

	// Mode says what becomes of a malformed record. PERMISSIVE, the default, keeps
	// the values that can be read; DROPMALFORMED drops it; FAILFAST stops the query.
	Mode string `option:"mode"`
	// ColumnNameOfCorruptRecord names the STRING column, if Schema has it, that
	// takes the text of a malformed record. Empty means _corrupt_record.
	ColumnNameOfCorruptRecord string `option:"columnNameOfCorruptRecord"`
	// BadRecordsPath is a folder in which each malformed record is also kept.
	BadRecordsPath string `option:"badRecordsPath"`
	// RescuedDataColumn names a STRING column that takes, as JSON, the values that fit no other.
	RescuedDataColumn string `option:"rescuedDataColumn"`
	// MultiLine lets any record span lines; one file is then read by one core. Nil lets a record do so if it is sound.
	MultiLine *bool `option:"multiLine"`
	// DateFormat, TimestampFormat and TimestampNTZFormat are patterns such as "dd/MM/yyyy HH:mm".
	DateFormat         string `option:"dateFormat"`
	TimestampFormat    string `option:"timestampFormat"`
	TimestampNTZFormat string `option:"timestampNTZFormat"`
	// TimeZone is that of timestamps written without one. Empty means the session's.
	TimeZone string `option:"timeZone"`

	// These take what is not quite JSON. The two pointers are true by default.
	AllowComments                      bool  `option:"allowComments"`
	AllowUnquotedFieldNames            bool  `option:"allowUnquotedFieldNames"`
	AllowNumericLeadingZeros           bool  `option:"allowNumericLeadingZeros"`
	AllowUnquotedControlChars          bool  `option:"allowUnquotedControlChars"`
	AllowBackslashEscapingAnyCharacter bool  `option:"allowBackslashEscapingAnyCharacter"`
	AllowSingleQuotes                  *bool `option:"allowSingleQuotes"`
	AllowNonNumericNumbers             *bool `option:"allowNonNumericNumbers"`

	// The fields from here on are for CSV.

	// Header says whether the first record of each file names the columns.
	Header *bool `option:"header"`
	// EnforceSchema sends fields to columns by position, whatever a header says; if false, it refuses a header that says otherwise.
	EnforceSchema *bool `option:"enforceSchema"`
	// Separator is the text between fields.
	Separator string `option:"sep,delimiter"`
	// Quote is the character around a field that holds a separator. Nil means a double quote, and an empty string none.
	Quote *string `option:"quote"`
	// Escape is the character before a quote inside quotes. Empty means a second quote, and a backslash unless a file is plainly RFC 4180.
	Escape string `option:"escape"`
	// Comment, if set, is the first character of lines to skip.
	Comment string `option:"comment" zero:"allowed"`
	// DecimalSeparator is a point or a comma. Empty means the one that the table's numbers first show.
	DecimalSeparator string `option:"decimalSeparator"`
	// NullValue is the text that stands for NULL. An empty field without quotes always does.
	NullValue string `option:"nullValue" zero:"allowed"`
	// EmptyValue is what an empty field in quotes is read as, if NullValue is set.
	EmptyValue string `option:"emptyValue" zero:"allowed"`
	// NaNValue, PositiveInf and NegativeInf are further words for those numbers.
	NaNValue    string `option:"nanValue"`
	PositiveInf string `option:"positiveInf"`
	NegativeInf string `option:"negativeInf"`
	// IgnoreLeadingWhiteSpace and IgnoreTrailingWhiteSpace drop the spaces around a field.
	IgnoreLeadingWhiteSpace  *bool `option:"ignoreLeadingWhiteSpace"`
	IgnoreTrailingWhiteSpace bool  `option:"ignoreTrailingWhiteSpace"`

	// inferred, if set, keeps the columns first inferred, so that files that arrive later do not change them.
	inferred *atomic.Pointer[types.Type]
	// onlyStrings infers every column of JSON as a string.
	onlyStrings bool
}

// Connectors lets SQL name each format, and cloudFiles.
func Connectors() []sources.Connector {
	var connectors []sources.Connector
	for _, f := range formats {
		connectors = append(connectors, sources.Connector{
			Name: string(f),
			New: func(schema string) sources.Source {
				return &Source{Format: f, Schema: schema, inferred: new(atomic.Pointer[types.Type])}
			},
		})
	}
	return append(connectors, sources.Connector{Name: "cloudFiles", New: func(schema string) sources.Source {
		return &cloudFiles{Source: Source{Schema: schema, inferred: new(atomic.Pointer[types.Type])}}
	}})
}

func (s Source) name() string { return objstore.Title(string(s.Format), s.Path) }

// Describe checks the options and that the path exists, and infers the columns if none are declared.
func (s Source) Describe(ctx context.Context) (sources.Description, error) {
	t, err := s.table(ctx, nil)
	if err != nil {
		return sources.Description{}, err
	}
	description := sources.Description{Name: s.name(), Schema: t.schema.Schema(), Added: t.added, Changes: true}
	description.Folder, description.Patterns = t.folder.origin()
	description.Removes = t.cleaner != nil
	if t.schema.Index(metadata.Name) < 0 {
		description.Hidden = []arrow.Field{metadata.Arrow()}
	}
	return description, nil
}

// Open starts one query's reading.
func (s Source) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	t, err := s.table(ctx, request.Schema)
	if err != nil {
		return nil, err
	}
	if request.Warn == nil {
		request.Warn = func(error) {}
	}
	if request.Streaming {
		return openStream(ctx, t.rows(request))
	}
	return &static{rows: t.rows(request)}, nil
}

func invalid(format string, args ...any) *fault.Error {
	return fault.Invalid(fault.Position{}, "", format, args...)
}
