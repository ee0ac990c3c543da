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
	// Spell gives the text of a partition's value, which is in an array of one row.
	Spell func(value arrow.Array, t *types.Type) *string
	// Folder names a partition's.
	Folder func(columns []string, values []*string) (string, error)
	// NewEncoder makes one for the layout's stored columns.
	NewEncoder func() (Encoder, error)
	// Summarize, if set, is given each encoder that has just ended a file.
	Summarize func(Encoder) string
	// MaxRecords is the most rows in a file, or zero.
	MaxRecords int64
}

// Check turns the options that all sinks of files have into Options, which then lack only Spell and NewEncoder.
func Check(ctx context.Context, sink, path string, schema *arrow.Schema, partitionBy []string, maxRecords int64) (o Options, err error) {
	if path == "" {
		return o, fault.Invalid(fault.Position{}, "", "the %s sink needs a path", sink).WithHint("add OPTIONS (path 'folder')")
	}
	o.Folder = partition.Folder
	o.MaxRecords = max(maxRecords, 0) // as in Spark, less than zero is no limit either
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

// Compression returns the one of a format's compressions that an option names.
func Compression[T any](format, name string, known map[string]T) (T, error) {
	chosen, ok := known[strings.ToLower(name)]
	if !ok {
		unknown := fault.Invalid(fault.Position{}, "CODEC_NOT_AVAILABLE.WITH_AVAILABLE_CODECS_SUGGESTION", "%s cannot be written with the compression %q", format, name)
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

// UseParquet sets NewEncoder, and returns what the names of its files end in.
func (o *Options) UseParquet(compression string) (extension string, err error) {
	chosen, err := Compression("Parquet", cmp.Or(compression, "snappy"), parquetCompressions)
	stored := o.Layout.Stored
	o.NewEncoder = func() (Encoder, error) { return parquet.NewWriter(stored, chosen.codec) }
	return chosen.extension, cmp.Or(err, parquet.CheckSchema(stored))
}

// Failed reports a fault in writing to a store, unless it is nil or explains itself.
func Failed(store objstore.Store, err error) error {
	if explained, ok := errors.AsType[*fault.Error](err); err == nil || ok && explained.Hint != "" {
		return err
	}
	return fault.Failed("TASK_WRITE_FAILED", "cannot write to %s: %w", store.Locate(""), err).WithHint("%s", objstore.Remedy(err))
}
