package inbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"

	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/sourcetest"
)

var ids = types.Struct(types.Field{Name: "id", Type: types.Int})

// A journal keeps its entries in memory. A nil entry is lost.
type journal struct {
	entries [][]byte
	failure error
}

func (j *journal) Recover(context.Context) (found []sources.Entry, next int64, err error) {
	for number, data := range j.entries {
		if data != nil {
			found = append(found, sources.Entry{Number: int64(number), Size: int64(len(data))})
		}
	}
	return found, int64(len(j.entries)), nil
}

func (j *journal) Append(_ context.Context, _ int64, write func(io.Writer) error) error {
	var data bytes.Buffer
	if err := cmp.Or(j.failure, write(&data)); err != nil {
		return err
	}
	j.entries = append(j.entries, data.Bytes())
	return nil
}

func (j *journal) Read(_ context.Context, number int64) ([]byte, error) {
	return j.entries[number], nil
}

// A run is a reader, and the feed through which a test adds batches to its inbox.
type run struct {
	sources.Reader
	t        *testing.T
	inbox    *Inbox
	warnings []error
}

func (r *run) Start(_ context.Context, in *Inbox, _ sources.Request) (stop func(), err error) {
	r.inbox = in
	return func() {}, nil
}

func start(t *testing.T, j *journal, options Options) *run {
	r := &run{t: t}
	options.Backlog = cmp.Or(options.Backlog, DefaultBacklog)
	options.Producers = cmp.Or(options.Producers, 10)
	reader, err := Open(t.Context(), sources.Request{
		Streaming: true,
		Schema:    ids.Schema(),
		Columns:   []int{0},
		BatchRows: 2,
		Allocator: columntest.Allocator(t),
		Journal:   j,
		Warn:      func(err error) { r.warnings = append(r.warnings, err) },
	}, options, r)
	check.OK(t, err)
	r.Reader = reader
	t.Cleanup(func() { check.OK(t, reader.Close()) })
	return r
}

// put adds a batch, and waits until it is stored.
func (r *run) put(producer string, sequence int64, list string) error {
	stored := make(chan error, 1)
	batch := Batch{Rows: sourcetest.Column(r.t, ids, list), Producer: producer, Sequence: sequence, Stored: func(err error) { stored <- err }}
	if err := r.inbox.Add(r.t.Context(), batch); err != nil {
		return err
	}
	return <-stored
}

func TestDuplicatesAndGapsAreDetectedAcrossARestart(t *testing.T) {
	j := &journal{}
	r := start(t, j, Options{})
	const rows = "[1][2][3][4][5][6][7][8][9]" // More than one split holds.
	check.OK(t, r.put("p", 0, "[1,2,3,4,5,6,7,8,9]"))
	check.OK(t, r.put("p", 0, "[0]"))
	sourcetest.WantNext(t, r, sources.Offset{}, rows)
	check.OK(t, r.Close())
	if err := r.put("p", 1, "[0]"); !errors.Is(err, ErrClosed) {
		t.Errorf("a closed inbox returned %v", err)
	}

	r = start(t, j, Options{})
	check.OK(t, r.put("p", 0, "[0]"))
	check.Error(t, r.put("p", 2, "[0]"), "sent sequence number 2, but the next is 1")
	check.OK(t, r.put("p", 1, "[10]"))
	sourcetest.WantNext(t, r, sources.Offset{}, rows+"[10]")
}

func TestTheLeastRecentProducerIsForgottenWithAWarning(t *testing.T) {
	r := start(t, &journal{}, Options{Producers: 2})
	check.OK(t, errors.Join(r.put("a", 0, "[1]"), r.put("b", 0, "[2]"), r.put("a", 1, "[3]"), r.put("c", 0, "[4]")))
	check.Error(t, errors.Join(r.warnings...), `has forgotten producer "b"`)
	check.Error(t, r.put("b", 1, "[5]"), "the next is 0")
	check.OK(t, r.put("a", 2, "[6]"))
}

func TestAFailedWriteIsNeitherAcknowledgedNorRead(t *testing.T) {
	j := &journal{failure: errors.New("the disk is full")}
	r := start(t, j, Options{})
	check.Error(t, r.put("", 0, "[1]"), "the disk is full")
	j.failure = nil
	check.Error(t, r.put("", 0, "[2]"), "the disk is full")
	_, err := r.Next(t.Context(), sources.Offset{})
	check.Error(t, err, "the disk is full")
}

func TestAddBlocksUntilTheBacklogIsCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, &journal{}, Options{Backlog: 1})
		check.OK(t, r.put("", 0, "[1]"))
		second := make(chan error, 1)
		go func() { second <- r.put("", 0, "[2]") }()
		synctest.Wait()
		if len(second) != 0 {
			t.Fatal("a batch was added to a full inbox")
		}
		first := sourcetest.WantNext(t, r, sources.Offset{}, "[1]")
		check.OK(t, r.Commit(t.Context(), first))
		check.OK(t, <-second)
		sourcetest.WantNext(t, r, first, "[2]")
	})
}

func TestALostEntryStopsTheQueryUnlessItIsSkipped(t *testing.T) {
	j := &journal{}
	r := start(t, j, Options{})
	check.OK(t, errors.Join(r.put("", 0, "[1]"), r.put("", 0, "[2]"), r.put("", 0, "[3]"), r.Close()))
	j.entries[1] = nil

	_, err := start(t, j, Options{}).Next(t.Context(), sources.Offset{})
	check.Error(t, err, "entries 1 to 1")
	r = start(t, j, Options{SkipLost: true})
	sourcetest.WantNext(t, r, sources.Offset{}, "[1][3]")
	check.Error(t, errors.Join(r.warnings...), "entries 1 to 1")
}

func TestARefusalComesAfterTheStoredRows(t *testing.T) {
	r := start(t, &journal{}, Options{})
	check.OK(t, r.put("", 0, "[1]"))
	r.inbox.Refuse(errors.New("the line is too long"))
	_, err := r.Next(t.Context(), sourcetest.WantNext(t, r, sources.Offset{}, "[1]"))
	check.Error(t, err, "the line is too long")
}
