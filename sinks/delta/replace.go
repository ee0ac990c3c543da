package delta

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/rowedit"
)

// A replacement removes the rows of which an overwriter's condition is true, as a DELETE does.
type replacement struct {
	*edit
	// condition is compiled for all the table's columns, which schema has.
	condition laneExpressions
	schema    *arrow.Schema
}

// removeWhere returns the actions that remove the rows which meet the condition, and any change data files for the whole commit.
func (o *overwriter) removeWhere(ctx context.Context, added []*deltalog.Add) (actions []deltalog.Action, err error) {
	options := rowedit.Options{Workers: o.request.Lanes, TimeZone: o.request.TimeZone}
	if o.edit, err = newSinkEdit(ctx, o.tx, o.fitting, options); err != nil {
		return nil, err
	}
	r := &replacement{edit: o.edit, schema: o.edit.before.Schema()}
	if r.condition, err = compileForLanes(o.request.Compiler, "replaceWhere", o.where, r.schema, types.Boolean, options.Workers); err != nil {
		return nil, err
	}
	isStored := func(c int) bool { return r.tx.snapshot.PartitionKey(r.before.Fields[c].Name) == nil }
	if !slices.ContainsFunc(r.condition[0].Columns(), isStored) {
		return r.removePartitions()
	}
	if actions, err = r.removeRows(ctx, added); err != nil {
		r.Close()
	}
	return actions, err
}

// removePartitions is for a condition that reads only partition columns. It opens no file.
func (r *replacement) removePartitions() (actions []deltalog.Action, err error) {
	snapshot, zone := r.tx.snapshot, r.options.TimeZone
	files := r.tx.readFiles(func(file *deltalog.Add) bool {
		rangeOf := snapshot.Ranges(file, r.before, zone)
		return r.condition[0].MayHold(func(column int) sinks.Range { return sinks.Range(rangeOf(column)) })
	})
	for _, file := range files {
		partition := column.Batch{Rows: 1}
		for _, c := range r.condition[0].Columns() {
			field := r.before.Fields[c]
			value, err := file.Partition(snapshot.PartitionKey(field.Name), field.Type, zone)
			if err != nil {
				return nil, err
			}
			partition = partition.With(value)
		}
		matching, err := r.matches(column.Heap(), 0, partition)
		if err != nil {
			return nil, err
		}
		if len(matching) > 0 {
			actions = append(actions, file.Removal(true))
		}
	}
	return actions, nil
}

func (r *replacement) removeRows(ctx context.Context, added []*deltalog.Add) ([]deltalog.Action, error) {
	all := r.wholeScan()
	read := r.condition[0].Columns()
	splits, err := r.Scan(ctx, rowedit.Scan{Columns: read, Wanted: r.condition[0].MayHold, BatchRows: all.BatchRows, Allocator: all.Allocator})
	if err != nil {
		return nil, err
	}
	err = inParallel(ctx, r.options.Workers, len(splits), func(ctx context.Context, lane, i int) error {
		a := column.NewArena(all.Allocator)
		return splits[i](ctx, func(rows arrow.RecordBatch) error {
			defer a.Reset()
			matching, err := r.matches(a, lane, column.BatchOf(rows))
			if err == nil {
				r.Remove(column.Values[int64](kernels.Take(a, rows.Column(len(read)), matching)), rowedit.Deleted)
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	// While whole files come and go, the commit's actions are its change feed. Otherwise the feed needs the new rows as well.
	needsFeed := r.feed != nil && slices.ContainsFunc(r.changed(), (*scannedFile).mustBeRead)
	if needsFeed {
		err := r.readStaged(ctx, added, all, func(_ *column.Arena, rows column.Batch) error { return r.feed.write(0, rows, insertion) })
		if err != nil {
			return nil, err
		}
	}
	return r.finish(ctx, needsFeed)
}

// matches returns the rows of which the condition is true, given a batch that starts with the columns that it reads.
func (r *replacement) matches(a *column.Arena, lane int, read column.Batch) ([]int32, error) {
	condition := r.condition[lane]
	rows := column.Batch{Rows: read.Rows}
	for c, field := range r.schema.Fields() {
		if at := slices.Index(condition.Columns(), c); at >= 0 {
			rows.Columns = append(rows.Columns, read.Columns[at])
		} else {
			rows.Columns = append(rows.Columns, column.NewNulls(a, field.Type, rows.Rows))
		}
	}
	holds, err := condition.Eval(column.Record(a, r.schema, rows))
	if err != nil {
		return nil, err
	}
	return kernels.Select(a, holds), nil
}
