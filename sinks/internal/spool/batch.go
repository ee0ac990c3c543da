package spool

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks/internal/ledger"
)

const (
	// chunkBytes is the amount of encoded rows that is compressed as one frame.
	chunkBytes = 256 << 10
	// inlineBytes is the size up to which a lane's frames are stored in the commit
	// record. That saves a small batch the syncs of a file.
	inlineBytes = 16 << 10
)

// A receipt lists a batch's parts, in the order of their lanes.
type receipt struct {
	Parts []part `json:"parts"`
	ledger.Stamp
}

type batch struct {
	*writer
	// ctx lasts as long as the batch, which its uploads require.
	ctx   context.Context
	id    int64
	lanes []lane
}

type lane struct {
	part
	chunk  []byte
	upload objstore.Upload
}

func (b *batch) Write(_ context.Context, i int, rows arrow.RecordBatch) (err error) {
	l := &b.lanes[i]
	if l.chunk, err = b.target.Encode(l.chunk, i, rows); err != nil || len(l.chunk) < chunkBytes {
		return err
	}
	return b.flush(i)
}

// flush compresses a lane's chunk into a frame, and moves the frames to a file once they are too large for the receipt.
func (b *batch) flush(i int) (err error) {
	l := &b.lanes[i]
	if len(l.chunk) == 0 {
		return nil
	}
	if l.Frames, err = appendFrame(l.Frames, l.chunk); err != nil {
		return b.failed(err)
	}
	l.chunk = l.chunk[:0]
	if l.upload == nil && len(l.Frames) <= inlineBytes {
		return nil
	}
	if l.upload == nil {
		l.File = fmt.Sprintf("%s/%06d/%012d.%d.%s", folder, b.request.Epoch, b.id, i, b.request.QueryID)
		if l.upload, err = b.store.Create(b.ctx, l.File); err != nil {
			return b.failed(err)
		}
	}
	_, err = l.upload.Write(l.Frames)
	l.Size, l.Frames = l.Size+int64(len(l.Frames)), l.Frames[:0]
	return b.failed(err)
}

func (b *batch) Stage(context.Context) (json.RawMessage, error) {
	defer b.Abort()
	staged := receipt{Stamp: b.ledger.Stamp()}
	for i := range b.lanes {
		if err := b.flush(i); err != nil {
			return nil, err
		}
		l := &b.lanes[i]
		if upload := l.upload; upload != nil {
			l.upload = nil
			if err := upload.Commit(); err != nil {
				return nil, b.failed(err)
			}
		}
		if l.File != "" || len(l.Frames) > 0 {
			staged.Parts = append(staged.Parts, l.part)
		}
	}
	if staged.Parts == nil {
		return b.ledger.EmptyReceipt()
	}
	return json.Marshal(staged)
}

func (b *batch) Abort() {
	for i := range b.lanes {
		if l := &b.lanes[i]; l.upload != nil {
			l.upload.Abort()
			l.upload = nil
		}
	}
}
