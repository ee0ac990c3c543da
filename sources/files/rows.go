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

// wholeBytes is the size up to which a file is a single split. The worker that reads such a file also detects its layout.
const wholeBytes = 1 << 20

// fileMetadata is the value of Spark's hidden column _metadata.
type fileMetadata struct {
	Path        string    `sql:"file_path"`
	Name        string    `sql:"file_name"`
	Size        int64     `sql:"file_size"`
	BlockStart  int64     `sql:"file_block_start"`
	BlockLength int64     `sql:"file_block_length"`
	Modified    time.Time `sql:"file_modification_time"`
}

var (
	metadataShape, _ = typed.For[fileMetadata]() // It has only plain fields, so this cannot fail.
	metadata         = types.Field{Name: "_metadata", Type: metadataShape.SQL}
)

// rows turns a table's files into the splits of one request.
type rows struct {
	*table
	request sources.Request
	// wanted is a struct of the request's columns.
	wanted *types.Type
	// readers caches a reader for each set of partition columns.
	readers     map[string]format.Reader
	conventions conventions
	// filled is the content of filledNote, once it has been read.
	filled *types.Type
	// origins has an entry for each split of the last call of Splits.
	origins []origin
}

func (t *table) rows(request sources.Request) *rows {
	all := format.Scan{Table: types.Struct(append(slices.Clip(t.schema.Fields), metadata)...), Columns: request.Columns}
	r := &rows{table: t, request: request, wanted: all.Output(), readers: map[string]format.Reader{}}
	t.decoding.lines.Ask = r.ask
	return r
}

// storedIn returns the columns that are stored in a file, which are all but its partition columns.
func (t *table) storedIn(e entry) *types.Type {
	partitions := t.folder.partitions(e.Name)
	return types.Struct(slices.DeleteFunc(slices.Clone(t.schema.Fields), func(f types.Field) bool {
		return partitions.find(f.Name) != nil
	})...)
}

// constant returns the value of a partition column or of _metadata for a file. It returns nil for other columns.
func (r *rows) constant(e entry, col int) (arrow.Array, error) {
	file := r.folder.file(e)
	if col == len(r.schema.Fields) {
		if !isRemote(file.Path) {
			file.Path = "file://" + absolute(file.Path)
		}
		value := fileMetadata{Path: file.Path, Name: path.Base(string(e.Name)), Size: e.Size, BlockLength: e.Size, Modified: file.Modified}
		return metadataShape.Encode(column.Heap(), typed.Each([]fileMetadata{value})), nil
	}
	f := r.schema.Fields[col]
	p := r.folder.partitions(e.Name).find(f.Name)
	if p == nil {
		return nil, nil
	}
	value, ok := partition.ParseValue(p.value, f.Type, r.request.TimeZone)
	isInferred := r.Schema == "" && r.SchemaHints == ""
	if !ok || isInferred && value.NullN() == 0 && partition.IsRounded(*p.value, f.Type) {
		misnamed := fault.Failed("INVALID_PARTITION_VALUE",
			"the file's folder gives %q for the column %q, which is of type %s", *p.value, f.Name, f.Type)
		return nil, fault.At(fault.Position{File: file.Path}, misnamed.WithHint("rename the folder, or declare the column as STRING"))
	}
	return value, nil
}

// splits returns the splits that read the files, with partition columns and _metadata filled in.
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
		parts := []format.Split{format.Lazy(find)}
		if e.Size > wholeBytes {
			if parts, err = find(ctx); r.warnIfIgnored(err) != nil {
				return nil, err
			}
		}
		for i, part := range parts {
			r.origins = append(r.origins, origin{e, i})
			if slices.ContainsFunc(constants, func(value arrow.Array) bool { return value != nil }) {
				part = partition.Fill(part, schema, constants, r.request.Allocator)
			}
			splits = append(splits, r.ignoringErrors(part))
		}
	}
	return splits, nil
}

// reader returns a reader of the requested columns that are stored in the file.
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

// decodedScan widens a scan to all columns if bad records or rescued values are
// kept, since what is kept must not depend on which columns the query uses.
func (r *rows) decodedScan(scan format.Scan) format.Scan {
	if r.BadRecordsPath != "" || r.RescuedDataColumn != "" && r.wanted.Index(r.RescuedDataColumn) >= 0 {
		scan.Columns = nil
		for col := range scan.Table.Fields {
			scan.Columns = append(scan.Columns, col)
		}
	}
	return scan
}

// narrowed projects the output of a reader of all columns to the columns of a scan.
type narrowed struct {
	all  format.Reader
	scan format.Scan
}

func (n narrowed) Splits(ctx context.Context, file format.File) ([]format.Split, error) {
	splits, err := n.all.Splits(ctx, file)
	for i, split := range splits {
		splits[i] = format.Map(split, n.scan.Allocator, n.scan.Output().Schema(), func(_ *column.Arena, all column.Batch) column.Batch {
			return all.Pick(n.scan.Columns)
		})
	}
	return splits, err
}

// ignores reports whether ignoreMissingFiles or ignoreCorruptFiles covers an error.
func (t *table) ignores(err error) bool {
	cause, ok := errors.AsType[*fault.Error](err)
	switch {
	case !ok || objstore.IsTransient(err) || errors.Is(err, context.Canceled) || errors.Is(err, fs.ErrPermission):
		return false
	case cause.Condition == fileGone:
		return t.IgnoreMissingFiles
	}
	return t.IgnoreCorruptFiles &&
		(cause.Condition == "FAILED_READ_FILE.NO_HINT" || cause.Condition == "FAILED_READ_FILE.CANNOT_READ_FILE_FOOTER")
}

// warnIfIgnored turns an error that the options ignore into a warning, and returns any other.
func (r *rows) warnIfIgnored(err error) error {
	if !r.ignores(err) {
		return err
	}
	r.request.Warn(fmt.Errorf("the rest of a file is left out: %w", err))
	return nil
}

// ignoringErrors applies warnIfIgnored to a split's own errors, but not to those that emit returns.
func (r *rows) ignoringErrors(split format.Split) sources.Split {
	return func(ctx context.Context, emit format.Emit) error {
		var downstream error
		err := split(ctx, func(rows arrow.RecordBatch) error {
			downstream = emit(rows)
			return downstream
		})
		if downstream != nil {
			return err
		}
		return r.warnIfIgnored(err)
	}
}
