package vitals

import (
	"fmt"
	"time"
)

// A Completion is the progress of a bounded query.
type Completion struct {
	// Share is the fraction that is done, from 0 to 1.
	Share float64 `json:"share"`
	// SecondsLeft is nil until it can be estimated.
	SecondsLeft *float64 `json:"secondsLeft"`
	// OfBatch means that both describe only the current micro-batch, since what follows it is not known yet.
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

// completion estimates progress from the backlog if its duration can be estimated,
// and otherwise from the splits that have been read.
func (h *history) completion(r Reading, isEstimate bool, now sample) *Completion {
	batchAge := h.batchAge(now).Seconds()
	switch read := now.status.BatchRead; {
	case r.Backlog != nil && !r.Backlog.Waiting:
		return &Completion{Share: 1}
	case isEstimate:
		spent := now.at.Sub(h.began).Seconds()
		left := max(0, r.BacklogSeconds-batchAge)
		return &Completion{Share: min(spent/(spent+left), 0.99), SecondsLeft: &left}
	case read > 0 && read < 1:
		return &Completion{Share: read, SecondsLeft: new(batchAge * (1 - read) / read), OfBatch: true}
	default:
		return &Completion{Share: read, OfBatch: true}
	}
}

// batchAge returns how long the current micro-batch has been running, to within one sample period.
func (h *history) batchAge(now sample) time.Duration {
	if !now.isWorking() {
		return 0
	}
	return min(now.at.Sub(h.lastIdle), now.at.Sub(now.batchEnded()))
}
