package textfile

import (
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// writeBytes is the size at which buffered lines are written.
const writeBytes = 64 << 10

type compressor interface {
	io.WriteCloser
	Reset(file io.Writer)
}

type uncompressed struct{ io.Writer }

func (u *uncompressed) Reset(file io.Writer) { u.Writer = file }
func (u *uncompressed) Close() error         { return nil }

func newUncompressed() (compressor, error) { return &uncompressed{}, nil }

var compressions = map[string]struct {
	create    func() (compressor, error)
	extension string
}{
	"none":         {newUncompressed, ""},
	"uncompressed": {newUncompressed, ""},
	"gzip":         {func() (compressor, error) { return gzip.NewWriter(nil), nil }, ".gz"},
	"zstd":         {func() (compressor, error) { return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)) }, ".zst"},
}

type encoder struct {
	*syntax
	compressor compressor
	lines      []byte
}

func (e *encoder) Begin(file io.Writer) error {
	e.compressor.Reset(file)
	e.lines = append(e.lines[:0], e.header...)
	return nil
}

func (e *encoder) Write(rows arrow.RecordBatch) error {
	appendRow := e.rows(column.BatchOf(rows))
	for row := range int(rows.NumRows()) {
		e.lines = append(appendRow(e.lines, row), e.lineEnd...)
		if len(e.lines) >= writeBytes {
			if err := e.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *encoder) flush() error {
	_, err := e.compressor.Write(e.lines)
	e.lines = e.lines[:0]
	return err
}

func (e *encoder) End() error {
	if err := e.flush(); err != nil {
		return err
	}
	return e.compressor.Close()
}
