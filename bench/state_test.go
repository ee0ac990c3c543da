package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources/memory"
)

// A fedQuery runs over the view "events", of a key k and a time ts, which the benchmark feeds.
type fedQuery struct {
	*arrowstream.Query
	source *memory.Source
}

var eventSchema = types.Struct(types.Field{Name: "k", Type: types.Long}, types.Field{Name: "ts", Type: types.Timestamp}).Schema()

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func startFed(b *testing.B, sql string, mode sinks.Mode, checkpoint string) fedQuery {
	session, source := arrowstream.NewSession(arrowstream.Options{}), memory.New(eventSchema)
	check(b, session.ReadStream(source).CreateTempView("events"))
	query, err := session.SQL(sql).WriteStream(noop.Sink{}).OutputMode(mode).Checkpoint(checkpoint).Start(b.Context())
	check(b, err)
	return fedQuery{query, source}
}

func events(rows int64, event func(row int64) (key, millis int64)) arrow.RecordBatch {
	keys, keyColumn := column.NewFixed[int64](column.Heap(), eventSchema.Field(0).Type, int(rows), nil)
	times, timeColumn := column.NewFixed[int64](column.Heap(), eventSchema.Field(1).Type, int(rows), nil)
	for row := range rows {
		key, millis := event(row)
		keys[row], times[row] = key, afterStart(millis)
	}
	return array.NewRecordBatch(eventSchema, []arrow.Array{keyColumn, timeColumn}, rows)
}

func (q fedQuery) process(b *testing.B, rows arrow.RecordBatch) {
	check(b, q.source.Add(rows))
	check(b, q.ProcessAllAvailable(b.Context()))
}

// Each iteration is one micro-batch of 100 rows for random live keys, which also moves the watermark.
// The join keeps the live rows on its left, and each batch probes them from the right.
func BenchmarkSmallBatch(b *testing.B) {
	const watermarked = "events WATERMARK ts DELAY OF INTERVAL 1 HOUR"
	for _, c := range []struct {
		name, sql string
		mode      sinks.Mode
	}{
		{"aggregate", "SELECT k, count(*) FROM " + watermarked + " GROUP BY k, window(ts, '1 day')", sinks.Update},
		{"session", "SELECT k, count(*) FROM " + watermarked + " GROUP BY k, session_window(ts, '1 day')", sinks.Append},
		{"join", `WITH e AS (SELECT * FROM events WATERMARK ts DELAY OF INTERVAL 0 SECONDS)
			SELECT * FROM (SELECT * FROM e WHERE ts < '2024-01-01 00:10:00') l JOIN (SELECT * FROM e WHERE ts >= '2024-01-01 00:10:00') r
			ON l.k = r.k AND r.ts BETWEEN l.ts AND l.ts + INTERVAL 1 DAY`, sinks.Append},
	} {
		for _, durable := range []bool{true, false} {
			for _, live := range []int64{10_000, 10_000_000} {
				b.Run(fmt.Sprintf("%s/checkpoint=%t/live=%d", c.name, durable, live), func(b *testing.B) {
					checkpoint := ""
					if durable {
						checkpoint = b.TempDir()
					}
					q := startFed(b, "SET spark.sql.streaming.noDataMicroBatches.enabled = false; "+c.sql, c.mode, checkpoint)
					q.process(b, events(live, func(row int64) (int64, int64) { return row, row * 600_000 / live }))
					for batch := int64(0); b.Loop(); batch++ {
						q.process(b, events(100, func(row int64) (int64, int64) { return dataset{}.pick(100*batch+row, 0, live), 600_000 + 10*batch }))
					}
					report, _ := q.LastProgress()
					b.ReportMetric(float64(report.StateOperators[0].NumRowsTotal), "entries")
					check(b, q.Stop(b.Context()))
				})
			}
		}
	}
}

// Each iteration is one micro-batch of a million rows, for 100 keys over 50 seconds. No window closes.
func BenchmarkWindowIntake(b *testing.B) {
	const rows = 1_000_000
	for _, c := range []struct{ name, window string }{{"tumbling", "'1 hour'"}, {"sliding", "'1 hour', '1 second'"}} {
		b.Run(c.name, func(b *testing.B) {
			query := "SELECT window, k, count(*), max(ts) FROM events WATERMARK ts DELAY OF INTERVAL 365 DAYS " +
				"GROUP BY k, window(ts, " + c.window + ")"
			q := startFed(b, query, sinks.Append, b.TempDir())
			for batch := int64(0); b.Loop(); batch++ {
				b.StopTimer()
				in := events(rows, func(row int64) (int64, int64) {
					return dataset{}.pick(row, 0, 100), (batch*rows+row)/20 + dataset{}.pick(row, 1, 2000)
				})
				b.StartTimer()
				q.process(b, in)
			}
			check(b, q.Stop(b.Context()))
		})
	}
}

// Each iteration is one micro-batch of a million rows for 100,000 keys, through a Go function that counts them.
func BenchmarkGroupState(b *testing.B) {
	const rows = 1_000_000
	type event struct{ TS time.Time }
	session, source := arrowstream.NewSession(arrowstream.Options{}), memory.New(eventSchema)
	query, err := arrowstream.MapGroupsWithState(session.ReadStream(source).GroupBy(fn.Col("k")), arrowstream.GroupStateOptions{},
		func(_ int64, events []event, state *arrowstream.GroupState[int]) (int, error) {
			before, _ := state.Get()
			state.Update(before + len(events))
			return before, nil
		}).WriteStream(noop.Sink{}).Checkpoint(b.TempDir()).Start(b.Context())
	check(b, err)
	in := events(rows, func(row int64) (int64, int64) { return dataset{}.pick(row, 0, 100_000), row })
	for b.Loop() {
		fedQuery{query, source}.process(b, in)
	}
	b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
	check(b, query.Stop(b.Context()))
}
