package vitals

import (
	"fmt"
	"time"
)

// A Completion says how far a query has come that ends by itself.
type Completion struct {
	// Share is from 0 to 1.
	Share float64 `json:"share"`
	// SecondsLeft is nil until there is a pace to go by.
	SecondsLeft *float64 `json:"secondsLeft"`
	// OfBatch means that both are of the micro-batch in hand, since what follows it is not known yet.
	OfBatch bool `json:"ofBatch"`
}

func (c Completion) String() string {
	text := Percent(c.Share)
	if c.OfBatch {
		text += " of this batch"
	}
	if c.SecondsLeft != nil {
		text += fmt.Sprintf(", %s left", Seconds(*c.SecondsLeft))
	}
	return text
}

// completion goes by the backlog if its time can be told, and otherwise by the splits that have been read.
func (h *history) completion(r Reading, isEstimate bool, now sample) *Completion {
	inHand := h.inHand(now).Seconds()
	switch read := now.status.BatchRead; {
	case r.Backlog != nil && !r.Backlog.Waiting:
		return &Completion{Share: 1}
	case isEstimate:
		spent, left := now.at.Sub(h.began).Seconds(), max(0, r.BacklogSeconds-inHand)
		return &Completion{Share: min(spent/(spent+left), 0.99), SecondsLeft: &left}
	case read > 0 && read < 1:
		return &Completion{Share: read, SecondsLeft: new(inHand * (1 - read) / read), OfBatch: true}
	default:
		return &Completion{Share: read, OfBatch: true}
	}
}

// inHand returns how long the query has been at its present micro-batch, to within a sample.
func (h *history) inHand(now sample) time.Duration {
	if !now.isWorking() {
		return 0
	}
	return min(now.at.Sub(h.rested), now.at.Sub(now.batchEnded()))
}
