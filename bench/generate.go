package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/parquet"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
)

// dataVersion is part of a cached dataset's name. Raise it when the tables or their encoding change.
const dataVersion = 1

// ensure returns the dataset's folder in the cache, after generating any missing tables that the workloads read. Each table
// is renamed into place once it is complete.
func (d dataset) ensure(ctx context.Context, cache string, workloads []workload, log io.Writer) (folder string, err error) {
	name := fmt.Sprintf("v%d-rows%d-seed%d", dataVersion, d.rows, d.seed)
	if d.times > 0 {
		name += fmt.Sprint("-times", d.times)
	}
	if folder, err = filepath.Abs(filepath.Join(cache, name)); err != nil {
		return "", err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return "", err
	}
	partial, err := os.MkdirTemp(cache, "partial-")
	if err != nil {
		return "", err
	}
	defer func() { err = cmp.Or(err, os.RemoveAll(partial)) }()
	for _, t := range d.tables() {
		path := filepath.Join(folder, t.name)
		if _, err := os.Stat(path); err == nil || !slices.ContainsFunc(workloads, func(w workload) bool { return w.reads(t.name) }) {
			continue
		}
		fmt.Fprintln(log, "Generating", path)
		if err := generate(ctx, partial, []table{t}); err != nil {
			return "", err
		}
		if err := os.Rename(filepath.Join(partial, t.name), path); err != nil {
			return "", err
		}
	}
	return folder, nil
}

// generate writes tables into a folder, on every core.
func generate(ctx context.Context, folder string, tables []table) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, t := range tables {
		for part := range t.files {
			group.Go(func() error {
				return t.writeFile(ctx, filepath.Join(folder, t.name, fmt.Sprintf("%04d.%s", part, t.format)), part)
			})
		}
	}
	return group.Wait()
}

// A fileWriter encodes one file.
type fileWriter interface {
	Write(arrow.RecordBatch) error
	End() error
}

func (t table) writeFile(ctx context.Context, path string, part int64) (err error) {
	if err := cmp.Or(ctx.Err(), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	// A stream reads files oldest first, but these are written concurrently, so their modification times are set explicitly.
	modified := time.UnixMicro(afterStart(part * 1000))
	defer func() { err = cmp.Or(err, file.Close(), os.Chtimes(path, modified, modified)) }()
	rowType, err := t.rowType()
	if err != nil {
		return err
	}
	writer, err := t.newWriter(file, rowType)
	if err != nil {
		return err
	}
	const batchRows = 8192
	arena, schema := column.NewArena(new(column.Pool)), rowType.Schema()
	for from, end := t.rows*part/t.files, t.rows*(part+1)/t.files; from < end; from += batchRows {
		batch := column.Batch{Rows: int(min(batchRows, end-from))}
		for i, f := range t.fields {
			batch.Columns = append(batch.Columns, f.values(arena, schema.Field(i).Type, from, batch.Rows))
		}
		if err := writer.Write(column.Record(arena, schema, batch)); err != nil {
			return err
		}
		arena.Reset()
	}
	return writer.End()
}

func (t table) rowType() (*types.Type, error) {
	var columns []string
	for _, f := range t.fields {
		columns = append(columns, f.name+" "+f.sqlType)
	}
	return types.ParseSchema(strings.Join(columns, ", "))
}

func (t table) newWriter(file io.Writer, rowType *types.Type) (fileWriter, error) {
	if t.format == "json" {
		return jsonWriter{bufio.NewWriterSize(file, 1<<20), rowType}, nil
	}
	writer, err := parquet.NewWriter(rowType, parquet.Snappy)
	if err != nil {
		return nil, err
	}
	return writer, writer.Begin(file)
}

func (f field) values(a *column.Arena, dt arrow.DataType, from int64, rows int) arrow.Array {
	b := column.NewBuilder(a, dt, rows)
	var buf []byte
	id := dt.ID()
	for row := from; row < from+int64(rows); row++ {
		switch id {
		case arrow.STRING:
			buf = f.text(buf[:0], row)
			b.AppendBytes(buf)
		case arrow.INT32:
			column.Append(b, int32(f.number(row)))
		default:
			column.Append(b, f.number(row))
		}
	}
	return b.Finish()
}

type jsonWriter struct {
	out     *bufio.Writer
	rowType *types.Type
}

func (w jsonWriter) Write(batch arrow.RecordBatch) error {
	rows := column.NewStruct(column.Heap(), arrow.StructOf(batch.Schema().Fields()...), int(batch.NumRows()), batch.Columns(), nil)
	appendRow := render.JSON(rows, w.rowType, render.JSONOptions{TimeZone: time.UTC})
	for row := range rows.Len() {
		if _, err := w.out.Write(append(appendRow(w.out.AvailableBuffer(), row), '\n')); err != nil {
			return err
		}
	}
	return nil
}

func (w jsonWriter) End() error { return w.out.Flush() }
