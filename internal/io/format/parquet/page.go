package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/io/format"
)

// readAhead is the minimum size of a read. It covers many small pages, and still fits in a core's cache.
const readAhead = 256 << 10

// An extent is where a column chunk lies in its file.
type extent struct {
	offset, size int64
	// plainSize is the chunk's uncompressed size, and entries its number of values, including NULLs.
	plainSize, entries int64
	codec              Codec
}

func extentOf(chunk *storedChunk, fileSize int64) (extent, error) {
	m := &chunk.MetaData
	e := extent{m.DataPageOffset, m.TotalCompressedSize, m.TotalUncompressedSize, m.NumValues, m.Codec}
	if m.DictionaryPageOffset > 0 && m.DictionaryPageOffset < e.offset {
		e.offset = m.DictionaryPageOffset
	}
	switch {
	case chunk.FilePath != "":
		return e, errors.New("its data is in another file")
	case e.offset < 0 || e.size < 0 || e.size > fileSize-e.offset:
		return e, errors.New("its data lies outside the file")
	}
	return e, nil
}

// A pager reads the pages of one column chunk. Its results are valid until the next page is read, and are followed by padding.
type pager struct {
	content io.ReaderAt
	unread  extent
	buf     []byte
	ahead   []byte // the part of buf that is read but not yet used
	plain   []byte
	header  meta.PageHeader
}

// fetch reads until at least n bytes are buffered, or the chunk ends.
func (p *pager) fetch(n int) error {
	kept := len(p.ahead)
	if kept >= n || p.unread.size == 0 {
		return nil
	}
	more := int(min(int64(max(n-kept, readAhead)), p.unread.size))
	p.buf = padded(p.buf, kept+more)
	copy(p.buf, p.ahead)
	p.ahead = p.buf
	err := format.ReadAt(p.content, p.buf[kept:], p.unread.offset)
	p.unread.offset += int64(more)
	p.unread.size -= int64(more)
	return err
}

// next reads a page's header, and returns its body as stored.
func (p *pager) next() ([]byte, error) {
	if err := p.readHeader(); err != nil {
		return nil, err
	}
	size, plainSize := int(p.header.CompressedPageSize), int64(p.header.UncompressedPageSize)
	// A large page must fit in the chunk's stated size. Small pages are exempt, since some writers misstate that size.
	if size < 0 || plainSize < 0 || plainSize > min(max(p.unread.plainSize, 16<<20), maxPageBytes) {
		return nil, fmt.Errorf("a page claims to hold %d bytes", plainSize)
	}
	if err := p.fetch(size); err != nil {
		return nil, err
	}
	if size > len(p.ahead) {
		return nil, errTruncated
	}
	body := p.ahead[:size]
	p.ahead = p.ahead[size:]
	if p.header.CRC != 0 && uint32(p.header.CRC) != crc32.ChecksumIEEE(body) {
		return nil, errors.New("a page does not match its checksum")
	}
	return body, nil
}

func (p *pager) readHeader() error {
	for want := 1; ; want = 2 * len(p.ahead) {
		if err := p.fetch(want); err != nil {
			return err
		}
		p.header = meta.PageHeader{}
		n, err := unmarshal(p.ahead, &p.header)
		if errors.Is(err, errTruncated) && p.unread.size > 0 {
			continue
		}
		if err != nil {
			return fmt.Errorf("a page's header is unreadable: %w", err)
		}
		p.ahead = p.ahead[n:]
		return nil
	}
}

// inflate decompresses the body of the current page, except for its first skip bytes.
func (p *pager) inflate(body []byte, skip int) ([]byte, error) {
	if p.unread.codec == meta.Uncompressed {
		return body[skip:], nil
	}
	size := int(p.header.UncompressedPageSize) - skip
	if size < 0 {
		return nil, errWrongSize
	}
	p.plain = padded(p.plain, size)
	return p.plain, decompress(p.unread.codec, p.plain, body[skip:])
}
