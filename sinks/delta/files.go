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

// filePrefix starts a data file's name, and tells it from a plain Parquet file in a folder that has no log yet.
const filePrefix = "part-delta-"

// prefixOf returns what starts the names of one query's files, in all its runs.
func prefixOf(queryID string) string {
	return fmt.Sprintf("%s%08x-", filePrefix, crc32.ChecksumIEEE([]byte(queryID)))
}

// files writes data files. They are in their places at once, and unseen until the log names them.
type files struct {
	*fanout.Fanout
	// prefix and extension start and end the files' names.
	prefix, extension string
}

func (t *table) newFiles(ctx context.Context, rows *types.Type, partitionBy []string, lanes int) (*files, error) {
	options, err := fanout.Check(ctx, "delta", t.Path, rows.Schema(), partitionBy, t.MaxRecordsPerFile)
	if err != nil {
		return nil, err
	}
	options.Spell, options.Folder = deltalog.SpellPartition, folderOf
	options.Summarize = func(e fanout.Encoder) string { return deltalog.StatsOf(e.(*parquet.Writer)) }
	extension, err := options.UseParquet(t.Compression)
	return &files{fanout.New(options, lanes), cmp.Or(t.ownPrefix, filePrefix), extension}, err
}

// folderOf only groups files, as the log has the values. It keeps to characters that every writer spells
// alike in a URI: delta-rs respells others as it removes a file, and its readers then still see that file.
func folderOf(columns []string, values []*string) (string, error) {
	const longest = 100
	spell := func(s string) string {
		s = strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
		return s[:min(len(s), longest)]
	}
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = spell(column) + "=" + spell(*cmp.Or(values[i], new(partition.Null)))
	}
	return path.Join(parts...), nil
}

// begin starts files whose names no other has. A folder, if given, holds them all.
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
	for i, key := range f.Layout.Keys.Fields {
		add.PartitionValues[key.Name] = file.Values[i]
	}
	return add
}
