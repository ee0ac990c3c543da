package parquet

import (
	"encoding/binary"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

const (
	// A row group ends at either size. The first lets a reader spread one file
	// over its cores, and the second bounds the writer's memory.
	rowGroupRows  = 1 << 20
	rowGroupBytes = 32 << 20
	// sliceRows is the number of rows that are encoded between two checks of those sizes.
	sliceRows = 8 << 10
)

// A Writer writes Parquet files of one schema, one after another, and reuses its buffers for all of them.
type Writer struct {
	root     *field
	encoders []*encoder
	arena    *column.Arena
	footer   meta.FileMetaData

	file   io.Writer
	offset int64
	rows   int64 // in the current row group
}

// NewWriter returns a writer for a table with the fields of a struct. Call Begin next.
func NewWriter(table *types.Type, codec Codec) (*Writer, error) {
	if err := CheckSchema(table); err != nil {
		return nil, err
	}
	layout := layoutOf(table)
	root, _, err := parseSchema(layout.elements)
	if err != nil {
		return nil, err
	}
	w := &Writer{root: root, arena: column.NewArena(new(column.Pool))}
	w.footer = meta.FileMetaData{Version: 1, Schema: layout.elements, CreatedBy: "arrowstream version 1"}
	shared := &pageWriter{compressor: compressor{codec: codec}}
	for i, l := range root.appendLeaves(nil) {
		w.encoders = append(w.encoders, &encoder{leaf: l, path: layout.paths[i], out: shared})
		w.footer.ColumnOrders = append(w.footer.ColumnOrders, meta.ColumnOrder{Value: &meta.TypeDefinedOrder{}})
	}
	w.footer.KeyValueMetadata, err = sparkMetadata(table)
	return w, err
}

func (f *field) appendLeaves(leaves []*leaf) []*leaf {
	if f.leaf != nil {
		return append(leaves, f.leaf)
	}
	for _, child := range f.children {
		leaves = child.appendLeaves(leaves)
	}
	return leaves
}

// Begin starts a file, and forgets any that was not ended.
func (w *Writer) Begin(file io.Writer) error {
	w.file, w.offset, w.rows = file, 0, 0
	w.footer.NumRows, w.footer.RowGroups = 0, nil
	for _, e := range w.encoders {
		e.reset()
	}
	return w.write([]byte(magic))
}

// Write adds rows, which it borrows. A string or binary column may be a dictionary.
func (w *Writer) Write(rows arrow.RecordBatch) error {
	for from, total := 0, int(rows.NumRows()); from < total; from += sliceRows {
		if err := w.writeSlice(rows.Columns(), from, min(from+sliceRows, total)); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) writeSlice(columns []arrow.Array, from, to int) error {
	defer w.arena.Reset()
	s := shredder{w.arena, w.encoders}
	for i, arr := range columns {
		if err := s.column(w.root.children[i], column.Slice(w.arena, arr, from, to)); err != nil {
			return err
		}
	}
	buffered := 0
	for _, e := range w.encoders {
		buffered += e.buffered()
	}
	w.rows += int64(to - from)
	if w.rows >= rowGroupRows || buffered >= rowGroupBytes {
		return w.endRowGroup()
	}
	return nil
}

func (w *Writer) endRowGroup() error {
	if w.rows == 0 {
		return nil
	}
	group := meta.RowGroup{NumRows: w.rows, FileOffset: w.offset, Ordinal: int16(len(w.footer.RowGroups))}
	for _, e := range w.encoders {
		dictPage, chunk, err := e.endChunk(w.offset)
		if err != nil {
			return err
		}
		if err := w.write(dictPage, e.pages); err != nil {
			return err
		}
		group.Columns = append(group.Columns, meta.ColumnChunk{MetaData: chunk})
		group.TotalByteSize += chunk.TotalUncompressedSize
		group.TotalCompressedSize += chunk.TotalCompressedSize
		e.reset()
	}
	w.footer.RowGroups = append(w.footer.RowGroups, group)
	w.footer.NumRows += w.rows
	w.rows = 0
	return nil
}

// End completes the file. It does not close it.
func (w *Writer) End() error {
	if err := w.endRowGroup(); err != nil {
		return err
	}
	footer, err := marshal(&w.footer)
	if err != nil {
		return err
	}
	return w.write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
}

func (w *Writer) write(parts ...[]byte) error {
	for _, part := range parts {
		if len(part) == 0 {
			continue
		}
		if _, err := w.file.Write(part); err != nil {
			return err
		}
		w.offset += int64(len(part))
	}
	return nil
}
