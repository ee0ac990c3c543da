package delta

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/parallel"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
)

// A replacement removes the rows of which an overwriter's condition is true.
//
// It reads only the files whose statistics allow a match, and at first only the condition's columns. A file in which
// every row matches is removed, one in which none does is left alone, and any other is rewritten without its matches.
type replacement struct {
	*overwriter
	definition *deltalog.Snapshot
	// scan has all the table's columns, and condition is compiled for those.
	scan      format.Scan
	schema    *arrow.Schema
	condition laneExpressions
}

// matches counts the rows of a file that meet the condition, and the others.
type matches struct{ matching, others int }

// removeWhere returns the actions that remove the rows which meet the condition, and any change data files for the whole commit.
func (o *overwriter) removeWhere(ctx context.Context, added []*deltalog.Add) (actions []deltalog.Action, err error) {
	r := &replacement{overwriter: o, definition: o.fitting.definition()}
	r.scan = scanAll(r.definition)
	r.scan.TimeZone = o.request.TimeZone
	r.schema = r.scan.Table.Schema()
	if r.condition, err = compileForLanes(o.request.Compiler, "replaceWhere", o.where, r.schema, types.Boolean, o.request.Lanes); err != nil {
		return nil, err
	}
	candidates := o.tx.readFiles(r.mayMatch)
	counts := make([]matches, len(candidates))
	err = r.eachFile(ctx, len(candidates), func(ctx context.Context, lane, i int) (err error) {
		counts[i], err = r.count(ctx, lane, candidates[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	var removed, mixed []*deltalog.Add
	for i, file := range candidates {
		if counts[i].matching == 0 {
			continue
		}
		removed = append(removed, file)
		actions = append(actions, file.Removal(true))
		if counts[i].others > 0 {
			mixed = append(mixed, file)
		}
	}
	if mixed == nil {
		return actions, nil // Whole files come and go, which the change data feed reads as it should.
	}
	rewritten, err := r.rewrite(ctx, mixed, removed, added)
	if err != nil {
		o.discardAdded(rewritten)
	}
	return append(actions, rewritten...), err
}

func (r *replacement) mayMatch(file *deltalog.Add) bool {
	rangeOf := r.definition.Ranges(file, r.scan.Table, r.scan.TimeZone)
	return r.condition[0].MayHold(func(column int) sinks.Range { return sinks.Range(rangeOf(column)) })
}

// eachFile calls do for 0 to n-1, on all lanes at once.
func (r *replacement) eachFile(ctx context.Context, n int, do func(ctx context.Context, lane, i int) error) error {
	var taken atomic.Int64
	return parallel.Each(ctx, len(r.condition), func(ctx context.Context, lane int) error {
		for i := int(taken.Add(1)) - 1; i < n; i = int(taken.Add(1)) - 1 {
			if err := do(ctx, lane, i); err != nil {
				return err
			}
		}
		return nil
	})
}

// count evaluates the condition on a file. If it reads only partition columns, the file is not opened, and counts as one row.
func (r *replacement) count(ctx context.Context, lane int, file *deltalog.Add) (found matches, err error) {
	a, condition := column.NewArena(r.scan.Allocator), r.condition[lane]
	narrow := r.scan
	narrow.Columns = condition.Columns()
	tally := func(read column.Batch) error {
		defer a.Reset()
		rows := column.Batch{Rows: read.Rows}
		for c, field := range r.schema.Fields() {
			if at := slices.Index(narrow.Columns, c); at >= 0 {
				rows.Columns = append(rows.Columns, read.Columns[at])
			} else {
				rows.Columns = append(rows.Columns, column.NewNulls(a, field.Type, rows.Rows))
			}
		}
		holds, err := condition.Eval(column.Record(a, r.schema, rows))
		if err != nil {
			return err
		}
		matching := column.Trues(a, column.Own(a, holds)).Count(rows.Rows)
		found.matching += matching
		found.others += rows.Rows - matching
		return nil
	}
	partition := column.Batch{Rows: 1}
	for _, field := range narrow.Output().Fields {
		key := r.definition.PartitionKey(field.Name)
		if key == nil {
			err := r.log.NewScanner(r.definition, narrow).Read(ctx, file, func(rows arrow.RecordBatch) error { return tally(column.BatchOf(rows)) })
			return found, err
		}
		value, err := file.Partition(key, field.Type, r.scan.TimeZone)
		if err != nil {
			return found, err
		}
		partition = partition.With(value)
	}
	err = tally(partition)
	return found, err
}

// rewrite copies the rows that stay from the mixed files. If the table has a change data feed,
// the commit's files no longer show what has changed, so it also writes the removed and added rows as change data.
func (r *replacement) rewrite(ctx context.Context, mixed, removed, added []*deltalog.Add) (actions []deltalog.Action, err error) {
	kept, err := r.copyRows(ctx, mixed, false, "")
	for _, add := range kept {
		actions = append(actions, deltalog.Action{Add: add})
	}
	if err != nil || !r.definition.Metadata.RecordsChanges() {
		return actions, err
	}
	for changeType, from := range map[string][]*deltalog.Add{deltalog.Delete: removed, deltalog.Insert: added} {
		changes, err := r.copyRows(ctx, from, true, changeType)
		if err != nil {
			return actions, err
		}
		for _, add := range changes {
			file := &deltalog.ChangeFile{Path: add.Path, PartitionValues: add.PartitionValues, Size: add.Size}
			actions = append(actions, deltalog.Action{CDC: file})
		}
	}
	return actions, nil
}

// copyRows writes the rows of some files that meet the condition, or else those that do not, to new files.
// With a type of change, they are change data files.
func (r *replacement) copyRows(ctx context.Context, from []*deltalog.Add, matching bool, changeType string) ([]*deltalog.Add, error) {
	columns, folder := r.scan.Table, ""
	var label arrow.Array
	if changeType != "" {
		columns, folder = types.Struct(append(slices.Clip(columns.Fields), deltalog.ChangeColumns.Fields[0])...), changeDataFolder
		b := column.NewBuilder(column.Heap(), types.String.Arrow(), 1)
		b.AppendString(changeType)
		label = b.Finish()
	}
	files, err := r.newFiles(ctx, r.definition.Schema, columns, r.fitting.partitionBy, len(r.condition))
	if err != nil {
		return nil, err
	}
	out, schema, scanner := files.begin(ctx, folder), columns.Schema(), r.log.NewScanner(r.definition, r.scan)
	err = r.eachFile(ctx, len(from), func(ctx context.Context, lane, i int) error {
		a := column.NewArena(r.scan.Allocator)
		return scanner.Read(ctx, from[i], func(rows arrow.RecordBatch) error {
			defer a.Reset()
			chosen, err := r.choose(a, lane, rows, matching)
			if err != nil {
				return err
			}
			if label != nil {
				chosen = chosen.With(kernels.Repeat(a, label, chosen.Rows))
			}
			return out.Write(lane, column.Record(a, schema, chosen))
		})
	})
	var written []fanout.File
	if err == nil {
		written, err = out.Finish()
	}
	if err != nil {
		out.Abort()
		r.discard(out.Written())
		return nil, err
	}
	var adds []*deltalog.Add
	for _, file := range written {
		adds = append(adds, files.addition(file))
	}
	return adds, nil
}

// choose returns the rows of which the condition is true, or else those of which it is false or NULL.
func (r *replacement) choose(a *column.Arena, lane int, rows arrow.RecordBatch, matching bool) (chosen column.Batch, err error) {
	holds, err := r.condition[lane].Eval(rows)
	if err != nil {
		return chosen, err
	}
	wanted, n := column.Trues(a, column.Own(a, holds)), int(rows.NumRows())
	if !matching {
		wanted = column.Invert(a, wanted, n)
	}
	selected := kernels.SelectBits(a, wanted, n)
	chosen.Rows = len(selected)
	for _, values := range rows.Columns() {
		chosen.Columns = append(chosen.Columns, kernels.Take(a, values, selected))
	}
	return chosen, nil
}

// discardAdded deletes the new files of actions that will not be committed.
func (t *table) discardAdded(actions []deltalog.Action) {
	var files []fanout.File
	for _, a := range actions {
		switch {
		case a.Add != nil:
			files = append(files, fanout.File{Name: deltalog.Unescape(a.Add.Path)})
		case a.CDC != nil:
			files = append(files, fanout.File{Name: deltalog.Unescape(a.CDC.Path)})
		}
	}
	t.discard(files)
}
