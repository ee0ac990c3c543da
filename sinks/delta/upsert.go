package delta

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/gather"
)

// A sink with a primary key stages a batch as any other does, but with only the last row of each key. The commit
// that adds those files also removes the table's rows that have their keys. This file has the first half.

// keyOf returns the indexes of a primary key's columns among the written ones. It refuses rows that could not replace others.
func (t *table) keyOf(f fitting, names []string) (key []int, err error) {
	for _, name := range names {
		at := f.written.Index(name)
		switch {
		case at < 0:
			return nil, options.Blame("primaryKey", invalid("UNRESOLVED_COLUMN.WITH_SUGGESTION", "the query has no column %q to be a key", name).
				WithHint("%s", fault.Suggest(name, f.written.Names())))
		case f.written.Fields[at].Type.Contains(types.KindMap):
			return nil, options.Blame("primaryKey", invalid("", "the column %q holds a map, so it cannot be a key", name).
				WithHint("convert it with map_entries"))
		case f.written.Fields[at].Type.Contains(types.KindVariant):
			return nil, options.Blame("primaryKey", invalid("", "the column %q holds a variant, so it cannot be a key", name).
				WithHint("cast the part that identifies a row, as in v:id::string"))
		case !slices.Contains(key, at):
			key = append(key, at)
		}
	}
	if key == nil {
		return nil, nil
	}
	if f.metadata.Is("delta.appendOnly", "true") {
		return nil, invalid("DELTA_CANNOT_MODIFY_APPEND_ONLY", "the Delta table %s is appendOnly, and an upsert would replace its rows", t.Path).
			WithHint("remove the option primaryKey, or use another table")
	}
	for _, field := range scanAll(f.definition()).Table.Fields {
		if lacking := lackedBy(f.rows, field); lacking != "" && f.schema.Part(field.Name).Generation() == "" {
			return nil, invalid("DELTA_METADATA_MISMATCH",
				"the query lacks the column %q of the Delta table %s, and would erase it in each row that it replaces", lacking, t.Path).
				WithHint("select it, if only as NULL; or update some columns with MERGE, in ForeachBatch")
		}
	}
	return key, nil
}

// lackedBy returns the name of a field, or of one of the struct fields inside it, that a struct does not have. Otherwise it returns "".
func lackedBy(given *types.Type, field types.Field) string {
	at := given.Index(field.Name)
	if at < 0 {
		return field.Name
	}
	inner, wanted := given.Fields[at].Type, field.Type
	for wanted.Elem != nil && inner.Elem != nil {
		inner, wanted = inner.Elem, wanted.Elem
	}
	for _, part := range wanted.Fields {
		if lacking := lackedBy(inner, part); lacking != "" {
			return field.Name + "." + lacking
		}
	}
	return ""
}

func newKeyTable(columns *types.Type, key []int) *dense.KeyTable {
	var keyTypes []arrow.DataType
	for _, c := range key {
		keyTypes = append(keyTypes, columns.Fields[c].Type.Arrow())
	}
	return dense.NewKeyTable(keyTypes)
}

// A keyedBatch holds a batch's rows in memory until it is staged, to find the last of each key. It has one lane.
type keyedBatch struct {
	*batch
	keys   *dense.KeyTable
	chunks []keyedChunk
	// unwritten counts, for each key ID, the rows that Stage has not yet passed.
	unwritten []int64
}

// A keyedChunk is some rows, with the ID of each one's key.
type keyedChunk struct {
	rows column.Batch
	ids  []int32
}

func (b *keyedBatch) Write(_ context.Context, lane int, rows arrow.RecordBatch) error {
	return b.rules.apply(lane, rows, b.hold)
}

func (b *keyedBatch) hold(record arrow.RecordBatch) error {
	var held column.Buffer
	held.Append(column.BatchOf(record))
	rows := held.Finish()
	ids, _ := b.keys.Insert(column.Heap(), rows.Pick(b.key).Columns, rows.Rows)
	b.unwritten = column.Grow(b.unwritten, b.keys.Span())
	for _, id := range ids {
		b.unwritten[id]++
	}
	b.chunks = append(b.chunks, keyedChunk{rows, ids})
	return nil
}

func (b *keyedBatch) Stage(ctx context.Context) (json.RawMessage, error) {
	a, schema := column.NewArena(new(column.Pool)), b.fitting.written.Schema()
	for _, chunk := range b.chunks {
		last := column.Scratch[int32](a, len(chunk.ids))[:0]
		for row, id := range chunk.ids {
			b.unwritten[id]--
			if b.unwritten[id] == 0 {
				last = append(last, int32(row))
			}
		}
		err := b.written.Write(0, column.Record(a, schema, gather.Selected(a, chunk.rows, last)))
		a.Reset()
		if err != nil {
			b.Abort()
			return nil, err
		}
	}
	b.chunks = nil
	return b.batch.Stage(ctx)
}
