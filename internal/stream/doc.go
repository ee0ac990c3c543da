// Package stream runs a query as a series of micro-batches, and makes each one durable exactly once.
//
// A Job is prepared, planned by package physical, and matched to its checkpoint. A runner then repeats these phases:
// ask the sources where the next micro-batch ends, push it through the operators into the sinks, advance the
// watermark, and save the state that changed. While the next micro-batch is computed, another goroutine stages this
// one's output, writes the commit record, and has the sinks publish. A supervisor starts a new runner from the
// checkpoint after a transient error. A batch query is a single micro-batch without a checkpoint.
//
// The commit record is the point of no return. A crash before it runs the micro-batch again, and a crash after
// it publishes again. An edited query resumes only if no row would be lost or repeated, or the user accepts that.
package stream
