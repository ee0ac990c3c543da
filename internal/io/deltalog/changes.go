package deltalog

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/partition"
)

// ChangeColumns are the columns that the change data feed has after those of the table. Change data files store only the first.
var ChangeColumns = types.Struct(
	types.Field{Name: "_change_type", Type: types.String},
	types.Field{Name: "_commit_version", Type: types.Long},
	types.Field{Name: "_commit_timestamp", Type: types.Timestamp},
)

// The types of change that a file can have as a whole.
const (
	Insert = "insert"
	Delete = "delete"
)

// A FileChange is the part of a version's changes that one file holds.
type FileChange struct {
	*Add
	// Type is Insert or Delete. It is empty for a change data file, which has a type in each row.
	Type string
	// Except, if set, is the same file with another deletion vector. Only the rows that it lacks have changed.
	Except  *Add
	Version int64
	Time    time.Time
}

// Changes returns the files that hold the changes of a commit, in the order of its actions.
func (l *Listing) Changes(ctx context.Context, c *Commit) (changes []FileChange, err error) {
	for _, a := range c.Actions {
		if a.CDC != nil {
			changes = append(changes, FileChange{Add: &Add{Path: a.CDC.Path, PartitionValues: a.CDC.PartitionValues, Size: a.CDC.Size}})
		}
	}
	if changes == nil && !c.Info().isIdleMerge() {
		if changes, err = l.impliedChanges(ctx, c); err != nil {
			return nil, err
		}
	}
	if changes == nil {
		return nil, nil
	}
	at, err := l.TimeOf(ctx, c)
	for i := range changes {
		changes[i].Version, changes[i].Time = c.Version, at
	}
	return changes, err
}

// isIdleMerge reports whether a commit is a MERGE that has changed no row. Spark may then rewrite files, and writes no change data.
func (i *Info) isIdleMerge() bool {
	metrics := TextsOf(i.Metrics)
	return i.Operation == "MERGE" &&
		metrics["numTargetRowsInserted"] == "0" && metrics["numTargetRowsUpdated"] == "0" && metrics["numTargetRowsDeleted"] == "0"
}

// impliedChanges returns the changes of a commit without change data files:
// it inserts the rows that it adds, and deletes those that it removes.
func (l *Listing) impliedChanges(ctx context.Context, c *Commit) (changes []FileChange, err error) {
	var before *Snapshot
	for _, a := range c.Actions {
		switch {
		case a.Add != nil && a.Add.DataChange:
			changes = append(changes, FileChange{Add: a.Add, Type: Insert})
		case a.Remove == nil || !a.Remove.DataChange:
		case a.Remove.Size != nil && a.Remove.PartitionValues != nil:
			removed := &Add{Path: a.Remove.Path, PartitionValues: a.Remove.PartitionValues, Size: *a.Remove.Size, Deletions: a.Remove.Deletions}
			changes = append(changes, FileChange{Add: removed, Type: Delete})
		default: // The action does not describe its file, so the previous version must.
			if before == nil {
				if before, err = l.loadFromWholeLog(ctx, c.Version-1, WithFiles); err != nil {
					return nil, err
				}
			}
			if removed := before.Files[fileKey(a.Remove.Path, a.Remove.Deletions)]; removed != nil {
				changes = append(changes, FileChange{Add: removed, Type: Delete})
			}
		}
	}
	// A file that is both removed and added has a new deletion vector.
	byPath := map[string]int{}
	for i, change := range changes {
		path := Unescape(change.Path)
		if other, seen := byPath[path]; seen && changes[other].Type != change.Type {
			changes[i].Except, changes[other].Except = changes[other].Add, change.Add
		}
		byPath[path] = i
	}
	return slices.DeleteFunc(changes, func(c FileChange) bool { return c.Except != nil && c.Except.Deletions == nil }), nil
}

// A ChangeScanner reads some columns of a table's change data feed.
type ChangeScanner struct {
	scan   format.Scan
	schema *arrow.Schema
	// data reads the wanted columns of the table from its data files, and changeData reads those and the type from change data files.
	data, changeData *Scanner
}

// NewChangeScanner returns a scanner for a scan whose table ends with ChangeColumns.
func (l Log) NewChangeScanner(table *Snapshot, scan format.Scan) *ChangeScanner {
	firstColumns := func(n int) format.Scan {
		narrowed := scan
		narrowed.Columns = slices.DeleteFunc(slices.Clone(scan.Columns), func(c int) bool { return c >= n })
		return narrowed
	}
	own, changeType := len(scan.Table.Fields)-len(ChangeColumns.Fields), ChangeColumns.Fields[0]
	typed := *table
	typed.Schema = table.Schema.WithParts(types.KindStruct,
		append(slices.Clip(table.Schema.Parts), &Field{Name: changeType.Name, Type: changeType.Type}))
	return &ChangeScanner{
		scan:       scan,
		schema:     scan.Output().Schema(),
		data:       l.NewScanner(table, firstColumns(own)),
		changeData: l.NewScanner(&typed, firstColumns(own+1)),
	}
}

// Splits divides a file's changes into splits.
func (s *ChangeScanner) Splits(ctx context.Context, change FileChange) ([]format.Split, error) {
	scanner, values := s.data, change.constants()
	if change.Type == "" {
		scanner, values[0] = s.changeData, nil
	}
	constants := make([]arrow.Array, len(s.scan.Columns))
	for i, c := range s.scan.Columns {
		if added := c - (len(s.scan.Table.Fields) - len(values)); added >= 0 {
			constants[i] = values[added]
		}
	}
	splits, err := scanner.splits(ctx, change.Add, change.Except)
	for i, split := range splits {
		splits[i] = partition.Fill(split, s.schema, constants, s.scan.Allocator)
	}
	return splits, err
}

// Locate is like Scanner.Locate.
func (s *ChangeScanner) Locate(ctx context.Context, change FileChange, split int, rows []int64) ([]string, error) {
	return s.data.locate(ctx, change.Add, change.Except, split, rows)
}

// constants returns the values of ChangeColumns, each as an array of one row.
func (c FileChange) constants() []arrow.Array {
	changeType := column.NewBuilder(column.Heap(), types.String.Arrow(), 1)
	changeType.AppendString(c.Type)
	values := []arrow.Array{changeType.Finish()}
	for i, number := range []int64{c.Version, c.Time.UnixMicro()} {
		b := column.NewBuilder(column.Heap(), ChangeColumns.Fields[i+1].Type.Arrow(), 1)
		column.Append(b, number)
		values = append(values, b.Finish())
	}
	return values
}

// skipped returns the rows of a file that are not to be read: those that it has deleted, and those that except has, if that is set.
// It returns nil if there are none.
func (l Log) skipped(ctx context.Context, add, except *Add) (rows *roaring.Bitmap, err error) {
	if add.Deletions != nil {
		if rows, err = l.deleted(ctx, add.Deletions); err != nil {
			return nil, err
		}
	}
	if except == nil {
		return rows, nil
	}
	live, err := l.deleted(ctx, except.Deletions)
	if err != nil {
		return nil, err
	}
	end := uint64(math.MaxUint32) + 1
	for _, file := range []*Add{add, except} {
		if records := file.Statistics().Records; records != nil && *records > 0 {
			end = min(end, uint64(*records))
		}
	}
	live.Flip(0, end)
	if rows != nil {
		live.Or(rows)
	}
	return live, nil
}
