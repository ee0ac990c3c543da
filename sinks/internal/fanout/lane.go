package fanout

import (
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/format/partition"
)

const (
	// openPartitions is the number of partitions for which a lane keeps a file open. They are the first that it sees.
	openPartitions = 16
	// The rows of other partitions are buffered in memory. When they reach heldBytes, they are all written out.
	heldBytes = 64 << 20
)

// A lane holds the files that one goroutine writes.
type lane struct {
	*Batch
	index    int
	arena    *column.Arena
	splitter *partition.Splitter
	parts    []*part // Indexed by the splitter's partition IDs.
	held     int
	files    atomic.Int64
}

// A part is a lane's share of a partition.
type part struct {
	folder  string
	values  []*string
	open    *openFile
	held    *column.Buffer
	written []File
}

func (l *lane) take(id int32, rows column.Batch) error {
	p, err := l.part(id)
	if err != nil {
		return err
	}
	if id < openPartitions {
		return l.write(l.arena, p, rows)
	}
	if p.held == nil {
		p.held = new(column.Buffer)
	}
	p.held.Append(rows)
	for _, col := range rows.Columns {
		l.held += sizeOf(col.Data())
	}
	if l.held < heldBytes {
		return nil
	}
	l.held = 0
	for _, p := range l.parts[openPartitions:] {
		if err := l.finish(p); err != nil {
			return err
		}
	}
	return nil
}

func sizeOf(data arrow.ArrayData) (size int) {
	for _, buffer := range data.Buffers() {
		if buffer != nil {
			size += buffer.Len()
		}
	}
	for _, child := range data.Children() {
		size += sizeOf(child)
	}
	return size
}

func (l *lane) part(id int32) (p *part, err error) {
	l.parts = column.Grow(l.parts, int(id)+1)
	if l.parts[id] != nil {
		return l.parts[id], nil
	}
	p = &part{}
	for i, value := range l.splitter.Key(l.arena, id) {
		p.values = append(p.values, l.FormatValue(value, l.Layout.Keys.Fields[i].Type))
	}
	p.folder, err = l.Folder(l.Layout.Keys.Names(), p.values)
	l.parts[id] = p
	return p, err
}

func (l *lane) write(a *column.Arena, p *part, rows column.Batch) error {
	for from := 0; from < rows.Rows; {
		if p.open == nil {
			if err := l.start(p); err != nil {
				return err
			}
		}
		to := rows.Rows
		if l.MaxRecords > 0 {
			to = from + int(min(int64(to-from), l.MaxRecords-p.open.Rows))
		}
		if err := p.open.encoder.Write(column.Record(a, l.schema, rows.Slice(a, from, to))); err != nil {
			return err
		}
		p.open.Rows, from = p.open.Rows+int64(to-from), to
		if p.open.Rows == l.MaxRecords {
			if err := l.end(p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lane) start(p *part) (err error) {
	f := &openFile{File: File{Lane: l.index, Number: int(l.files.Add(1) - 1), Folder: p.folder, Values: p.values}}
	if f.encoder, err = l.takeEncoder(); err != nil {
		return err
	}
	f.Name = l.name(f.File)
	if f.upload, err = l.Store.Create(l.ctx, f.Name); err != nil {
		return err
	}
	p.open = f
	return f.encoder.Begin(f)
}

// finish writes out a part's buffered rows and completes its file. Different parts can be finished concurrently.
func (l *lane) finish(p *part) error {
	if p == nil {
		return nil
	}
	if held := p.held; held != nil {
		p.held = nil
		if err := l.write(column.Heap(), p, held.Finish()); err != nil {
			return err
		}
	}
	return l.end(p)
}

func (l *lane) end(p *part) error {
	f := p.open
	if f == nil {
		return nil
	}
	if err := f.encoder.End(); err != nil {
		return err
	}
	if l.Summarize != nil {
		f.Summary = l.Summarize(f.encoder)
	}
	l.returnEncoder(f.encoder)
	p.open, p.written = nil, append(p.written, f.File)
	return f.upload.Commit()
}
