package parquet

import (
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/kernels/vector"
)

// maxBatchEntries bounds the entries of one leaf in one batch, since a few bytes of a file can claim billions of them.
const maxBatchEntries = 1 << 27

var errBadLevels = errors.New("its levels do not agree with its rows")

// A chunk reads one column chunk, which is one leaf of one row group, a batch of rows at a
// time. It is reused for other leaves, so that its buffers are too.
type chunk struct {
	*leaf
	pager      pager
	transcoder transcoder

	dict     values
	dictSize int
	// dictArray is dict as Arrow strings, made when it is first needed.
	dictArray arrow.Array

	// The current page.
	left                 int // entries, each a pair of levels and perhaps a value
	repRuns, defRuns     hybrid
	codeRuns             hybrid
	coded                bool
	plain                []byte
	repsAhead, repBuffer []int32 // decoded to find where a row ends, but not yet consumed

	// The current batch.
	entries    int
	reps, defs []int32 // defs is empty while every entry has a value
	present    int
	// codes holds the dictionary indices of a byte array column while all the batch's
	// values come from the dictionary. After that, values holds them.
	codes  []int32
	values values
}

func (c *chunk) open(l *leaf, content io.ReaderAt, at extent) {
	c.leaf, c.left, c.repsAhead, c.dictSize, c.dictArray = l, 0, nil, 0, nil
	c.pager.content, c.pager.unread, c.pager.ahead = content, at, nil
	c.dict.reset()
}

// read decodes the levels and values of the next rows.
func (c *chunk) read(rows int) error {
	c.entries, c.present, c.reps, c.defs, c.codes = 0, 0, c.reps[:0], c.defs[:0], c.codes[:0]
	c.values.reset()
	if c.maxRep > 0 {
		return c.readRepeated(rows)
	}
	for c.entries < rows {
		if err := c.needPage(); err != nil {
			return err
		}
		if err := c.take(min(c.left, rows-c.entries)); err != nil {
			return err
		}
	}
	return nil
}

// readRepeated consumes entries until it has read the given number of rows. A row may span pages.
func (c *chunk) readRepeated(rows int) error {
	const lookahead = 1024
	for !c.exhausted() {
		if err := c.needPage(); err != nil {
			return err
		}
		if len(c.repsAhead) == 0 {
			c.repBuffer = c.repBuffer[:0]
			c.repsAhead = extend(&c.repBuffer, min(c.left, lookahead))
			if err := c.repRuns.read(c.repsAhead); err != nil {
				return err
			}
		}
		n := 0
		for ; n < len(c.repsAhead) && (rows > 0 || c.repsAhead[n] != 0); n++ {
			if c.repsAhead[n] == 0 {
				rows--
			}
		}
		if n == 0 {
			break
		}
		if c.entries > maxBatchEntries {
			return errTooLarge
		}
		c.reps, c.repsAhead = append(c.reps, c.repsAhead[:n]...), c.repsAhead[n:]
		if err := c.take(n); err != nil {
			return err
		}
	}
	if rows > 0 || c.reps[0] != 0 || !vector.AllBelow(c.reps, int(c.maxRep)+1) {
		return errBadLevels
	}
	return nil
}

func (c *chunk) exhausted() bool { return c.left == 0 && c.pager.unread.entries <= 0 }

// take moves n entries of the current page into the batch.
func (c *chunk) take(n int) error {
	present, err := c.takeDefs(n)
	if err != nil {
		return err
	}
	c.left -= n
	c.entries += n
	if present == 0 {
		return nil
	}
	onlyCodes := c.width == 0 && len(c.codes) == c.present
	c.present += present
	if c.coded {
		if err := c.codeRuns.read(extend(&c.codes, present)); err != nil || onlyCodes {
			return err
		}
		return c.decodeCodes()
	}
	if err := c.decodeCodes(); err != nil {
		return err
	}
	c.plain, err = c.values.appendPlain(c.plain, present, c.width)
	return err
}

// takeDefs returns how many of the next n entries have a value.
func (c *chunk) takeDefs(n int) (present int, err error) {
	if len(c.defs) == 0 {
		if c.maxDef == 0 || c.defRuns.skipRepeats(c.maxDef, n) {
			return n, nil
		}
		c.materializeDefs()
	}
	defs := extend(&c.defs, n)
	if err := c.defRuns.read(defs); err != nil {
		return 0, err
	}
	if !vector.AllBelow(defs, int(c.maxDef)+1) {
		return 0, errBadLevels
	}
	return count(defs, c.maxDef), nil
}

func count(levels []int32, level int32) (n int) {
	for _, l := range levels {
		if l == level {
			n++
		}
	}
	return n
}

// materializeDefs fills in the definition levels that were left implicit because every entry had a value.
func (c *chunk) materializeDefs() { vector.Fill(extend(&c.defs, c.entries-len(c.defs)), c.maxDef) }

// decodeCodes turns the batch's codes into values.
func (c *chunk) decodeCodes() error {
	err := c.values.appendCoded(&c.dict, c.codes, c.width)
	c.codes = c.codes[:0]
	return err
}

// needPage reads pages until one has entries left.
func (c *chunk) needPage() error {
	for c.left == 0 {
		body, err := c.pager.next()
		if err != nil {
			return err
		}
		switch header := &c.pager.header; {
		case header.Type == meta.DictionaryPage && header.DictionaryPageHeader.Valid:
			err = c.readDictionary(int(header.DictionaryPageHeader.V.NumValues), body)
		case header.Type == meta.DataPage && header.DataPageHeader.Valid:
			err = c.startPageV1(&header.DataPageHeader.V, body)
		case header.Type == meta.DataPageV2 && header.DataPageHeaderV2.Valid:
			err = c.startPageV2(&header.DataPageHeaderV2.V, body)
		case header.Type != meta.IndexPage:
			err = errors.New("a page is of no known kind")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *chunk) readDictionary(size int, body []byte) error {
	if c.dictSize > 0 || size < 0 {
		return errors.New("its dictionary is damaged")
	}
	page, err := c.pager.inflate(body, 0)
	if err != nil {
		return err
	}
	if page, err = c.transcoder.plain(c.leaf, meta.Plain, page, size); err != nil {
		return err
	}
	c.dictSize = size
	_, err = c.dict.appendPlain(page, size, c.width)
	return err
}

func (c *chunk) startPageV1(header *meta.DataPageHeader, body []byte) error {
	page, err := c.pager.inflate(body, 0)
	if err != nil {
		return err
	}
	if page, err = startLevels(&c.repRuns, c.maxRep, header.RepetitionLevelEncoding, page); err != nil {
		return err
	}
	if page, err = startLevels(&c.defRuns, c.maxDef, header.DefinitionLevelEncoding, page); err != nil {
		return err
	}
	return c.startValues(int(header.NumValues), header.Encoding, page)
}

// startLevels sets up runs to decode the levels at the start of a version 1 page, and returns the rest of the page.
func startLevels(runs *hybrid, maxLevel int32, encoding meta.Encoding, page []byte) ([]byte, error) {
	if maxLevel == 0 {
		return page, nil
	}
	if encoding != meta.RLE {
		return nil, fmt.Errorf("the encoding %s is not supported for levels", encoding)
	}
	levels, rest, ok := cutPrefixed(page)
	if !ok {
		return nil, errTruncated
	}
	runs.reset(levels, levelWidth(maxLevel))
	return rest, nil
}

func levelWidth(maxLevel int32) int { return bits.Len32(uint32(maxLevel)) }

func (c *chunk) startPageV2(header *meta.DataPageHeaderV2, body []byte) (err error) {
	reps, defs := int(header.RepetitionLevelsByteLength), int(header.DefinitionLevelsByteLength)
	if reps < 0 || defs < 0 || reps+defs > len(body) {
		return errTruncated
	}
	c.repRuns.reset(body[:reps], levelWidth(c.maxRep))
	c.defRuns.reset(body[reps:reps+defs], levelWidth(c.maxDef))
	page := body[reps+defs:]
	if compressed, stated := header.IsCompressed.Get(); compressed || !stated {
		if page, err = c.pager.inflate(body, reps+defs); err != nil {
			return err
		}
	}
	return c.startValues(int(header.NumValues), header.Encoding, page)
}

func (c *chunk) startValues(entries int, encoding meta.Encoding, page []byte) (err error) {
	if entries < 0 || int64(entries) > c.pager.unread.entries {
		return fmt.Errorf("a page claims to hold %d values", entries)
	}
	c.left = entries
	c.pager.unread.entries -= int64(entries)
	c.coded = encoding == meta.RLEDictionary || encoding == meta.PlainDictionary //nolint:staticcheck // older files use it
	switch {
	case !c.coded:
		c.plain, err = c.transcoder.plain(c.leaf, encoding, page, entries)
	case len(page) == 0: // all are NULL
		c.codeRuns.reset(nil, 0)
	case page[0] > 32:
		err = errBadCode
	default:
		c.codeRuns.reset(page[1:], int(page[0]))
	}
	return err
}
