// Package files reads a folder of JSON, CSV, Parquet, Avro, Arrow or text files, once or as a stream.
//
// A stream reads each file once, oldest first, and identifies it by name. It stops if a file changes after it was
// read. So write a file elsewhere, or under a name that starts with a dot or an underscore, and then move it in.
package files

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/shared"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources"
)

// A Format is a file format.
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

// A Source is a table of files. Only Format and Path are required. A JSON or CSV option that is left nil
// or empty is detected from the files in cases where Spark's default would misread them. See Dialect.
type Source struct {
	Format Format
	// Path is a folder, a file, or a pattern with *, ?, [a-z] and {a,b} that matches some.
	Path string `option:"path"`
	// Schema declares the columns, as in "id BIGINT, name STRING". Empty means that they are inferred from the files.
	Schema string
	// RecursiveFileLookup reads all sub-folders. Without it, only partition folders
	// such as day=1 are read, and any other sub-folder is an error.
	RecursiveFileLookup bool `option:"recursiveFileLookup"`
	// PathGlobFilter, if set, is a pattern such as *.json that a file's name must match.
	PathGlobFilter string `option:"pathGlobFilter"`
	// BasePath is the table's root folder, for a Path that points inside its partitions.
	BasePath string `option:"basePath"`
	// IgnoreMissingFiles and IgnoreCorruptFiles skip such a file with a warning, instead of stopping the query.
	IgnoreMissingFiles bool `option:"ignoreMissingFiles"`
	IgnoreCorruptFiles bool `option:"ignoreCorruptFiles"`
	// RefreshInterval is the minimum time between two checks for changes, when the table is joined with a
	// stream or read by a materialized view. Zero means that a stream checks before each micro-batch.
	RefreshInterval time.Duration `option:"refreshInterval"`

	// The fields from here on are for streams.

	// MaxFilesPerTrigger and MaxBytesPerTrigger limit a micro-batch, which always has at least one file.
	MaxFilesPerTrigger int   `option:"maxFilesPerTrigger"`
	MaxBytesPerTrigger int64 `option:"maxBytesPerTrigger" unit:"bytes"`
	// LatestFirst takes the newest files first.
	LatestFirst bool `option:"latestFirst"`
	// CleanSource says what happens to a file once its batch is committed: off, delete, or archive in SourceArchiveDir.
	CleanSource      string `option:"cleanSource"`
	SourceArchiveDir string `option:"sourceArchiveDir"`

	// The fields from here on are for columns that are inferred.

	// SchemaEvolutionMode is what a stream does when a file has new columns:
	// addNewColumns (the default), rescue, failOnNewColumns or none.
	SchemaEvolutionMode string `option:"schemaEvolutionMode"`
	// SchemaHints declares the types of some columns, in the syntax of Schema.
	SchemaHints string `option:"schemaHints"`
	// MergeSchema infers the union of all files' columns, instead of those of the
	// oldest file. It applies to Parquet, Avro and Arrow.
	MergeSchema bool `option:"mergeSchema"`
	// InferSchema infers the types of CSV columns from their values, at the cost of
	// reading every file. Otherwise they are strings.
	InferSchema bool `option:"inferSchema"`
	// PrimitivesAsString infers JSON numbers and booleans as strings.
	PrimitivesAsString bool `option:"primitivesAsString"`

	// The fields from here on are for JSON, CSV and text.

	// Dialect is "auto", the default, or "spark". With "auto", options that are not set are detected from the files.
	Dialect string `option:"dialect"`
	// Encoding is the character set of files without a byte-order mark, such as windows-1252
	// or UTF-16LE. Empty means UTF-8. Invalid bytes stop the query, unless Mode is set.
	Encoding string `option:"encoding,charset"`
	// LineSeparator ends records, in place of line breaks.
	LineSeparator string `option:"lineSep"`
	// WholeText reads each text file as one row.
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
	// RescuedDataColumn names a STRING column that receives, as JSON, the values that fit no other column.
	RescuedDataColumn string `option:"rescuedDataColumn"`
	// MultiLine lets any record span lines; each file is then read by one core. Nil
	// lets a record span lines only if it is well formed.
	MultiLine *bool `option:"multiLine"`
	// DateFormat, TimestampFormat and TimestampNTZFormat are patterns such as "dd/MM/yyyy HH:mm".
	DateFormat         string `option:"dateFormat"`
	TimestampFormat    string `option:"timestampFormat"`
	TimestampNTZFormat string `option:"timestampNTZFormat"`
	// TimeZone applies to timestamps that are written without one. Empty means the session's.
	TimeZone string `option:"timeZone"`

	// These accept extensions to standard JSON. The two pointers are true by default.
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
	// EnforceSchema, if true, maps fields to columns by position and ignores the
	// header. If false, a header that differs from the schema is an error.
	EnforceSchema *bool `option:"enforceSchema"`
	// Separator is the text between fields.
	Separator string `option:"sep,delimiter"`
	// Quote is the character around a field that holds a separator. Nil means a double quote, and an empty string none.
	Quote *string `option:"quote"`
	// Escape is the character that precedes a quote inside a quoted field. Empty accepts a
	// doubled quote, and also a backslash unless the file clearly follows RFC 4180.
	Escape string `option:"escape"`
	// Comment, if set, is the first character of lines to skip.
	Comment string `option:"comment" zero:"allowed"`
	// DecimalSeparator is a point or a comma. Empty means that it is detected from the first numbers that show it.
	DecimalSeparator string `option:"decimalSeparator"`
	// NullValue is the text that stands for NULL. An empty field without quotes always does.
	NullValue string `option:"nullValue" zero:"allowed"`
	// EmptyValue is what an empty field in quotes is read as, if NullValue is set.
	EmptyValue string `option:"emptyValue" zero:"allowed"`
	// NaNValue, PositiveInf and NegativeInf are additional spellings of those numbers.
	NaNValue    string `option:"nanValue"`
	PositiveInf string `option:"positiveInf"`
	NegativeInf string `option:"negativeInf"`
	// IgnoreLeadingWhiteSpace and IgnoreTrailingWhiteSpace drop the spaces around a field.
	IgnoreLeadingWhiteSpace  *bool `option:"ignoreLeadingWhiteSpace"`
	IgnoreTrailingWhiteSpace bool  `option:"ignoreTrailingWhiteSpace"`

	// inferred, if set, caches the first schema that was inferred, so that files which arrive later do not change it.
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
	env := shared.From(ctx)
	env.TimeParserPolicy = request.TimeParserPolicy // The outputs of one query may have different settings.
	t, err := s.table(shared.With(ctx, env), request.Schema)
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
