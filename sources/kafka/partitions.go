package kafka

import (
	"strconv"

	"github.com/arrowstream/arrowstream/sources"
)

// nameOf returns a partition's name as Kafka's tools write it, such as clicks-0.
func nameOf(p partition) string { return p.Topic + "-" + strconv.Itoa(int(p.Number)) }

func (r *reader) Partitions(after sources.Offset) map[string]bool {
	at, err := r.placeOf(after)
	waiting := make(map[string]bool, len(r.latest.offsets))
	for p, latest := range r.latest.offsets {
		waiting[nameOf(p)] = err != nil || latest > at.offsets[p] || !r.stillHas(at, p)
	}
	return waiting
}

func (r *reader) PartitionOf(split int) string { return nameOf(r.planned[split].partition) }

func (r *reader) Hold(partitions []string) {
	clear(r.held)
	for _, name := range partitions {
		r.held[name] = true
	}
}
