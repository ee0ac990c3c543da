package deltalog

import (
	"context"

	"github.com/arrowstream/arrowstream/internal/io/format"
)

// Locate names the places in their file of some rows of one of the Splits of add. The rows ascend, and count from 0.
func (s *Scanner) Locate(ctx context.Context, add *Add, split int, rows []int64) ([]string, error) {
	file, err := s.log.file(ctx, add)
	if err != nil {
		return nil, err
	}
	var first int64
	if split > 0 {
		groups, err := s.stored.RowGroups(ctx, file)
		if err != nil {
			return nil, err
		}
		first = groups[split].First
	}
	nextDeleted := func(int64) bool { return false }
	if add.Deletions != nil {
		deleted, err := s.log.deleted(ctx, add.Deletions)
		if err != nil {
			return nil, err
		}
		gone := deleted.Iterator()
		gone.AdvanceIfNeeded(uint32(first))
		nextDeleted = func(upTo int64) bool {
			found := gone.HasNext() && int64(gone.PeekNext()) <= upTo
			if found {
				gone.Next()
			}
			return found
		}
	}
	places := make([]string, len(rows))
	for i, row := range rows {
		// Each deleted row before this one has moved it up.
		for nextDeleted(first + row) {
			first++
		}
		places[i] = format.RowPlace(file.Path, first+row)
	}
	return places, nil
}
