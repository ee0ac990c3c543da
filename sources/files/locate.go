package files

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/io/format"
)

// An origin is the file that a split reads, and which of that file's splits it is.
type origin struct {
	file entry
	part int
}

// Locate makes the readers of both tables and streams a sources.Locator. It reads the file again.
func (r *rows) Locate(ctx context.Context, split int, rows []int64) ([]string, error) {
	from := r.origins[split]
	file, scan := r.folder.file(from.file), r.scanOf(from.file)
	scan.Malformed, scan.Warn, scan.Notice = nil, nil, nil
	if !r.Format.isText() {
		scan.Columns = nil
		first, err := rowsBefore(ctx, binaries[r.Format].reader(scan), file, from.part)
		if err != nil {
			return nil, err
		}
		var places []string
		for _, row := range rows {
			places = append(places, format.RowPlace(file.Path, first+row))
		}
		return places, nil
	}
	// Which records are dropped as malformed depends on the columns, so the same columns must be read.
	return r.locateLines(ctx, r.decodedScan(scan), file, from.part, rows)
}

// locateLines decodes a split of a text file again, to find the line of each of the given rows.
func (r *rows) locateLines(ctx context.Context, scan format.Scan, file format.File, part int, rows []int64) (places []string, err error) {
	var read int64
	d := *r.decoding
	d.lines.Quarantine = nil
	d.lines.OnRecord = func(line, added int) {
		read += int64(added)
		for len(places) < len(rows) && rows[len(places)] < read {
			places = append(places, fmt.Sprintf("%s:%d", file.Path, line))
		}
	}
	reader, err := d.reader(scan)
	if err != nil {
		return nil, err
	}
	splits, err := reader.Splits(ctx, file)
	if part < len(splits) {
		err = splits[part](ctx, func(arrow.RecordBatch) error {
			if len(places) == len(rows) {
				return io.EOF // The rest of the split is not needed.
			}
			return nil
		})
	}
	if len(places) == len(rows) {
		return places, nil
	}
	return nil, cmp.Or[error](err, file.Unreadable("the file has changed since it was read"))
}

// rowsBefore counts the rows in a file's splits before the given one.
func rowsBefore(ctx context.Context, reader format.Reader, file format.File, part int) (count int64, err error) {
	if part == 0 {
		return 0, nil
	}
	splits, err := reader.Splits(ctx, file)
	for i := 0; i < min(part, len(splits)) && err == nil; i++ {
		err = splits[i](ctx, func(rows arrow.RecordBatch) error {
			count += rows.NumRows()
			return nil
		})
	}
	return count, err
}
