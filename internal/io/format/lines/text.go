package lines

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/transform"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/format"
)

const (
	// headBytes is how much of a file is inspected to find its compression, and whether it is text.
	headBytes = 512
	// unknownSize is the size of a text that must be decompressed or transcoded. Such a text can be read only from its start.
	unknownSize = math.MaxInt64 / 2
)

// A Text is a file as UTF-8, whatever its compression and charset.
type Text struct {
	format.File
	Options
	// head is the start of the decompressed file. isRecoded is set if the file is not in UTF-8.
	head       string
	decompress decompressor
	isRecoded  bool
	// size and all offsets refer to the UTF-8 text. first is the offset after any byte-order mark.
	size, first int64

	mu sync.Mutex
	// marks are the offsets whose line numbers are known, in order. One is added only when a message needs a line number.
	marks []Mark
}

// A Mark is the start of a line in a text, and the number of lines before it.
type Mark struct {
	Offset int64
	Lines  int
}

// Open finds how a file is compressed and encoded, and refuses one that is not text.
func Open(ctx context.Context, file format.File, options Options) (*Text, error) {
	t := &Text{File: file, Options: options, size: file.Size, marks: []Mark{{}}}
	size := file.Size
	if size > readBytes {
		size = headBytes
	}
	head := make([]byte, size)
	err := file.With(ctx, func(content io.ReaderAt) error {
		err := format.ReadAt(content, head, 0)
		if size == file.Size {
			t.File = file.WithContent(head) // a small file is fetched only once, however often it is read
		}
		t.decompress = decompressorOf(column.AsString(head), file.Path)
		if err != nil || t.decompress == nil || size == 0 {
			return t.readError(err)
		}
		t.size = unknownSize
		plain, err := t.reader(content, 0)
		if err != nil {
			return err
		}
		head, err = io.ReadAll(io.LimitReader(plain, headBytes))
		return t.readError(err)
	})
	t.head = string(head[:min(len(head), headBytes)])
	if strings.HasPrefix(t.head, byteOrderMark) {
		t.first, t.Charset = int64(len(byteOrderMark)), nil
	}
	// Without a charset, the decoder changes the text only if a byte-order mark names
	// UTF-16 or UTF-32. Both would look like binary data.
	decoded, _, _ := transform.String(newDecoder(t.head, nil), t.head)
	isWide := decoded != t.head[t.first:] || strings.HasPrefix(fmt.Sprint(t.Charset), "UTF")
	what, remedy := detectBinary(t.head)
	if err == nil && what != "" && !isWide {
		err = file.Unreadable("the file is %s, and is read as text", what).WithHint("%s", remedy)
	}
	if size > 0 && (isWide || t.Charset != nil) {
		t.isRecoded, t.size = true, unknownSize
	}
	return t, err
}

// reader returns the UTF-8 from an offset on.
func (t *Text) reader(content io.ReaderAt, offset int64) (text io.Reader, err error) {
	if t.size != unknownSize {
		return io.NewSectionReader(content, offset, t.Size-offset), nil
	}
	text = bufio.NewReaderSize(io.NewSectionReader(content, 0, t.Size), int(min(t.Size, readBytes)))
	if t.decompress != nil {
		text, err = t.decompress(text)
	}
	if err == nil && t.isRecoded {
		text = transform.NewReader(text, newDecoder(t.head, t.Charset))
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, text, offset)
	}
	return text, t.readError(err)
}

// Each calls visit for every record of the text in order, until it returns false.
func (t *Text) Each(pass *Pass, syntax Syntax, visit func(*Scanner) bool) error {
	return t.With(pass.Context, func(content io.ReaderAt) error {
		var s Scanner
		s.open(t, content, syntax.Start, t.size, syntax.framer(pass), syntax.FramesAll)
		for s.Scan() && visit(&s) && pass.failed() == nil { //nolint:revive // visit does the work
		}
		return cmp.Or(s.err, pass.failed())
	})
}

// linesBefore counts the lines before an offset, which must be the start of a line. It returns unknownLines if reading fails.
func (t *Text) linesBefore(content io.ReaderAt, offset int64) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	next, _ := slices.BinarySearchFunc(t.marks, offset, func(m Mark, offset int64) int { return cmp.Compare(m.Offset, offset) })
	var s Scanner
	s.open(&Text{File: t.File, size: t.size, Options: Options{ReplaceInvalid: true}}, content, t.marks[next-1], offset, nil, false)
	for s.Scan() { // the scanner counts
	}
	if s.err != nil {
		return unknownLines
	}
	t.marks = slices.Insert(t.marks, next, s.Next())
	return s.Next().Lines
}

func (t *Text) readError(err error) error {
	const complete = "write files elsewhere and move them in when they are complete"
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF) && t.decompress != nil:
		return t.Unreadable("the compressed data is cut short").WithHint(complete)
	case errors.Is(err, io.EOF):
		return t.Unreadable("the file has become shorter since it was listed").WithHint(complete)
	}
	return t.Unreadable("%w", err)
}
