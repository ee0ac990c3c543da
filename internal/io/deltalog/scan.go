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
	"github.com/arrowstream/arrowstream/kernels"
)

// A file of up to wholeBytes is one split, whose worker reads the footer too.
const wholeBytes = 16 << 20

// A Scanner reads some columns of a table's files.
type Scanner struct {
	log  Log
	scan format.Scan
	// keys has the field of each wanted column that partitions the table, and nil for the others.
	keys           []*Field
	stored         *parquet.Reader
	schema, inFile *arrow.Schema
}

// NewScanner finds the columns of a scan, by name, as they are in a snapshot.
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
	s.stored, s.inFile = parquet.NewReader(stored), stored.Output().Schema()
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

// IsLaidOutAs reports whether a file has values for just the columns that partition a table.
func (a *Add) IsLaidOutAs(table *Snapshot) bool {
	return len(a.PartitionValues) == len(table.Metadata.PartitionColumns) && !slices.ContainsFunc(table.Metadata.PartitionColumns, func(name string) bool {
		_, has := a.PartitionValues[table.Schema.Part(name).storedName()]
		return !has
	})
}

// Partition returns the file's value of a key, as a type. Zone is that of a timestamp that names none.
func (a *Add) Partition(key *Field, t *types.Type, zone *time.Location) (arrow.Array, error) {
	spelled, given := a.PartitionValues[key.storedName()]
	if !given {
		return nil, fault.Failed("", "the Delta log gives %s no value for the partition column %s", a.Path, key.Name).WithHint("restore the log from a backup")
	}
	value, ok := partition.Value(spelled, t, zone)
	if !ok {
		return nil, fault.Failed("DELTA_PARTITION_COLUMN_CAST_FAILED", "the Delta log gives %s the partition value %q, which is not of %s's type %s", a.Path, *spelled, key.Name, t)
	}
	return value, nil
}

// SpellPartition is the inverse of Partition.
func SpellPartition(value arrow.Array, t *types.Type) *string {
	if t.Kind == types.KindTimestamp && value.NullN() == 0 {
		return new(string(text.AppendISO(nil, column.Values[int64](value)[0], time.UTC, true)))
	}
	return partition.Spell(value, t, nil)
}

// Splits divides the rows of a file that are in the table.
func (s *Scanner) Splits(ctx context.Context, add *Add) ([]format.Split, error) {
	if add.Size > wholeBytes {
		return s.rowGroups(ctx, add)
	}
	return []format.Split{format.Later(func(ctx context.Context) ([]format.Split, error) { return s.rowGroups(ctx, add) })}, nil
}

func (s *Scanner) rowGroups(ctx context.Context, add *Add) (splits []format.Split, err error) {
	constants := make([]arrow.Array, len(s.keys))
	for i, key := range s.keys {
		if key != nil {
			if constants[i], err = add.Partition(key, s.scan.Table.Fields[s.scan.Columns[i]].Type, s.scan.TimeZone); err != nil {
				return nil, err
			}
		}
	}
	file, err := s.log.file(ctx, add)
	if err != nil {
		return nil, err
	}
	var deleted *roaring.Bitmap
	if add.Deletions != nil {
		if deleted, err = s.log.deleted(ctx, add.Deletions); err != nil {
			return nil, file.Unreadable("cannot read the file's deletion vector: %w", err).WithHint(vacuumed)
		}
	}
	groups, err := s.stored.RowGroups(ctx, file)
	for _, group := range groups {
		split := group.Read
		if deleted != nil {
			split = s.without(deleted, group)
		}
		splits = append(splits, partition.Fill(split, s.schema, constants, s.scan.Allocator))
	}
	return splits, err
}

func (s *Scanner) without(deleted *roaring.Bitmap, group parquet.RowGroup) format.Split {
	first, gone := group.First, deleted.Iterator()
	gone.AdvanceIfNeeded(uint32(first))
	return format.Map(group.Read, s.scan.Allocator, s.inFile, func(a *column.Arena, rows column.Batch) column.Batch {
		start := first
		first += int64(rows.Rows)
		if !gone.HasNext() || int64(gone.PeekNext()) >= first {
			return rows
		}
		live := column.AllValid(a, rows.Rows)
		for gone.HasNext() && int64(gone.PeekNext()) < first {
			live.SetNull(int(int64(gone.Next()) - start))
		}
		kept := kernels.SelectBits(a, live, rows.Rows)
		left := column.Batch{Rows: len(kept)}
		for _, col := range rows.Columns {
			left.Columns = append(left.Columns, kernels.Take(a, col, kept))
		}
		return left
	})
}

const vacuumed = "if VACUUM has removed it, read a later version, or start the stream with a new checkpoint; delta.deletedFileRetentionDuration keeps files longer"

func (l Log) file(ctx context.Context, add *Add) (format.File, error) {
	store, name, err := l.resolve(ctx, add.Path)
	if err != nil {
		return format.File{}, err
	}
	file := format.File{Path: store.Locate(name), Size: add.Size}
	file.Open = func(ctx context.Context) (format.Content, error) {
		object, err := store.Open(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fault.At(fault.Position{File: file.Path}, fault.Failed("DELTA_FILE_NOT_FOUND", "the Delta log names this file, and it is missing").WithHint(vacuumed))
		}
		if err != nil {
			return nil, file.Unreadable("%w", err)
		}
		if object.Size() != add.Size {
			return nil, errors.Join(file.Unreadable("the file has %d bytes, and the Delta log says %d", object.Size(), add.Size).WithHint("restore it from a backup"), object.Close())
		}
		return object, nil
	}
	return file, nil
}

// resolve finds a file that the log names, which in a shallow clone is in another table.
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
