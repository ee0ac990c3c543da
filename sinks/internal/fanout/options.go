package fanout

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/parquet"
	"github.com/arrowstream/arrowstream/internal/io/format/partition"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// An Encoder writes files of some format, one after another.
type Encoder interface {
	Begin(file io.Writer) error
	Write(rows arrow.RecordBatch) error
	End() error
}

// Options say where rows go, and in what form.
type Options struct {
	Store  objstore.Store
	Layout partition.Layout
	// FormatValue formats a partition value, which is given as an array of one row. It returns nil for NULL.
	FormatValue func(value arrow.Array, t *types.Type) *string
	// Folder returns the name of a partition's folder.
	Folder func(columns []string, values []*string) (string, error)
	// NewEncoder returns an encoder for the layout's stored columns.
	NewEncoder func() (Encoder, error)
	// Summarize, if set, is called with each encoder that has just finished a file, and its result becomes File.Summary.
	Summarize func(Encoder) string
	// Mapping, if set before UseParquet, gives the names and IDs under which columns are stored.
	Mapping *parquet.Mapping
	// MaxRecords is the maximum number of rows in a file, or zero for no limit.
	MaxRecords int64
}

// Check validates the options that all file sinks share. The caller must still set FormatValue and NewEncoder in the result.
func Check(ctx context.Context, sink, path string, schema *arrow.Schema, partitionBy []string, maxRecords int64) (o Options, err error) {
	if path == "" {
		return o, fault.Invalid(fault.Position{}, "", "the %s sink needs a path", sink).WithHint("add OPTIONS (path 'folder')")
	}
	o.Folder = partition.Folder
	o.MaxRecords = max(maxRecords, 0) // As in Spark, a negative value also means no limit.
	table, err := types.FromSchema(schema)
	if err != nil {
		return o, err
	}
	if o.Layout, err = partition.NewLayout(table, partitionBy); err != nil {
		return o, err
	}
	o.Store, err = objstore.At(ctx, path)
	return o, err
}

// Compression looks up the option compression among a format's known codecs, ignoring case.
func Compression[T any](format, name string, known map[string]T) (T, error) {
	chosen, ok := known[strings.ToLower(name)]
	if !ok {
		unknown := fault.Invalid(fault.Position{}, "CODEC_NOT_AVAILABLE.WITH_AVAILABLE_CODECS_SUGGESTION",
			"%s cannot be written with the compression %q", format, name)
		return chosen, options.Blame("compression", unknown.WithHint("%s", fault.Suggest(name, slices.Sorted(maps.Keys(known)))))
	}
	return chosen, nil
}

var parquetCompressions = map[string]struct {
	codec     parquet.Codec
	extension string
}{
	"snappy":       {parquet.Snappy, ".snappy.parquet"},
	"zstd":         {parquet.Zstd, ".zstd.parquet"},
	"gzip":         {parquet.Gzip, ".gz.parquet"},
	"none":         {parquet.Uncompressed, ".parquet"},
	"uncompressed": {parquet.Uncompressed, ".parquet"},
}

// UseParquet sets NewEncoder to write Parquet, and returns the extension for the files.
func (o *Options) UseParquet(compression string) (extension string, err error) {
	chosen, err := Compression("Parquet", cmp.Or(compression, "snappy"), parquetCompressions)
	stored, mapping := o.Layout.Stored, o.Mapping
	o.NewEncoder = func() (Encoder, error) { return parquet.NewMappedWriter(stored, chosen.codec, mapping) }
	return chosen.extension, cmp.Or(err, parquet.CheckSchema(stored))
}

// Failed wraps an error from writing to a store with the store's address and a
// hint. It returns nil, and an error that already has a hint, unchanged.
func Failed(store objstore.Store, err error) error {
	if explained, ok := errors.AsType[*fault.Error](err); err == nil || ok && explained.Hint != "" {
		return err
	}
	return fault.Failed("TASK_WRITE_FAILED", "cannot write to %s: %w", store.Locate(""), err).WithHint("%s", objstore.Remedy(err))
}
