// Package task tells connectors that their query is one of a group of tasks that share a pipeline's work.
package task

// A Task is a query over some partitions of each topic. The group's other tasks read the rest, and write to the same sinks.
type Task struct {
	// Group is an id that all the group's tasks share, and that no other query has.
	Group string
	// Number counts from 0, and is less than Of, the number of tasks.
	Number, Of int32
	// Sources are the streams, by the names in their descriptions.
	Sources map[string]Source
}

// A Source is what a group's tasks agree on about a stream.
type Source struct {
	// Start is the source's note that records where the whole stream began.
	Start []byte
	// Spread is the result of the function Spread for the stream's topics, if state relies on each key staying with one task.
	// Otherwise it is zero.
	Spread int32
}

// Reads reports whether a partition is this task's.
func (t *Task) Reads(partition int32) bool { return partition%t.Of == t.Number }

// Spread returns a number that is equal for two partition counts if every key goes to the same task under both. A key's
// partition is its hash modulo the count, and a partition's task is its number modulo tasks.
func Spread(partitions, tasks int32) int32 {
	if partitions%tasks == 0 {
		return tasks
	}
	return partitions
}
