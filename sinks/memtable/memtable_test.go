package memtable

import (
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/sinktest"
)

var table = types.Struct(types.Field{Name: "n", Type: types.Int})

func open(t *testing.T, sink *Sink, query string, mode sinks.Mode) sinks.Writer {
	w, err := sink.Open(t.Context(), sinks.Request{Schema: table.Schema(), QueryID: query, Mode: mode})
	check.OK(t, err)
	return w
}

func wantRows(t *testing.T, sink *Sink, want string) {
	t.Helper()
	if got := columntest.JSON(t, sink.Rows().Column(0)); got != want {
		t.Errorf("the sink holds %s, want %s", got, want)
	}
}

func TestTheZeroSinkHasNoColumns(t *testing.T) {
	if rows := new(Sink).Rows(); rows.NumCols() != 0 || rows.NumRows() != 0 {
		t.Errorf("got %v", rows)
	}
}

func TestAReplayedBatchReplacesItsFirstAttemptAndLaterOnes(t *testing.T) {
	var sink Sink
	w := open(t, &sink, "q", sinks.Append)
	check.OK(t, sinktest.Deliver(t, w, table, 0, "[1]"))
	check.OK(t, sinktest.Deliver(t, w, table, 1, "[2]", "[3]"))
	check.OK(t, sinktest.Deliver(t, w, table, 2, "[4]"))
	wantRows(t, &sink, "[1,2,3,4]")
	check.OK(t, sinktest.Deliver(t, open(t, &sink, "q", sinks.Append), table, 1, "[5]"))
	wantRows(t, &sink, "[1,5]")
}

func TestCompleteModeKeepsOnlyTheLatestBatch(t *testing.T) {
	var sink Sink
	w := open(t, &sink, "q", sinks.Complete)
	check.OK(t, sinktest.Deliver(t, w, table, 0, "[1,2]"))
	check.OK(t, sinktest.Deliver(t, w, table, 1, "[3]"))
	wantRows(t, &sink, "[3]")
}

func TestAnotherQueryStartsEmpty(t *testing.T) {
	var sink Sink
	check.OK(t, sinktest.Deliver(t, open(t, &sink, "q", sinks.Append), table, 0, "[1]"))
	open(t, &sink, "other", sinks.Append)
	wantRows(t, &sink, "[]")
}
