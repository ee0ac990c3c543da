package delta

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/format/parquet"
	"github.com/arrowstream/arrowstream/internal/io/format/partition"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
)

// filePrefix starts the name of each data file. In a folder that has no log yet,
// it distinguishes our files from plain Parquet files.
const filePrefix = "part-delta-"

// prefixOf returns the prefix of one query's file names, which is the same in all its runs.
func prefixOf(queryID string) string {
	return fmt.Sprintf("%s%08x-", filePrefix, crc32.ChecksumIEEE([]byte(queryID)))
}

// files writes data files. They go straight to their final names, and readers ignore them until the log lists them.
type files struct {
	*fanout.Fanout
	// prefix and extension start and end the files' names.
	prefix, extension string
	// keys are the names under which the partition columns are stored.
	keys []string
}

// newFiles returns a writer of rows that have some columns of a table with the given schema. The files have those under their
// physical names, if the table maps its columns. Any other column, such as the type of a change, keeps its own name.
func (t *table) newFiles(ctx context.Context, schema *deltalog.Field, rows *types.Type, partitionBy []string, lanes int) (*files, error) {
	options, err := fanout.Check(ctx, "delta", t.Path, rows.Schema(), partitionBy, t.MaxRecordsPerFile)
	if err != nil {
		return nil, err
	}
	keys := storedNames(schema, partitionBy)
	options.Mapping = schema.WriterMapping()
	options.FormatValue = deltalog.FormatPartition
	options.Folder = func(_ []string, values []*string) (string, error) { return folderOf(keys, values) }
	options.Summarize = func(e fanout.Encoder) string { return deltalog.StatsOf(e.(*parquet.Writer)) }
	extension, err := options.UseParquet(t.Compression)
	return &files{fanout.New(options, lanes), cmp.Or(t.ownPrefix, filePrefix), extension, keys}, err
}

// storedNames returns the names by which the log and the files know some of a schema's columns.
func storedNames(schema *deltalog.Field, columns []string) (names []string) {
	for _, name := range columns {
		names = append(names, schema.Part(name).StoredName())
	}
	return names
}

// folderOf returns a partition's folder. The name only groups files, since the log has the
// partition values. It uses only characters that every writer encodes the same way in a URI:
// delta-rs re-encodes others when it removes a file, and its readers then still see that file.
func folderOf(columns []string, values []*string) (string, error) {
	const maxLength = 100
	spell := func(s string) string {
		s = strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
		return s[:min(len(s), maxLength)]
	}
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = spell(column) + "=" + spell(*cmp.Or(values[i], new(partition.Null)))
	}
	return path.Join(parts...), nil
}

// begin starts a set of files with unique names. If folder is not empty, they all go into it.
func (f *files) begin(ctx context.Context, folder string) *fanout.Batch {
	id := newID()
	return f.Begin(ctx, func(file fanout.File) string {
		return path.Join(folder, file.Folder, fmt.Sprintf("%s%s-%03d-%06d%s", f.prefix, id, file.Lane, file.Number, f.extension))
	})
}

func (f *files) addition(file fanout.File) *deltalog.Add {
	add := &deltalog.Add{
		Path: deltalog.Escape(file.Name), PartitionValues: map[string]*string{}, Size: file.Size,
		ModificationTime: time.Now().UnixMilli(), DataChange: true, Stats: &file.Summary,
	}
	for i, key := range f.keys {
		add.PartitionValues[key] = file.Values[i]
	}
	return add
}
