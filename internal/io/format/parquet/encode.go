package parquet

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A page ends with the batch that takes it past either limit. The limits keep a page within a core's cache.
const (
	pageEntries = 32 << 10
	pageBytes   = 256 << 10
	// dictionaryBytes is the dictionary size at which a chunk falls back to the PLAIN encoding.
	dictionaryBytes = 1 << 20
	// dictionaryBackoff is the number of chunks that are written without a dictionary
	// after a full page has shown that one does not help.
	dictionaryBackoff = 8
)

// A pageWriter is the working memory that a file's encoders share.
type pageWriter struct {
	compressor
	body []byte
}

// An encoder turns one leaf's levels and values into the pages of a column chunk. It starts with
// dictionary encoding, and falls back to PLAIN once that no longer saves space.
type encoder struct {
	*leaf
	path []string
	out  *pageWriter

	// The current page.
	entries    int
	reps, defs []int32 // defs is empty while every entry has a value
	codes      []int32
	// plain holds the values that follow those in codes. They are dictionary-encoded in bulk, so that the dictionary stays in the cache.
	plain []byte

	// The current chunk.
	dict         dictionary
	coding       bool
	codedValues  int // in finished pages
	pages        []byte
	plainSize    int64
	total, nulls int64
	bounds       bounds

	// backoff counts the chunks until a dictionary is tried again.
	backoff int
}

func (e *encoder) reset() {
	e.entries, e.reps, e.defs, e.codes, e.plain = 0, e.reps[:0], e.defs[:0], e.codes[:0], e.plain[:0]
	e.codedValues, e.pages, e.plainSize, e.total, e.nulls, e.bounds = 0, e.pages[:0], 0, 0, 0, bounds{}
	e.coding = e.backoff == 0 && (e.width == 0 || e.width == 4 || e.width == 8)
	e.dict.reset()
}

// buffered returns the bytes held for the chunk.
func (e *encoder) buffered() int { return len(e.pages) + len(e.plain) + len(e.dict.entries.data) }

// add appends the entries of whole rows. The array has no NULLs, and nil levels mean that each row has exactly one value.
func (e *encoder) add(a *column.Arena, reps, defs []int32, values arrow.Array) error {
	before := e.entries
	e.entries += max(len(defs), values.Len())
	if defs != nil || len(e.defs) > 0 {
		vector.Fill(extend(&e.defs, before-len(e.defs)), e.maxDef)
		e.defs = append(e.defs, defs...)
		vector.Fill(extend(&e.defs, e.entries-len(e.defs)), e.maxDef)
	}
	if e.maxRep > 0 {
		e.reps = append(e.reps, reps...)
	}
	if e.width == 0 {
		e.addStrings(a, values)
	} else {
		e.plain = append(e.plain, stored(a, values, e.width)...)
	}
	if e.coding && len(e.plain) >= pageBytes {
		e.codePlain()
	}
	if e.entries >= pageEntries || len(e.plain) >= pageBytes || e.coding && len(e.dict.entries.data) > dictionaryBytes {
		return e.endPage()
	}
	return nil
}

func (e *encoder) codePlain() {
	switch e.width {
	case 4:
		codeNumbers(&e.dict, extend(&e.codes, len(e.plain)/4), column.Cast[uint32](e.plain))
	case 8:
		codeNumbers(&e.dict, extend(&e.codes, len(e.plain)/8), column.Cast[uint64](e.plain))
	default:
		for value, rest, ok := cutPrefixed(e.plain); ok; value, rest, ok = cutPrefixed(rest) {
			e.codes = append(e.codes, e.dict.codeBytes(value))
		}
	}
	e.plain = e.plain[:0]
}

func (e *encoder) addStrings(a *column.Arena, values arrow.Array) {
	n := values.Len()
	source, encoded := column.DictOf(values)
	if encoded {
		values = source.Values
	}
	strings := column.StringsOf(values)
	if e.coding && encoded && values.Len() <= n {
		e.codePlain()
		// Each distinct value is looked up once.
		recoded, codes := column.Scratch[int32](a, values.Len()), extend(&e.codes, n)
		vector.Fill(recoded, absent)
		for i, code := range source.Codes {
			if recoded[code] == absent {
				recoded[code] = e.dict.codeBytes(strings.Bytes(int(code)))
			}
			codes[i] = recoded[code]
		}
		return
	}
	for row := range n {
		if encoded {
			row = int(source.Codes[row])
		}
		e.plain = appendPrefixed(e.plain, strings.Bytes(row))
		if e.coding && len(e.plain) >= pageBytes {
			e.codePlain()
		}
	}
}

func (e *encoder) endPage() error {
	if e.entries == 0 {
		return nil
	}
	if e.coding {
		e.codePlain()
	}
	wasteful := 2*e.dict.len() > e.codedValues+len(e.codes) || e.dict.len() == 0
	if e.coding && wasteful && e.codedValues == 0 {
		// No page refers to the dictionary yet, so it can be dropped entirely.
		for _, code := range e.codes {
			e.plain = e.dict.appendPlain(e.plain, code, e.width)
		}
		e.coding = false
		if len(e.codes) >= pageEntries {
			e.backoff = dictionaryBackoff
		}
	}
	header := meta.DataPageHeader{NumValues: int32(e.entries), DefinitionLevelEncoding: meta.RLE, RepetitionLevelEncoding: meta.RLE}
	header.Statistics.NullCount = int64(len(e.defs) - count(e.defs, e.maxDef))
	body := e.appendLevels(e.appendLevels(e.out.body[:0], e.reps, e.maxRep), e.defs, e.maxDef)
	if e.coding {
		header.Encoding = meta.RLEDictionary
		width := max(1, bits.Len(uint(e.dict.len()-1)))
		body = appendHybrid(append(body, byte(width)), e.codes, width)
		e.codedValues += len(e.codes)
		e.coding = !wasteful && len(e.dict.entries.data) <= dictionaryBytes
	} else {
		e.bounds.observe(e.leaf, e.plain)
		body = e.appendPlain(body)
	}
	e.total += int64(e.entries)
	e.nulls += header.Statistics.NullCount
	e.entries, e.reps, e.defs, e.codes, e.plain = 0, e.reps[:0], e.defs[:0], e.codes[:0], e.plain[:0]
	var err error
	e.pages, err = e.appendPage(e.pages, meta.PageHeader{Type: meta.DataPage, DataPageHeader: thrift.New(header)}, body)
	return err
}

// appendLevels appends levels with their length prefix. An empty slice means that every level is maxLevel.
func (e *encoder) appendLevels(body []byte, levels []int32, maxLevel int32) []byte {
	if maxLevel == 0 {
		return body
	}
	body = append(body, 0, 0, 0, 0)
	start := len(body)
	if len(levels) == 0 {
		body = appendRepeats(body, maxLevel, e.entries, levelWidth(maxLevel))
	} else {
		body = appendHybrid(body, levels, levelWidth(maxLevel))
	}
	binary.LittleEndian.PutUint32(body[start-4:], uint32(len(body)-start))
	return body
}

func (e *encoder) appendPlain(body []byte) []byte {
	if e.physical != meta.Boolean {
		return append(body, e.plain...)
	}
	packed := extend(&body, (len(e.plain)+7)/8)
	clear(packed)
	for i, value := range e.plain {
		packed[i>>3] |= value << (i & 7)
	}
	return body
}

func (e *encoder) appendPage(buf []byte, header meta.PageHeader, body []byte) ([]byte, error) {
	e.out.body = body
	if len(body) > maxPageBytes {
		return nil, fmt.Errorf("a page of the column %q would hold more than 1 GiB", e.leaf.path)
	}
	compressed, err := e.out.compress(body)
	if err != nil {
		return nil, err
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(compressed))
	header.CRC = int32(crc32.ChecksumIEEE(compressed))
	head, err := marshal(&header)
	e.plainSize += int64(len(head) + len(body))
	return append(append(buf, head...), compressed...), err
}

// endChunk finishes a column chunk that will start at the given offset of the file. It returns the chunk's
// metadata and its dictionary page, if any, which must be written before e.pages.
func (e *encoder) endChunk(offset int64) (dictPage []byte, m meta.ColumnMetaData, err error) {
	if err := e.endPage(); err != nil {
		return nil, m, err
	}
	e.backoff = max(e.backoff-1, 0)
	m.Encoding = []meta.Encoding{meta.Plain, meta.RLE}
	if e.codedValues > 0 {
		body := e.out.body[:0]
		for code := range int32(e.dict.len()) {
			body = e.dict.appendPlain(body, code, e.width)
		}
		e.bounds.observe(e.leaf, body)
		header := meta.DictionaryPageHeader{NumValues: int32(e.dict.len()), Encoding: meta.Plain}
		dictPage, err = e.appendPage(nil, meta.PageHeader{Type: meta.DictionaryPage, DictionaryPageHeader: thrift.New(header)}, body)
		m.Encoding, m.DictionaryPageOffset = append(m.Encoding, meta.RLEDictionary), offset
	}
	m.Type, m.PathInSchema, m.Codec, m.NumValues = e.physical, e.path, e.out.codec, e.total
	m.DataPageOffset = offset + int64(len(dictPage))
	m.TotalUncompressedSize, m.TotalCompressedSize = e.plainSize, int64(len(dictPage)+len(e.pages))
	m.Statistics = e.bounds.statistics(e.nulls)
	return dictPage, m, err
}
