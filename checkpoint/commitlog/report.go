package commitlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A Report says what a checkpoint holds.
type Report struct {
	QueryID     string
	Incarnation int64
	// Runs are the runs that wrote the retained batches, followed by the latest run.
	Runs []Run
	// Last is the latest commit. It is nil if there is none, or if it is damaged.
	Last    *Commit
	Pending *Offsets
	// Restorable are the batches to which the checkpoint can be rolled back, in order.
	Restorable []Span
	// Bytes is the size of the log's files, by kind.
	Bytes map[string]int64
	// Damage has an error for each damaged file, and Remedy says what to do if there is any.
	Damage []error
	Remedy string
}

// A Run is one process's use of a checkpoint, or a rollback or restore.
type Run struct {
	Epoch      int64 `json:"epoch"`
	FirstBatch int64 `json:"firstBatch"`
}

// A Span is the batches from First to Last that have a commit.
type Span struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

func (s Span) String() string {
	if s.First == s.Last {
		return fmt.Sprint(s.First)
	}
	return fmt.Sprintf("%d to %d", s.First, s.Last)
}

// Inspect reads a checkpoint's commits, and checks that the files they refer to exist. A query may be running on it.
func Inspect(ctx context.Context, store objstore.Store) (*Report, error) {
	return reportOn(ctx, store, false)
}

// Verify is like Inspect, but also checks the version and the checksums of those files.
func Verify(ctx context.Context, store objstore.Store) (*Report, error) {
	return reportOn(ctx, store, true)
}

func reportOn(ctx context.Context, store objstore.Store, deep bool) (*Report, error) {
	s, err := runAudit(ctx, store, deep)
	if err != nil {
		return nil, err
	}
	return s.report(), nil
}

func (s *audit) report() *Report {
	r := &Report{
		QueryID: s.QueryID, Incarnation: s.Incarnation, Last: s.Last, Pending: s.Pending,
		Restorable: s.restorable, Bytes: s.found.bytes, Remedy: s.remedy(),
	}
	for _, run := range s.lineage {
		r.Runs = append(r.Runs, Run(run))
	}
	for _, err := range s.damage() {
		if shown, ok := errors.AsType[*fault.Error](err); ok {
			err = shown.WithHint("")
		}
		r.Damage = append(r.Damage, err)
	}
	return r
}
