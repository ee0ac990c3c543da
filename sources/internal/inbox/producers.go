package inbox

import (
	"container/list"
	"fmt"
)

// A producer is a sender of batches, with the sequence number that its next batch must have.
type producer struct {
	ID   string `json:"id"`
	Next int64  `json:"next"`
}

// producers is an LRU list of producers, ordered by their latest batch.
type producers struct {
	order list.List
	byID  map[string]*list.Element
}

func newProducers(stored []producer) *producers {
	p := &producers{byID: map[string]*list.Element{}}
	for _, one := range stored {
		p.byID[one.ID] = p.order.PushBack(&one)
	}
	return p
}

// A GapError refuses a batch whose producer has skipped a sequence number.
type GapError struct {
	Producer       string
	Sequence, Next int64
}

func (e *GapError) Error() string {
	return fmt.Sprintf("producer %q sent sequence number %d, but the next is %d", e.Producer, e.Sequence, e.Next)
}

func (p *producers) admit(id string, sequence int64) (isNew bool, err error) {
	element, next := p.byID[id], int64(0)
	if element != nil {
		next = element.Value.(*producer).Next
	}
	if sequence > next {
		return false, &GapError{id, sequence, next}
	}
	if element == nil {
		element = p.order.PushBack(&producer{ID: id})
		p.byID[id] = element
	}
	p.order.MoveToBack(element)
	element.Value.(*producer).Next = max(next, sequence+1)
	return sequence == next, nil
}

// evict forgets all but the keep most recent producers, and returns the IDs that it forgot.
func (p *producers) evict(keep int) (ids []string) {
	for p.order.Len() > keep {
		id := p.order.Remove(p.order.Front()).(*producer).ID
		delete(p.byID, id)
		ids = append(ids, id)
	}
	return ids
}

func (p *producers) list() (all []producer) {
	for e := p.order.Front(); e != nil; e = e.Next() {
		all = append(all, *e.Value.(*producer))
	}
	return all
}
