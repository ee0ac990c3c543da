package commitlog

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A state file is stateHeader and then frames. A frame is a length and a checksum,
// four bytes each, and then a table's name, a zero byte and one of its blocks.
var stateHeader = fmt.Sprintf(stateFormat, Version)

const (
	stateFormat = "arrowstream %d state\n"
	frameHeader = 8
	// inlineBytes is the size up to which frames are stored in the commit record, which saves a file and its syncs.
	inlineBytes = 32 << 10
	// bufferBytes is the size up to which frames are buffered until Finish, so that a batch seldom waits for a slow store.
	bufferBytes = 4 << 20
)

// A StateWriter collects the blocks of all workers into at most one file.
type StateWriter struct {
	log *Log
	// ctx is stored because the upload needs it until the file is finished.
	ctx   context.Context
	batch int64
	kind  string

	mu     sync.Mutex
	held   []byte
	upload objstore.Upload
	size   int64
}

// NewState returns the writer for the state that a batch saves.
func (l *Log) NewState(ctx context.Context, batch int64) *StateWriter {
	return &StateWriter{log: l, ctx: ctx, batch: batch, kind: stateKind}
}

// Write adds a block of the named table. Any goroutine may call it.
func (w *StateWriter) Write(table string, block []byte) error {
	head := append(append(make([]byte, frameHeader, frameHeader+len(table)+1), table...), 0)
	binary.LittleEndian.PutUint32(head, uint32(len(head)-frameHeader+len(block)))
	binary.LittleEndian.PutUint32(head[4:], crc32.Update(checksum(head[frameHeader:]), castagnoli, block))

	w.mu.Lock()
	defer w.mu.Unlock()
	w.held = append(w.held, head...)
	if w.upload == nil && len(w.held)+len(block) < bufferBytes || len(w.held)+len(block) < inlineBytes {
		w.held = append(w.held, block...)
		return nil
	}
	if err := w.flush(); err != nil {
		return w.log.failed(err)
	}
	_, err := w.upload.Write(block)
	w.size += int64(len(block))
	return w.log.failed(err)
}

func (w *StateWriter) flush() (err error) {
	if w.upload == nil {
		if w.upload, err = w.log.store.Create(w.ctx, w.log.newFile(w.batch, w.kind)); err != nil {
			return err
		}
		if _, err := io.WriteString(w.upload, stateHeader); err != nil {
			return err
		}
		w.size = int64(len(stateHeader))
	}
	_, err = w.upload.Write(w.held)
	w.size, w.held = w.size+int64(len(w.held)), w.held[:0]
	return err
}

// Finish makes the file durable, unless the state is small enough to be stored in the commit. It may be called more than once.
func (w *StateWriter) Finish() error {
	if w.upload == nil && len(w.held) <= inlineBytes && w.kind == stateKind {
		return nil
	}
	if err := w.flush(); err != nil {
		return w.log.failed(err)
	}
	upload := w.upload
	w.upload, w.held = nil, nil
	return w.log.failed(upload.Commit())
}

// Abort drops a file that is not finished.
func (w *StateWriter) Abort() {
	if w != nil && w.upload != nil {
		w.upload.Abort()
		w.upload = nil
	}
}

func (l *Log) readStateFile(ctx context.Context, name string, size int64, apply Apply) (err error) {
	object, err := l.store.Open(ctx, name)
	if err != nil {
		return orMissing(l.store, name, err)
	}
	defer func() { err = cmp.Or(err, object.Close()) }()
	if object.Size() != size {
		return damaged(l.store, name, fmt.Sprintf("it has %d bytes in place of %d", object.Size(), size))
	}
	r := bufio.NewReaderSize(io.NewSectionReader(object, 0, size), int(min(size, 1<<20)))
	header := make([]byte, len(stateHeader))
	if _, err := io.ReadFull(r, header); err != nil {
		return orMissing(l.store, name, err)
	}
	var version int
	if _, err := fmt.Sscanf(string(header), stateFormat, &version); err == nil && version > Version {
		return tooNew(l.store, name, version)
	}
	if version < 1 || string(header) != fmt.Sprintf(stateFormat, version) {
		return damaged(l.store, name, "it does not start as a state file does")
	}
	return l.readFrames(name, r, size-int64(len(header)), apply)
}

func (l *Log) readFrames(name string, r io.Reader, left int64, apply Apply) error {
	for left > 0 {
		var header [frameHeader]byte
		if _, err := io.ReadFull(r, header[:min(frameHeader, left)]); err != nil {
			return orMissing(l.store, name, err)
		}
		length := int64(binary.LittleEndian.Uint32(header[:]))
		left -= frameHeader + length
		if left < 0 {
			return damaged(l.store, name, "a block runs past its end")
		}
		frame := make([]byte, length)
		if _, err := io.ReadFull(r, frame); err != nil {
			return orMissing(l.store, name, err)
		}
		table, block, named := bytes.Cut(frame, []byte{0})
		if !named || checksum(frame) != binary.LittleEndian.Uint32(header[4:]) {
			return damaged(l.store, name, "a block's checksum is wrong")
		}
		if err := apply(string(table), block); err != nil {
			return err
		}
	}
	return nil
}
