// Package arrowfile reads Arrow IPC files: the file format, which is also Feather 2, and the streaming format.
//
// Both formats hold a schema and then messages, each a record batch or a dictionary. A file's footer lists
// the messages, and a stream is walked to find them. A split is a run of messages, preceded by the
// dictionaries that it needs from earlier in the file. Package arrowipc validates and decodes the messages.
//
// Only the buffers of the wanted columns are read. A truncated file is an error, and is never read as a shorter one.
package arrowfile

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/arrowipc"
	"github.com/arrowstream/arrowstream/internal/io/format"
)

const (
	fileMagic    = "ARROW1"
	oldMagic     = "FEA1"
	continuation = "\xff\xff\xff\xff"
	prefixBytes  = 8                // of a message: the continuation and the size of its metadata
	trailerBytes = 10               // of a file: the size of its footer and the magic
	maxGapBytes  = 64 + prefixBytes // between the messages of a file: padding, and the end of its stream

	maxMetadataBytes = 64 << 20
)

var errTruncated = errors.New("the file ends too soon")

// An index is a file's schema, and its other messages in the order in which they apply.
type index struct {
	schema   arrowipc.Schema
	messages []message
}

// A message locates a record batch or a dictionary. The fields after isDictionary apply to dictionaries only.
type message struct {
	arrowipc.Block
	isDictionary bool
	// replaces is set for a dictionary that supersedes the earlier ones with its id.
	replaces bool
	id       int64
}

// An input is an open file.
type input struct {
	content io.ReaderAt
	size    int64
}

func readIndex(ctx context.Context, file format.File) (x index, err error) {
	err = file.With(ctx, func(content io.ReaderAt) error {
		if x, err = (input{content, file.Size}).index(ctx); err != nil {
			return cmp.Or(ctx.Err(), file.Damaged(err))
		}
		return nil
	})
	return x, err
}

func (in input) index(ctx context.Context) (index, error) {
	head, err := in.metadata(0, min(in.size, prefixBytes))
	switch start := string(head); {
	case err != nil:
		return index{}, err
	case strings.HasPrefix(start, fileMagic):
		return in.indexFile()
	case strings.HasPrefix(start, continuation):
		return in.indexStream(ctx)
	case strings.HasPrefix(start, oldMagic):
		return index{}, fault.Failed("", "the file is in Feather's version 1").WithHint("write it in version 2")
	}
	return index{}, fault.Failed("", "the file is neither an Arrow file nor an Arrow stream").
		WithHint("keep other files out of the folder, or set pathGlobFilter")
}

// metadata reads a part of the file whose place and size have not been checked.
func (in input) metadata(at, size int64) ([]byte, error) {
	switch {
	case at < 0 || size < 0 || size > in.size-at:
		return nil, errTruncated
	case size > maxMetadataBytes:
		return nil, fmt.Errorf("the metadata at byte %d takes more than %d MiB", at, maxMetadataBytes>>20)
	}
	data := make([]byte, size)
	return data, format.ReadAt(in.content, data, at)
}

// messageAt returns a message's metadata, which is empty at the end of a stream.
func (in input) messageAt(at int64) (metadata []byte, header arrowipc.Header, err error) {
	prefix, err := in.metadata(at, prefixBytes)
	if err != nil {
		return nil, header, err
	}
	if string(prefix[:len(continuation)]) != continuation {
		return nil, header, fmt.Errorf("no message starts at byte %d", at)
	}
	metadata, err = in.metadata(at+prefixBytes, int64(binary.LittleEndian.Uint32(prefix[len(continuation):])))
	if err != nil || len(metadata) == 0 {
		return nil, header, err
	}
	if header, err = arrowipc.ReadHeader(metadata); err == nil && header.BodySize > in.size-at-prefixBytes-int64(len(metadata)) {
		err = errTruncated
	}
	return metadata, header, err
}

// indexStream walks a stream's messages. It requires the end-of-stream marker, because nothing
// else distinguishes a complete stream from one that was truncated between two messages.
func (in input) indexStream(ctx context.Context) (x index, err error) {
	for at := int64(0); ctx.Err() == nil; {
		if at == in.size {
			return x, fault.Failed("", "the stream has no mark at its end, so it may be cut short").
				WithHint("close the stream's writer before moving the file in")
		}
		metadata, header, err := in.messageAt(at)
		block := arrowipc.Block{At: at, MetadataSize: prefixBytes + int64(len(metadata)), BodySize: header.BodySize}
		switch {
		case err != nil:
			return x, err
		case (header.Schema != nil) != (at == 0):
			return x, errors.New("a stream must start with its schema, and have only one")
		case len(metadata) == 0 && block.End() < in.size:
			return x, fault.Failed("", "more follows the end of the stream, at byte %d", block.End()).
				WithHint("write each stream to a file of its own")
		case len(metadata) == 0:
			return x, nil
		case at == 0:
			x.schema = *header.Schema
		default:
			x.messages = append(x.messages, message{block, header.IsDictionary, !header.IsDelta, header.DictionaryID})
		}
		at = block.End()
	}
	return x, ctx.Err()
}

// indexFile reads the footer. It lists the dictionaries first, because in a file they apply to every batch, wherever they are.
func (in input) indexFile() (x index, err error) {
	trailer, err := in.metadata(in.size-trailerBytes, trailerBytes)
	if err != nil {
		return x, err
	}
	if !strings.HasSuffix(string(trailer), fileMagic) {
		return x, errors.New("the file does not end in ARROW1, so it is cut short")
	}
	size := int64(binary.LittleEndian.Uint32(trailer))
	footerAt := in.size - trailerBytes - size
	data, err := in.metadata(footerAt, size)
	if err != nil {
		return x, err
	}
	footer, err := arrowipc.ReadFooter(data)
	if err != nil {
		return x, err
	}
	blocks := slices.Concat(footer.Dictionaries, footer.Batches)
	for i, block := range blocks {
		x.messages = append(x.messages, message{Block: block, isDictionary: i < len(footer.Dictionaries)})
	}
	x.schema = footer.Schema
	return x, in.checkBlocks(blocks, footerAt)
}

// checkBlocks makes sure that a damaged footer neither repeats a message nor leaves one out. It sorts them.
func (in input) checkBlocks(blocks []arrowipc.Block, footerAt int64) error {
	blocks = append(blocks, arrowipc.Block{At: footerAt})
	slices.SortFunc(blocks, func(a, b arrowipc.Block) int { return cmp.Compare(a.At, b.At) })
	// Not every writer starts with a well-formed copy of the schema.
	end := max(blocks[0].At, 0)
	if metadata, header, err := in.messageAt(prefixBytes); err == nil && header.Schema != nil {
		end = 2*prefixBytes + int64(len(metadata))
	}
	for _, b := range blocks {
		if b.At < end || b.At-end > maxGapBytes || b.MetadataSize < 0 || b.BodySize < 0 || b.BodySize > footerAt-b.At-b.MetadataSize {
			return fmt.Errorf("the footer does not agree with the messages from byte %d", end)
		}
		end = b.End()
	}
	return nil
}
