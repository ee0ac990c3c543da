package deltalog

import (
	"context"

	"github.com/arrowstream/arrowstream/internal/io/format"
)

// Locate returns the positions in their file, for messages, of some rows of one of add's Splits. The
// row numbers count from 0 within the split, and must be in ascending order.
func (s *Scanner) Locate(ctx context.Context, add *Add, split int, rows []int64) ([]string, error) {
	return s.locate(ctx, add, nil, split, rows)
}

func (s *Scanner) locate(ctx context.Context, add, except *Add, split int, rows []int64) ([]string, error) {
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
	deleted, err := s.log.skipped(ctx, add, except)
	if err != nil {
		return nil, err
	}
	nextDeleted := func(int64) bool { return false }
	if deleted != nil {
		deletions := deleted.Iterator()
		deletions.AdvanceIfNeeded(uint32(first))
		nextDeleted = func(upTo int64) bool {
			found := deletions.HasNext() && int64(deletions.PeekNext()) <= upTo
			if found {
				deletions.Next()
			}
			return found
		}
	}
	places := make([]string, len(rows))
	for i, row := range rows {
		// The split skips deleted rows, so each one before this row adds one to its position in the file.
		for nextDeleted(first + row) {
			first++
		}
		places[i] = format.RowPlace(file.Path, first+row)
	}
	return places, nil
}
