package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
	"github.com/arrowstream/arrowstream/internal/io/format/partition"
	"github.com/arrowstream/arrowstream/sources"
)

// The modes of schema evolution.
const (
	addNewColumns    = "addNewColumns"
	rescue           = "rescue"
	failOnNewColumns = "failOnNewColumns"
	noEvolution      = "none"
)

const (
	defaultRescueColumn = "_rescued_data"
	// schemaNote keeps a stream's inferred columns, as a struct type in SQL.
	schemaNote = "schema"
)

// findColumns sets the table's schema: the planned one if there is one, or else the declared or inferred one.
func (t *table) findColumns(ctx context.Context, planned *arrow.Schema) (err error) {
	switch {
	case planned != nil:
		t.schema, err = types.FromSchema(planned)
		return err
	case t.Schema != "":
		t.schema, err = types.ParseSchema(t.Schema)
	default:
		if t.schema, err = t.inferredColumns(ctx); err == nil && t.SchemaHints != "" {
			err = t.applyHints()
		}
	}
	if err == nil && t.RescuedDataColumn != "" && t.schema.Index(t.RescuedDataColumn) < 0 {
		t.schema = types.Struct(append(slices.Clip(t.schema.Fields), types.Field{Name: t.RescuedDataColumn, Type: types.String})...)
		t.added = 1
	}
	return err
}

// inferredColumns returns the schema that the checkpoint has stored, or else infers one from the files.
func (t *table) inferredColumns(ctx context.Context) (*types.Type, error) {
	if notes := sources.NotesOf(ctx, t.name()); notes != nil {
		if kept, err := notes.Get(ctx, schemaNote); err == nil {
			return types.ParseSchema(string(kept))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	inferred := cmp.Or(t.inferred, new(atomic.Pointer[types.Type]))
	if inferred.Load() != nil {
		return inferred.Load(), nil
	}
	listed, err := t.folder.list(ctx, nil)
	if err != nil {
		return nil, err
	}
	schema, err := t.infer(ctx, listed, nil)
	if err != nil {
		return nil, err
	}
	if readable := t.decoding.lines.Stored(schema); len(readable.Fields) == 0 && t.SchemaHints == "" {
		unknown := fault.Invalid(fault.Position{}, "UNABLE_TO_INFER_SCHEMA", "%s holds no %s record to infer columns from", t.Path, t.Format)
		return nil, options.Blame("path", unknown.WithHint("declare them, as in CREATE TABLE t (id BIGINT, name STRING) USING %s", t.Format))
	}
	inferred.CompareAndSwap(nil, t.withPartitions(schema, listed))
	return inferred.Load(), nil
}

func (t *table) applyHints() error {
	hints, err := types.ParseSchema(t.SchemaHints)
	if err != nil {
		return options.Fault("schemaHints", err)
	}
	t.schema = merge(t.schema, hints)
	for _, hint := range hints.Fields {
		t.schema.Fields[t.schema.Index(hint.Name)] = hint
	}
	return nil
}

// infer returns the columns found in the listed files. known is the table's schema so far, or nil.
func (t *table) infer(ctx context.Context, listed []entry, known *types.Type) (*types.Type, error) {
	var files []format.File
	for _, e := range listed {
		if e.Size > 0 {
			files = append(files, t.folder.file(e))
		}
	}
	d, text := t.decoding, t.decoding.lines
	switch t.Format {
	case Text:
		return cmp.Or(known, types.Struct(types.Field{Name: "value", Type: types.String})), nil
	case CSV:
		return d.csv.InferSchema(ctx, files, text, known, t.InferSchema)
	case JSON:
		if known != nil {
			text.CorruptColumn = ""
		}
		schema, err := d.json.InferSchema(ctx, files, text)
		for i := 0; err == nil && t.onlyStrings && i < len(schema.Fields); i++ {
			schema.Fields[i].Type = types.String
		}
		return schema, err
	}
	return t.inferStated(ctx, files)
}

// withPartitions adds the partition columns, which come from folder names such as day=2024-01-31.
func (t *table) withPartitions(schema *types.Type, listed []entry) *types.Type {
	keys := types.Struct()
	for _, e := range listed {
		for _, p := range t.folder.partitions(e.Name) {
			if keys.Index(p.column) < 0 {
				keys.Fields = append(keys.Fields, types.Field{Name: p.column, Type: types.Null})
			}
			if key := &keys.Fields[keys.Index(p.column)]; p.value != nil && key.Type != types.String {
				key.Type = partition.Widen(key.Type, partition.TypeOf(*p.value))
			}
		}
	}
	for i, key := range keys.Fields {
		if key.Type == types.Null {
			keys.Fields[i].Type = types.String
		}
	}
	return merge(schema, keys)
}

// merge returns older plus the struct fields, at any depth, that only newer has. If the two conflict, older wins.
func merge(older, newer *types.Type) *types.Type {
	switch {
	case older.Kind != newer.Kind:
	case older.Kind == types.KindArray:
		return types.Array(merge(older.Elem, newer.Elem))
	case older.Kind == types.KindStruct:
		merged := types.Struct(slices.Clone(older.Fields)...)
		for _, f := range newer.Fields {
			if i := merged.Index(f.Name); i >= 0 && i < len(older.Fields) {
				merged.Fields[i].Type = merge(merged.Fields[i].Type, f.Type)
			} else if i < 0 || len(older.Fields) == 0 {
				merged.Fields = append(merged.Fields, f)
			}
		}
		return merged
	}
	return older
}

func (t *table) check() error {
	for i, f := range t.schema.Fields {
		if t.schema.Index(f.Name) != i {
			return fault.Invalid(fault.Position{}, "COLUMN_ALREADY_EXISTS", "two columns are named %q, in some letter case", f.Name).
				WithHint("declare the table's columns, each once")
		}
	}
	if t.Format == Text {
		return checkText(t.schema, len(t.schema.Fields))
	}
	return t.decoding.check(t.schema)
}

// keepColumns stores the inferred schema in the checkpoint.
func (r *rows) keepColumns(ctx context.Context, schema *types.Type) error {
	schema, _ = lines.WithoutColumn(schema, r.RescuedDataColumn)
	return r.request.Notes.Put(ctx, schemaNote, []byte(schema.DDL()))
}

// evolve looks for new columns in a batch's files, before any row of it is read.
func (r *stream) evolve(ctx context.Context, batch []entry) error {
	if r.evolution != addNewColumns && r.evolution != failOnNewColumns {
		return nil
	}
	found := make([]*types.Type, len(batch))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(max(r.request.Workers, 1))
	for i, e := range batch {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			if found[i], err = r.infer(groupCtx, batch[i:i+1], r.decoding.lines.Stored(r.storedIn(e))); r.ignores(err) {
				found[i], err = types.Struct(), nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	grown, changedFile := r.schema, ""
	for i, own := range found {
		grown = r.withPartitions(merge(grown, own), batch[i:i+1])
		if changedFile == "" && !grown.Equal(r.schema) {
			changedFile = r.folder.file(batch[i]).Path
		}
	}
	if changedFile == "" {
		return nil
	}
	var added []string
	for i, f := range grown.Fields {
		if i >= len(r.schema.Fields) || !f.Type.Equal(r.schema.Fields[i].Type) {
			added = append(added, f.Name+" "+f.Type.String())
		}
	}
	news := fault.Failed("UNKNOWN_FIELD_EXCEPTION", "the file has new columns or fields: %s", strings.Join(added, ", "))
	news.Position.File = changedFile
	switch {
	case r.evolution == failOnNewColumns:
		return news.WithHint("declare them or name them in schemaHints, or choose another schemaEvolutionMode")
	case sources.NotesOf(ctx, r.name()) == nil:
		r.request.Warn(news.WithHint("only a query with a checkpoint takes them in"))
		return nil
	}
	return cmp.Or(r.keepColumns(ctx, grown), fmt.Errorf("%s: %w: %s", changedFile, sources.ErrNewColumns, strings.Join(added, ", ")))
}
