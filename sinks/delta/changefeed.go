package delta

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
)

// The values of the change feed's column _change_type.
const (
	insertion       = deltalog.Insert
	deletion        = deltalog.Delete
	updatePreimage  = "update_preimage"
	updatePostimage = "update_postimage"
)

// A changeFeed writes the change data files of one commit. A nil changeFeed writes nothing.
type changeFeed struct {
	files   *files
	written *fanout.Batch
	schema  *arrow.Schema
	memory  column.Pool
}

// newChangeFeed returns the feed for rows with the given columns, of the table that a fitting describes.
func (t *table) newChangeFeed(ctx context.Context, f fitting, columns *types.Type, lanes int) (*changeFeed, error) {
	stored := types.Struct(append(slices.Clip(columns.Fields), deltalog.ChangeColumns.Fields[0])...)
	files, err := t.newFiles(ctx, f.schema, stored, f.partitionBy, lanes)
	if err != nil {
		return nil, err
	}
	return &changeFeed{files: files, written: files.begin(ctx, changeDataFolder), schema: stored.Schema()}, nil
}

// write borrows rows that have all undergone one type of change. One goroutine at a time writes to a lane.
func (c *changeFeed) write(lane int, rows column.Batch, change string) error {
	if c == nil || rows.Rows == 0 {
		return nil
	}
	a := column.NewArena(&c.memory)
	defer a.Reset()
	name := column.NewBuilder(a, types.String.Arrow(), 1)
	name.AppendString(change)
	return c.written.Write(lane, column.Record(a, c.schema, rows.With(kernels.Repeat(a, name.Finish(), rows.Rows))))
}

// finish completes the files, and returns the actions that add them to the commit.
func (c *changeFeed) finish() (actions []deltalog.Action, err error) {
	if c == nil {
		return nil, nil
	}
	written, err := c.written.Finish()
	for _, file := range written {
		add := c.files.addition(file)
		change := &deltalog.ChangeFile{Path: add.Path, PartitionValues: add.PartitionValues, Size: add.Size}
		actions = append(actions, deltalog.Action{CDC: change})
	}
	return actions, err
}
