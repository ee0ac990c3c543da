package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/partition"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources"
)

// A file of up to wholeBytes is one split, whose worker also finds out how to read it.
const wholeBytes = 1 << 20

// fileMetadata is the value of Spark's hidden column.
type fileMetadata struct {
	Path        string    `sql:"file_path"`
	Name        string    `sql:"file_name"`
	Size        int64     `sql:"file_size"`
	BlockStart  int64     `sql:"file_block_start"`
	BlockLength int64     `sql:"file_block_length"`
	Modified    time.Time `sql:"file_modification_time"`
}

var (
	metadataShape, _ = typed.For[fileMetadata]() // it has only plain fields
	metadata         = types.Field{Name: "_metadata", Type: metadataShape.SQL}
)

// rows turns a table's files into the splits of one request.
type rows struct {
	*table
	request sources.Request
	// wanted is a struct of the request's columns.
	wanted *types.Type
	// readers are by the columns that a file's folders give.
	readers     map[string]format.Reader
	conventions conventions
	// filled is the note of that name, once it has been read.
	filled *types.Type
	// origins has one for each of the splits last returned.
	origins []origin
}

func (t *table) rows(request sources.Request) *rows {
	all := format.Scan{Table: types.Struct(append(slices.Clip(t.schema.Fields), metadata)...), Columns: request.Columns}
	r := &rows{table: t, request: request, wanted: all.Output(), readers: map[string]format.Reader{}}
	t.decoding.lines.Ask = r.ask
	return r
}

// storedIn returns the columns that a file's folders do not give.
func (t *table) storedIn(e entry) *types.Type {
	partitions := t.folder.partitions(e.Name)
	return types.Struct(slices.DeleteFunc(slices.Clone(t.schema.Fields), func(f types.Field) bool { return partitions.find(f.Name) != nil })...)
}

// constant returns a column's value if that is the same for all of a file, and otherwise nil.
func (r *rows) constant(e entry, col int) (arrow.Array, error) {
	file := r.folder.file(e)
	if col == len(r.schema.Fields) {
		if !isRemote(file.Path) {
			file.Path = "file://" + absolute(file.Path)
		}
		return metadataShape.Encode(column.Heap(), typed.Each([]fileMetadata{{file.Path, path.Base(string(e.Name)), e.Size, 0, e.Size, file.Modified}})), nil
	}
	f := r.schema.Fields[col]
	p := r.folder.partitions(e.Name).find(f.Name)
	if p == nil {
		return nil, nil
	}
	value, ok := partition.Value(p.value, f.Type, r.request.TimeZone)
	isInferred := r.Schema == "" && r.SchemaHints == ""
	if !ok || isInferred && value.NullN() == 0 && partition.IsRounded(*p.value, f.Type) {
		misnamed := fault.Failed("INVALID_PARTITION_VALUE", "the file's folder gives %q for the column %q, which is of type %s", *p.value, f.Name, f.Type)
		return nil, fault.At(fault.Position{File: file.Path}, misnamed.WithHint("rename the folder, or declare the column as STRING"))
	}
	return value, nil
}

func (r *rows) splits(ctx context.Context, files []entry) (splits []sources.Split, err error) {
	schema := r.wanted.Schema()
	r.origins = nil
	for _, e := range files {
		constants := make([]arrow.Array, len(r.request.Columns))
		for i, col := range r.request.Columns {
			if constants[i], err = r.constant(e, col); err != nil {
				return nil, err
			}
		}
		reader, err := r.reader(e)
		if err != nil {
			return nil, fault.At(fault.Position{File: r.folder.file(e).Path}, err)
		}
		find := func(ctx context.Context) ([]format.Split, error) { return reader.Splits(ctx, r.folder.file(e)) }
		parts := []format.Split{format.Later(find)}
		if e.Size > wholeBytes {
			if parts, err = find(ctx); r.forgive(err) != nil {
				return nil, err
			}
		}
		for i, part := range parts {
			r.origins = append(r.origins, origin{e, i})
			if slices.ContainsFunc(constants, func(value arrow.Array) bool { return value != nil }) {
				part = partition.Fill(part, schema, constants, r.request.Allocator)
			}
			splits = append(splits, r.forgiving(part))
		}
	}
	return splits, nil
}

// reader gives those of the wanted columns that are not constants.
func (r *rows) reader(e entry) (format.Reader, error) {
	var key strings.Builder
	for _, p := range r.folder.partitions(e.Name) {
		fmt.Fprint(&key, p.column, "/")
	}
	if known := r.readers[key.String()]; known != nil {
		return known, nil
	}
	scan := r.scanOf(e)
	all := r.decodedScan(scan)
	reader, err := r.decoding.reader(all)
	if len(all.Columns) > len(scan.Columns) {
		reader = narrowed{reader, scan}
	}
	if err == nil {
		r.readers[key.String()] = reader
	}
	return reader, err
}

// scanOf returns the wanted columns that are stored in a file.
func (r *rows) scanOf(e entry) format.Scan {
	q := r.request
	scan := format.Scan{Table: r.storedIn(e), BatchRows: q.BatchRows, Allocator: q.Allocator, TimeZone: q.TimeZone}
	scan.Malformed, scan.Warn, scan.Notice = q.Malformed, q.Warn, q.Notice
	for _, f := range r.wanted.Fields {
		if col := scan.Table.Index(f.Name); col >= 0 {
			scan.Columns = append(scan.Columns, col)
		}
	}
	return scan
}

// decodedScan widens a scan to all columns if records or values are kept aside, as that must not depend on what a query uses.
func (r *rows) decodedScan(scan format.Scan) format.Scan {
	if r.BadRecordsPath != "" || r.RescuedDataColumn != "" && r.wanted.Index(r.RescuedDataColumn) >= 0 {
		scan.Columns = nil
		for col := range scan.Table.Fields {
			scan.Columns = append(scan.Columns, col)
		}
	}
	return scan
}

// narrowed picks a scan's columns from a reader of them all.
type narrowed struct {
	all  format.Reader
	scan format.Scan
}

func (n narrowed) Splits(ctx context.Context, file format.File) ([]format.Split, error) {
	splits, err := n.all.Splits(ctx, file)
	for i, split := range splits {
		splits[i] = format.Map(split, n.scan.Allocator, n.scan.Output().Schema(), func(_ *column.Arena, all column.Batch) column.Batch { return all.Pick(n.scan.Columns) })
	}
	return splits, err
}

// ignores reports whether an error is about a file that the options say to go on without.
func (t *table) ignores(err error) bool {
	cause, ok := errors.AsType[*fault.Error](err)
	switch {
	case !ok || objstore.IsTemporary(err) || errors.Is(err, context.Canceled) || errors.Is(err, fs.ErrPermission):
		return false
	case cause.Condition == fileGone:
		return t.IgnoreMissingFiles
	}
	return t.IgnoreCorruptFiles && (cause.Condition == "FAILED_READ_FILE.NO_HINT" || cause.Condition == "FAILED_READ_FILE.CANNOT_READ_FILE_FOOTER")
}

func (r *rows) forgive(err error) error {
	if !r.ignores(err) {
		return err
	}
	r.request.Warn(fmt.Errorf("the rest of a file is left out: %w", err))
	return nil
}

func (r *rows) forgiving(split format.Split) sources.Split {
	return func(ctx context.Context, emit format.Emit) error {
		var downstream error
		err := split(ctx, func(rows arrow.RecordBatch) error {
			downstream = emit(rows)
			return downstream
		})
		if downstream != nil {
			return err
		}
		return r.forgive(err)
	}
}
