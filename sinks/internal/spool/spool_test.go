package spool_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"iter"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/ledger"
	"github.com/arrowstream/arrowstream/sinks/internal/spool"
	"github.com/arrowstream/arrowstream/streamtest"
)

// A server holds numbers, and is its own sink and target.
type server struct {
	ids  []int64
	mark ledger.Mark
}

func (s *server) Describe(context.Context, *arrow.Schema) (sinks.Description, error) {
	return sinks.Description{Name: "server", Durable: true, Staged: true, Parallel: true}, nil
}

func (s *server) Open(ctx context.Context, request sinks.Request) (sinks.Writer, error) {
	return spool.Open(ctx, "server", s, s.mark, request)
}

func (s *server) Encode(chunk []byte, _ int, rows arrow.RecordBatch) ([]byte, error) {
	return binary.Append(chunk, binary.LittleEndian, rows.Column(0).(*array.Int64).Int64Values())
}

func (s *server) Send(_ context.Context, mark ledger.Mark, chunks iter.Seq2[[]byte, error]) error {
	var sent []int64
	for chunk, err := range chunks {
		if err != nil {
			return err
		}
		for id := range slices.Chunk(chunk, 8) {
			sent = append(sent, int64(binary.LittleEndian.Uint64(id)))
		}
	}
	s.ids, s.mark = append(s.ids, sent...), mark
	return nil
}

func (s *server) Close() error { return nil }

func TestContract(t *testing.T) {
	s := &server{}
	streamtest.CheckSink(t, s, func() []int64 { return s.ids })
}

// runs opens a server again and again, on one checkpoint.
type runs struct {
	*server
	t       *testing.T
	request sinks.Request
	log     strings.Builder
}

func newRuns(t *testing.T) *runs {
	r := &runs{server: &server{}, t: t}
	r.request = sinks.Request{Streaming: true, Checkpoint: t.TempDir(), Lanes: 1, Logger: slog.New(slog.NewTextHandler(&r.log, nil))}
	return r
}

func (r *runs) open(next int64) sinks.Writer {
	r.request.Epoch, r.request.NextBatch = r.request.Epoch+1, next
	w, err := r.Open(r.t.Context(), r.request)
	check.OK(r.t, err)
	return w
}

// stage writes some thousands of numbers that do not compress.
func (r *runs) stage(w sinks.Writer, batchID int64, thousands int) (ids []int64, receipt json.RawMessage) {
	batch, err := w.Begin(r.t.Context(), batchID)
	check.OK(r.t, err)
	random := rand.New(rand.NewPCG(1, uint64(batchID)))
	for range thousands {
		values, col := column.NewFixed[int64](column.Heap(), arrow.PrimitiveTypes.Int64, 1000, nil)
		for i := range values {
			values[i] = random.Int64()
		}
		ids = append(ids, values...)
		schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: col.DataType()}}, nil)
		check.OK(r.t, batch.Write(r.t.Context(), 0, array.NewRecordBatch(schema, []arrow.Array{col}, 1000)))
	}
	receipt, err = batch.Stage(r.t.Context())
	check.OK(r.t, err)
	return ids, receipt
}

func (r *runs) files() []string {
	files, err := filepath.Glob(filepath.Join(r.request.Checkpoint, "sink", "*", "*"))
	check.OK(r.t, err)
	return files
}

func TestALargeBatchOutlivesItsRunAndLeavesNothing(t *testing.T) {
	r := newRuns(t)
	w := r.open(0)
	ids, receipt := r.stage(w, 0, 100)
	r.stage(w, 1, 100)
	w = r.open(1)
	if len(r.files()) != 2 || len(receipt) > 100 {
		t.Fatalf("the spool has %v, and the receipt %d bytes", r.files(), len(receipt))
	}
	check.OK(t, w.Publish(t.Context(), 0, receipt))
	r.stage(w, 1, 1)
	if !slices.Equal(r.ids, ids) || r.files() != nil {
		t.Errorf("%d of %d rows arrived, and the spool has %v", len(r.ids), len(ids), r.files())
	}
}

func TestADamagedSpoolSendsNothing(t *testing.T) {
	for name, spoil := range map[string]func([]byte) []byte{
		"damaged": func(b []byte) []byte {
			b[len(b)-1]++
			return b
		},
		"is damag": func(b []byte) []byte { return b[:len(b)/2] },
		"format 2": func(b []byte) []byte {
			b[0] = 2
			return b
		},
	} {
		r := newRuns(t)
		_, receipt := r.stage(r.open(5), 5, 100)
		data, err := os.ReadFile(r.files()[0])
		check.OK(t, err)
		check.OK(t, os.WriteFile(r.files()[0], spoil(data), 0o600))
		err = r.open(6).Publish(t.Context(), 5, receipt)
		check.Error(t, err, name)
		remedy := "--to 4"
		if name == "format 2" { // a rollback would lose what a later release can send
			remedy = "use the newer arrowstream"
		}
		check.Error(t, err, remedy)
		if r.ids != nil {
			t.Errorf("%d rows were sent", len(r.ids))
		}
	}
}

func TestARollbackWritesAgainAndAServerThatForgotIsRefused(t *testing.T) {
	r := newRuns(t)
	w := r.open(0)
	var receipts []json.RawMessage
	for id := range int64(3) {
		_, receipt := r.stage(w, id, 1)
		receipts = append(receipts, receipt)
		check.OK(t, w.Publish(t.Context(), id, receipt))
	}
	latest := r.mark
	r.mark.Next = 1
	check.Error(t, r.open(3).Publish(t.Context(), 2, receipts[2]), "no record of the batches from 1 on")

	r.mark = ledger.Mark{}
	check.OK(t, r.open(3).Publish(t.Context(), 2, receipts[2]))
	if r.mark != latest || !strings.Contains(r.log.String(), "its last batch may be written again") {
		t.Errorf("the mark is %v, and the log is %s", r.mark, r.log.String())
	}

	r.mark, r.request.Incarnation = latest, 1
	w = r.open(2)
	check.OK(t, w.Publish(t.Context(), 1, receipts[1]))
	_, again := r.stage(w, 2, 1)
	check.OK(t, w.Publish(t.Context(), 2, again))
	if len(r.ids) != 5000 || !strings.Contains(r.log.String(), "batches 2 to 2 are written to server again") {
		t.Errorf("the server has %d rows, and the log is %s", len(r.ids), r.log.String())
	}
	r.request.Incarnation = 0
	_, err := r.Open(t.Context(), r.request)
	check.Error(t, err, "older than the output")
}
