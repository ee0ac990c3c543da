package filesink

import (
	"context"
	"encoding/json"
	"fmt"
	"path"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
)

// A batch stages all its files in one flat folder, whatever their partitions.
type batch struct {
	*writer
	id    int64
	files *fanout.Batch
}

func (b *batch) stagedName(f fanout.File) string {
	return fmt.Sprintf("%s/%d-%d-%d.staged", b.staging, b.id, f.Lane, f.Number)
}

func (b *batch) publishedName(f fanout.File) string {
	name := fmt.Sprintf("part-%010d-%03d-%s", b.id, f.Lane, b.owner)
	if f.Number > 0 {
		name += fmt.Sprintf(".c%06d", f.Number)
	}
	return path.Join(f.Folder, name+b.Extension)
}

func (b *batch) Write(_ context.Context, lane int, rows arrow.RecordBatch) error {
	return b.files.Write(lane, rows)
}

func (b *batch) Stage(context.Context) (json.RawMessage, error) {
	files, err := b.files.Finish()
	if err != nil || files == nil {
		return nil, err
	}
	var staged receipt
	for _, f := range files {
		staged.Files = append(staged.Files, stagedFile{From: f.Name, To: b.publishedName(f)})
	}
	b.staged.Store(b.id + 1)
	return json.Marshal(staged)
}

func (b *batch) Abort() { b.files.Abort() }
