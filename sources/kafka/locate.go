package kafka

import (
	"context"
	"fmt"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
)

// An extent describes what a split has emitted: the number of rows, and the offset that follows them.
type extent struct {
	rows, end int64
}

// Locate finds the offsets of rows without having stored them. If the split's offsets have no gaps, a row's
// offset follows from its index. If they have gaps, such as transaction markers, the range is fetched again.
func (r *reader) Locate(ctx context.Context, split int, rows []int64) ([]string, error) {
	s, emitted := r.planned[split], r.emitted[split]
	name := fmt.Sprintf("topic %s, partition %d", s.partition.Topic, s.partition.Number)
	places := make([]string, len(rows))
	if emitted.rows == emitted.end-s.offset {
		for i, row := range rows {
			places[i] = fmt.Sprintf("%s, offset %d", name, s.offset+row)
		}
		return places, nil
	}
	var record kafkaclient.Record
	count, located := int64(0), 0
	for offset := s.offset; offset < emitted.end; {
		page, err := r.client.Fetch(ctx, s.partition, offset, r.config.ReadCommitted)
		if err != nil {
			return nil, err
		}
		for ; page.Next(&record, emitted.end); count++ {
			for ; located < len(rows) && rows[located] == count; located++ {
				places[located] = fmt.Sprintf("%s, offset %d", name, record.Offset)
			}
		}
		if err := page.Err(); err != nil {
			return nil, err
		}
		offset = page.End
	}
	// Records that have been deleted since would shift the count, so only the range is certain.
	if count != emitted.rows {
		for i := range places {
			places[i] = fmt.Sprintf("%s, one of offsets %d to %d", name, s.offset, emitted.end-1)
		}
	}
	return places, nil
}
