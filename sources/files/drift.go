package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/parquet"
	"github.com/arrowstream/arrowstream/sources"
)

// filledNote stores, for a Parquet stream, the type that each column had when it
// first held a value. A column that has held only NULLs has the null type.
const filledNote = "filled"

// inferStated returns the schema of self-describing files: that of the oldest file or, with mergeSchema, the union
// of all. A Parquet column that holds only NULLs takes its type from the first file in which it has a value.
func (t *table) inferStated(ctx context.Context, files []format.File) (*types.Type, error) {
	// filled is like schema, but has the type of NULL where no file has had a value yet.
	var schema, filled *types.Type
	for _, file := range files {
		own, ownFilled, err := t.statedColumns(ctx, file)
		switch {
		case t.ignores(err):
			continue
		case err != nil:
			return nil, err
		case schema == nil:
			schema, filled = own, ownFilled
		case t.MergeSchema:
			schema, filled = merge(schema, own), merge(filled, ownFilled)
		}
		filled = retype(filled, ownFilled, func(older, newer *types.Type) bool {
			return older.Kind == types.KindNull || t.MergeSchema && t.widens(older, newer)
		})
		if !t.MergeSchema && !filled.Contains(types.KindNull) {
			break
		}
	}
	if schema == nil {
		return types.Struct(), nil
	}
	return retype(filled, schema, isUntyped), nil
}

// typeEmptyColumns retypes an inferred Parquet column that has held only NULLs, if its first
// values do not fit its planned type. The query then restarts, as it does for new columns.
func (r *rows) typeEmptyColumns(ctx context.Context, h history) error {
	if r.Format != Parquet || r.evolution != addNewColumns || r.SchemaHints != "" || sources.NotesOf(ctx, r.name()) == nil {
		return nil
	}
	if r.filled == nil {
		kept, err := r.request.Notes.Get(ctx, filledNote)
		switch {
		case errors.Is(err, fs.ErrNotExist) && h.last == 0:
			r.filled, err = types.Struct(), nil
		case errors.Is(err, fs.ErrNotExist):
			r.filled, err = r.schema, nil // Any column may have had values.
		case err == nil:
			r.filled, err = types.ParseSchema(string(kept))
		}
		if err != nil {
			return err
		}
	}
	filled := r.filled
	for _, e := range h.Batch {
		empty := r.storedIn(e)
		for i := range empty.Fields {
			empty.Fields[i].Type = types.Null
		}
		filled = merge(filled, empty)
		if !filled.Contains(types.KindNull) || e.Size == 0 {
			continue
		}
		_, own, err := parquet.InferFilled(ctx, r.folder.file(e))
		if err == nil {
			filled = retype(filled, own, isUntyped)
		} else if !r.ignores(err) {
			return err
		}
	}
	if filled.Equal(r.filled) {
		return nil
	}
	schema := retype(r.schema, filled, func(planned, seen *types.Type) bool {
		differs := planned.Kind != seen.Kind || !planned.IsNested() && !planned.Equal(seen)
		return differs && !seen.Contains(types.KindNull) && !r.widens(seen, planned)
	})
	var restart error
	if !schema.Equal(r.schema) {
		restart = fmt.Errorf("%w: a column that had only NULLs now has values, in %s", sources.ErrNewColumns, schema)
		if err := r.keepColumns(ctx, schema); err != nil {
			return err
		}
	}
	if err := r.request.Notes.Put(ctx, filledNote, []byte(filled.DDL())); err != nil {
		return err
	}
	r.filled = filled
	return restart
}

func isUntyped(own, _ *types.Type) bool { return own.Kind == types.KindNull }

func (t *table) statedColumns(ctx context.Context, file format.File) (stated, filled *types.Type, err error) {
	if t.Format == Parquet {
		return parquet.InferFilled(ctx, file)
	}
	stated, err = binaries[t.Format].infer(ctx, file)
	return stated, stated, err
}

// widens reports whether files with numbers of one type can be read as another.
func (t *table) widens(from, to *types.Type) bool {
	return from.IsNumeric() && from.WidensTo(to) || t.Format == Parquet && from.IsIntegral() && to.Kind == types.KindDouble
}

// retype returns t with each part, at any depth, replaced by the matching part of
// other if yields returns true. It adds no field.
func retype(t, other *types.Type, yields func(own, other *types.Type) bool) *types.Type {
	switch {
	case yields(t, other):
		return other
	case t.Kind != other.Kind:
	case t.Kind == types.KindArray:
		return types.Array(retype(t.Elem, other.Elem, yields))
	case t.Kind == types.KindMap:
		return types.Map(retype(t.Key, other.Key, yields), retype(t.Elem, other.Elem, yields))
	case t.Kind == types.KindStruct:
		fields := slices.Clone(t.Fields)
		for i, f := range fields {
			j := i
			if j >= len(other.Fields) || other.Fields[j].Name != f.Name {
				j = other.Index(f.Name)
			}
			if j >= 0 {
				fields[i].Type = retype(f.Type, other.Fields[j].Type, yields)
			}
		}
		return types.Struct(fields...)
	}
	return t
}
