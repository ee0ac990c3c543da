package deltalog

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/parquet"
	"github.com/arrowstream/arrowstream/internal/io/format/partition"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A file of up to singleSplitBytes is read as one split, so its footer is read by a worker and not during planning.
const singleSplitBytes = 16 << 20

// A Scanner reads some columns of a table's files.
type Scanner struct {
	log  Log
	scan format.Scan
	// keys has an entry for each wanted column: its field if it is a partition column, and otherwise nil.
	keys   []*Field
	stored *parquet.Reader
	schema *arrow.Schema
}

// NewScanner returns a scanner that finds a scan's columns by name in a snapshot's schema.
func (l Log) NewScanner(table *Snapshot, scan format.Scan) *Scanner {
	s, stored := &Scanner{log: l, scan: scan, schema: scan.Output().Schema()}, scan
	stored.Columns = nil
	for _, c := range scan.Columns {
		key := table.PartitionKey(scan.Table.Fields[c].Name)
		s.keys = append(s.keys, key)
		if key == nil {
			stored.Columns = append(stored.Columns, c)
		}
	}
	s.stored = parquet.NewReader(stored)
	if table.Metadata.MapsColumns() {
		s.stored.Mapping = table.Schema.mapping(table.Metadata.Is(mappingMode, "id"))
	}
	return s
}

// PartitionKey returns the column of that name if it partitions the table, and otherwise nil.
func (s *Snapshot) PartitionKey(name string) *Field {
	if slices.ContainsFunc(s.Metadata.PartitionColumns, func(key string) bool { return strings.EqualFold(key, name) }) {
		return s.Schema.Part(name)
	}
	return nil
}

// MatchesPartitioning reports whether a file has partition values for exactly the table's partition columns.
func (a *Add) MatchesPartitioning(table *Snapshot) bool {
	keys := table.Metadata.PartitionColumns
	return len(a.PartitionValues) == len(keys) && !slices.ContainsFunc(keys, func(name string) bool {
		_, has := a.PartitionValues[table.Schema.Part(name).StoredName()]
		return !has
	})
}

// Partition returns the file's value of a partition column as an array of one row. A timestamp without a zone is read in zone.
func (a *Add) Partition(key *Field, t *types.Type, zone *time.Location) (arrow.Array, error) {
	formatted, given := a.PartitionValues[key.StoredName()]
	if !given {
		return nil, fault.Failed("", "the Delta log gives %s no value for the partition column %s", a.Path, key.Name).
			WithHint("restore the log from a backup")
	}
	value, ok := partition.ParseValue(formatted, t, zone)
	if !ok {
		return nil, fault.Failed("DELTA_PARTITION_COLUMN_CAST_FAILED",
			"the Delta log gives %s the partition value %q, which is not of %s's type %s", a.Path, *formatted, key.Name, t)
	}
	return value, nil
}

// FormatPartition formats a partition value for the log. It is the inverse of Partition.
func FormatPartition(value arrow.Array, t *types.Type) *string {
	if t.Kind == types.KindTimestamp && value.NullN() == 0 {
		return new(string(text.AppendISO(nil, column.Values[int64](value)[0], time.UTC, true)))
	}
	return partition.FormatValue(value, t, nil)
}

// Splits divides a file into splits, which leave out its deleted rows.
func (s *Scanner) Splits(ctx context.Context, add *Add) ([]format.Split, error) {
	return s.splits(ctx, add, nil)
}

// splits is like Splits. If except is set, it also leaves out the rows that the same file has with that deletion vector.
func (s *Scanner) splits(ctx context.Context, add, except *Add) ([]format.Split, error) {
	if add.Size > singleSplitBytes {
		return s.rowGroups(ctx, add, except)
	}
	return []format.Split{format.Lazy(func(ctx context.Context) ([]format.Split, error) { return s.rowGroups(ctx, add, except) })}, nil
}

// Read passes all of a file's rows to emit, in order.
func (s *Scanner) Read(ctx context.Context, add *Add, emit format.Emit) error {
	splits, err := s.rowGroups(ctx, add, nil)
	for i := 0; i < len(splits) && err == nil; i++ {
		err = splits[i](ctx, emit)
	}
	return err
}

func (s *Scanner) rowGroups(ctx context.Context, add, except *Add) (splits []format.Split, err error) {
	groups, deleted, err := s.storedGroups(ctx, add, except)
	for _, group := range groups {
		split := group.Read
		if deleted != nil {
			split = s.without(deleted, group)
		}
		splits = append(splits, split)
	}
	return splits, err
}

// storedGroups returns a file's row groups, which include the deleted rows, and the positions of the rows to leave out, if any.
func (s *Scanner) storedGroups(ctx context.Context, add, except *Add) (groups []parquet.RowGroup, skip *roaring.Bitmap, err error) {
	constants := make([]arrow.Array, len(s.keys))
	for i, key := range s.keys {
		if key != nil {
			if constants[i], err = add.Partition(key, s.scan.Table.Fields[s.scan.Columns[i]].Type, s.scan.TimeZone); err != nil {
				return nil, nil, err
			}
		}
	}
	file, err := s.log.file(ctx, add)
	if err != nil {
		return nil, nil, err
	}
	if skip, err = s.log.skipped(ctx, add, except); err != nil {
		return nil, nil, file.Unreadable("cannot read the file's deletion vector: %w", err).WithHint(vacuumHint)
	}
	groups, err = s.stored.RowGroups(ctx, file)
	for i, group := range groups {
		groups[i].Read = partition.Fill(group.Read, s.schema, constants, s.scan.Allocator)
	}
	return groups, skip, err
}

// without returns a split that reads a row group and drops its deleted rows.
func (s *Scanner) without(deleted *roaring.Bitmap, group parquet.RowGroup) format.Split {
	return func(ctx context.Context, emit format.Emit) error {
		return StoredGroup{group, s}.Each(ctx, func(a *column.Arena, rows column.Batch, first uint32) error {
			return emit(column.Record(a, s.schema, Without(a, rows, first, deleted)))
		})
	}
}

const vacuumHint = "if VACUUM has removed it, read a later version, or start the stream with a new checkpoint; " +
	"delta.deletedFileRetentionDuration keeps files longer"

func (l Log) file(ctx context.Context, add *Add) (format.File, error) {
	store, name, err := l.resolve(ctx, add.Path)
	if err != nil {
		return format.File{}, err
	}
	file := format.File{Path: store.Locate(name), Size: add.Size}
	file.Open = func(ctx context.Context) (format.Content, error) {
		object, err := store.Open(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			missing := fault.Failed("DELTA_FILE_NOT_FOUND", "the Delta log names this file, and it is missing").WithHint(vacuumHint)
			return nil, fault.At(fault.Position{File: file.Path}, missing)
		}
		if err != nil {
			return nil, file.Unreadable("%w", err)
		}
		if object.Size() != add.Size {
			wrongSize := file.Unreadable("the file has %d bytes, and the Delta log says %d", object.Size(), add.Size)
			return nil, errors.Join(wrongSize.WithHint("restore it from a backup"), object.Close())
		}
		return object, nil
	}
	return file, nil
}

// resolve returns the store and name of a file in the log. In a shallow clone, the file is in another table's folder.
func (l Log) resolve(ctx context.Context, uri string) (objstore.Store, string, error) {
	if !IsAbsolute(uri) {
		return l.Store, Unescape(uri), nil
	}
	parent, name := path.Split(Unescape(uri))
	if !strings.Contains(parent, "://") {
		parent = strings.TrimPrefix(parent, "file:")
	}
	store, err := objstore.At(ctx, parent)
	return store, name, err
}
