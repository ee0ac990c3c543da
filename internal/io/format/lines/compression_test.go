package lines_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/pierrec/lz4/v4"

	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// hadoopFramed compresses a text in blocks of two chunks, and ends with an empty block.
func hadoopFramed(text []byte, compress func([]byte) []byte) (file []byte) {
	for block := range slices.Chunk(text, 2000) {
		file = binary.BigEndian.AppendUint32(file, uint32(len(block)))
		for chunk := range slices.Chunk(block, 1000) {
			packed := compress(chunk)
			file = append(binary.BigEndian.AppendUint32(file, uint32(len(packed))), packed...)
		}
	}
	return binary.BigEndian.AppendUint32(file, 0)
}

func TestCodecsOfHadoopAndOfTheCommandLine(t *testing.T) {
	const count = 1000
	text := bytes.Repeat([]byte("a line\n"), count)
	streamed := func(open func(io.Writer) io.WriteCloser) []byte {
		var file bytes.Buffer
		w := open(&file)
		_, err := w.Write(text)
		check.OK(t, errors.Join(err, w.Close()))
		return file.Bytes()
	}
	read := func(name string, data []byte) ([]string, error) {
		scan := formattest.Scan(t, formattest.Schema(t, "value STRING"))
		reader := lines.NewReader(scan, lines.Plain(lines.Syntax{}), lines.Options{ReplaceInvalid: true})
		return formattest.Read(reader, format.File{Path: name}.WithContent(data))
	}
	for name, data := range map[string][]byte{
		"part.snappy": hadoopFramed(text, func(chunk []byte) []byte { return s2.EncodeSnappy(nil, chunk) }),
		"part.lz4": hadoopFramed(text, func(chunk []byte) []byte {
			packed := make([]byte, lz4.CompressBlockBound(len(chunk)))
			n, err := lz4.CompressBlock(chunk, packed, nil)
			check.OK(t, err)
			return packed[:n]
		}),
		"part.deflate": streamed(func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }),
		"frame.lz4":    streamed(func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) }),
		"frame.sz":     streamed(func(w io.Writer) io.WriteCloser { return s2.NewWriter(w, s2.WriterSnappyCompat()) }),
	} {
		rows, err := read(name, data)
		if err != nil || !slices.Equal(rows, slices.Repeat([]string{`["a line"]`}, count)) {
			t.Errorf("%s: got %d rows, %v", name, len(rows), err)
		}
		_, err = read(name, data[:len(data)/2])
		check.Error(t, err, name)
		if strings.HasPrefix(name, "part") {
			_, err = read("renamed", data)
			check.Error(t, err, "renamed: [FAILED_READ_FILE.NO_HINT] the file is binary")
		}
	}
	_, err := read("plain.snappy", text)
	check.Error(t, err, "not in the blocks that Spark and Hadoop write")

	noise := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	_, err = read("noise", noise)
	check.Error(t, err, "the file is binary")
}
