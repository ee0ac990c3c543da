package delta

import (
	"context"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/sources"
)

// An origin is the file that a split reads, and which of that file's splits it is.
type origin struct {
	scanner *deltalog.Scanner
	file    *deltalog.Add
	part    int
}

func (t *table) splitsOf(ctx context.Context, scanner *deltalog.Scanner, files []*deltalog.Add) (splits []sources.Split, err error) {
	t.origins = nil
	for _, file := range files {
		parts, err := scanner.Splits(ctx, file)
		if err != nil {
			return nil, err
		}
		for i, part := range parts {
			splits = append(splits, part)
			t.origins = append(t.origins, origin{scanner, file, i})
		}
	}
	return splits, nil
}

// Locate makes the readers of both tables and streams a sources.Locator.
func (t *table) Locate(ctx context.Context, split int, rows []int64) ([]string, error) {
	from := t.origins[split]
	return from.scanner.Locate(ctx, from.file, from.part, rows)
}
