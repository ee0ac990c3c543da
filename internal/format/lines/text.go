package lines

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"sync"

	"github.com/arrowstream/arrowstream/internal/format"
)

const (
	// headBytes show how a file is compressed, and whether it is text.
	headBytes = 512
	// unknownSize is that of a text that has to be decoded. It can be read only from its start.
	unknownSize = math.MaxInt64 / 2
)

// A Text is a file as UTF-8, whatever its compression and charset.
type Text struct {
	format.File
	decompress     decompressor
	charset        Charset
	replaceInvalid bool
	// size and all offsets are those of the UTF-8. First is the offset after a byte-order mark.
	size, first int64

	mu sync.Mutex
	// marks are the places whose line is known. They are added only when a message needs a line's number.
	marks []Mark
}

// A Mark is the start of a line in a text, and the number of lines before it.
type Mark struct {
	Offset int64
	Lines  int
}

// Open finds how a file is compressed and encoded, and refuses one that is not text.
func Open(ctx context.Context, file format.File, options Options) (*Text, error) {
	t := &Text{File: file, replaceInvalid: options.ReplaceInvalid, size: file.Size}
	size := file.Size
	if size > readBytes {
		size = headBytes
	}
	head := make([]byte, size)
	err := file.With(ctx, func(content io.ReaderAt) error {
		err := format.ReadAt(content, head, 0)
		if size == file.Size {
			t.File = file.Holding(head) // a small file is fetched once, however often it is then looked at
		}
		t.decompress = decompressorOf(head, file.Path)
		if err != nil || t.decompress == nil || size == 0 {
			return t.readError(err, 0)
		}
		t.size = unknownSize
		plain, err := t.reader(content, 0)
		if err != nil {
			return err
		}
		head, err = io.ReadAll(io.LimitReader(plain, headBytes))
		return t.readError(err, 0)
	})
	t.charset = charsetOf(head, options.Charset)
	what, remedy := foreign(head[:min(len(head), headBytes)])
	if err == nil && what != "" && !t.charset.isWide() {
		err = file.Unreadable("the file is %s, and is read as text", what).WithHint("%s", remedy)
	}
	if bytes.HasPrefix(head, []byte(byteOrderMark)) {
		t.first = int64(len(byteOrderMark))
	} else if t.charset.Encoding != nil && size > 0 {
		t.size = unknownSize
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
	if err == nil && t.charset.Encoding != nil {
		text = t.charset.NewDecoder().Reader(text)
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, text, offset)
	}
	return text, t.readError(err, 0)
}

// Each moves a scanner over the text's records in order, until visit returns false.
func (t *Text) Each(pass *Pass, syntax Syntax, visit func(*Scanner) bool) error {
	return t.With(pass.Context, func(content io.ReaderAt) error {
		var s Scanner
		s.open(t, content, syntax.Start, t.size, syntax.cutter(pass), syntax.CutsAll)
		for s.Scan() && visit(&s) && pass.failed() == nil { //nolint:revive // visit does the work
		}
		return cmp.Or(s.err, pass.failed())
	})
}

// linesBefore counts the lines before an offset at which one starts, or returns unknownLines.
func (t *Text) linesBefore(content io.ReaderAt, offset int64) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	var nearest Mark
	for _, mark := range t.marks {
		if nearest.Offset < mark.Offset && mark.Offset <= offset {
			nearest = mark
		}
	}
	var s Scanner
	s.open(&Text{File: t.File, size: t.size, replaceInvalid: true}, content, nearest, offset, nil, false)
	for s.Scan() { //nolint:revive // the scanner counts
	}
	if s.err != nil {
		return unknownLines
	}
	t.marks = append(t.marks, s.Next())
	return s.Next().Lines
}

func (t *Text) readError(err error, line int) error {
	const complete = "write files elsewhere and move them in when they are complete"
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF) && t.decompress != nil:
		return t.Unreadable("the compressed data is cut short").WithHint(complete)
	case errors.Is(err, io.EOF):
		return t.Unreadable("the file has become shorter since it was listed").WithHint(complete)
	}
	placed := t.Unreadable("%w", err)
	placed.Position.Line = line
	return placed
}
