package main

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sources/memory"
)

const (
	memoryMicroBatches = 4
	memoryBatches      = 32 // in each micro-batch
	memoryBatchRows    = 1 << 16
	memoryRows         = memoryMicroBatches * memoryBatches * memoryBatchRows
)

const yahooQuery = `SELECT window.start, campaign_id, count(*) AS views
	FROM ad_events WATERMARK event_time DELAY OF INTERVAL 4 SECONDS AS e
	JOIN campaigns c ON e.ad_id = c.ad_id
	WHERE event_type = 'view'
	GROUP BY window(event_time, '10 seconds'), campaign_id`

// Each iteration runs the yahoo query on one core over eight million ad events in memory, in four micro-batches with a
// checkpoint. As a baseline, a plain loop then sums every 64-bit word of the same three columns.
func BenchmarkYahooInMemory(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	events := table{fields: slices.DeleteFunc(dataset{seed: 1}.adEvents(), func(f field) bool {
		return !slices.Contains([]string{"ad_id", "event_type", "event_time"}, f.name)
	})}
	for _, strings := range []string{"dictionary", "plain"} {
		b.Run(strings, func(b *testing.B) {
			batches := make([]arrow.RecordBatch, memoryMicroBatches*memoryBatches)
			for i := range batches {
				batches[i] = recordOf(b, events, int64(i)*memoryBatchRows, memoryBatchRows)
			}
			if strings == "dictionary" {
				encodeStrings(batches)
			}
			want := viewsInClosedWindows(events)
			runtime.GC()
			var yahoo, bare time.Duration
			for b.Loop() {
				yahoo += timeYahooInMemory(b, batches, want)
				began := time.Now()
				addUpWords(batches)
				bare += time.Since(began)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*memoryRows)/1e6/yahoo.Seconds(), "yahoo-Mrows/s")
			b.ReportMetric(float64(b.N*memoryRows)/1e6/bare.Seconds(), "bare-Mrows/s")
			b.ReportMetric(100*bare.Seconds()/yahoo.Seconds(), "%-of-bare")
		})
	}
}

func recordOf(b *testing.B, t table, from int64, rows int) arrow.RecordBatch {
	row, err := t.rowType()
	check(b, err)
	var columns []arrow.Array
	for i, f := range t.fields {
		columns = append(columns, f.values(column.Heap(), row.Schema().Field(i).Type, from, rows))
	}
	return array.NewRecordBatch(row.Schema(), columns, int64(rows))
}

// encodeStrings gives each string column one dictionary for all the batches, as an Arrow IPC stream does.
// The first batch must hold every value.
func encodeStrings(batches []arrow.RecordBatch) {
	for c, f := range batches[0].Schema().Fields() {
		if f.Type.ID() != arrow.STRING {
			continue
		}
		codes, values := map[string]int32{}, column.NewBuilder(column.Heap(), f.Type, 0)
		first := batches[0].Column(c).(*array.String)
		for row := range first.Len() {
			if _, seen := codes[first.Value(row)]; !seen {
				codes[first.Value(row)] = int32(len(codes))
				values.AppendBytes([]byte(first.Value(row)))
			}
		}
		dictionary := values.Finish().Data()
		for i, batch := range batches {
			plain, fields, columns := batch.Column(c).(*array.String), batch.Schema().Fields(), slices.Clone(batch.Columns())
			indices, encoded := column.NewDict(column.Heap(), dictionary, plain.Len(), nil)
			for row := range indices {
				indices[row] = codes[plain.Value(row)]
			}
			fields[c].Type, columns[c] = encoded.DataType(), encoded
			batches[i] = array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, batch.NumRows())
		}
	}
}

// viewsInClosedWindows is what the query's counts must add up to.
func viewsInClosedWindows(events table) (views int64) {
	const window, delay = 10_000_000, 4_000_000
	eventType, eventTime := events.fields[1].text, events.fields[2].number
	var latest int64
	for row := range int64(memoryRows) {
		latest = max(latest, eventTime(row))
	}
	var buf []byte
	for row := range int64(memoryRows) {
		buf = eventType(buf[:0], row)
		if string(buf) == "view" && eventTime(row) < (latest-delay)/window*window {
			views++
		}
	}
	return views
}

func timeYahooInMemory(b *testing.B, batches []arrow.RecordBatch, want int64) time.Duration {
	ads := recordOf(b, table{fields: campaigns()}, 0, adCount)
	session := arrowstream.NewSession(arrowstream.Options{Workers: 1})
	stream, static := memory.New(batches[0].Schema()), memory.New(ads.Schema())
	check(b, static.Add(ads))
	check(b, session.Read(static).CreateTempView("campaigns"))
	check(b, session.ReadStream(stream).CreateTempView("ad_events"))
	var views int64
	query, err := session.SQL(yahooQuery).WriteStream(foreach.Batch(func(_ context.Context, _ int64, rows arrow.RecordBatch) error {
		for _, n := range column.Values[int64](rows.Column(2)) {
			views += n
		}
		return nil
	})).Checkpoint(b.TempDir()).Start(b.Context())
	check(b, err)
	began := time.Now()
	for microBatch := range slices.Chunk(batches, memoryBatches) {
		check(b, stream.Add(microBatch...))
		check(b, query.ProcessAllAvailable(b.Context()))
	}
	took := time.Since(began)
	check(b, query.Stop(b.Context()))
	if views != want {
		b.Fatalf("the query counted %d views, want %d", views, want)
	}
	return took
}

// addUpWords sums the values, offsets and indices of every column. It keeps four independent sums, so that
// memory bandwidth is its only limit.
//
//go:noinline
func addUpWords(batches []arrow.RecordBatch) uint64 {
	var s0, s1, s2, s3 uint64
	for _, batch := range batches {
		for _, col := range batch.Columns() {
			for _, buffer := range col.Data().Buffers()[1:] {
				for words := column.Cast[uint64](buffer.Bytes()); len(words) >= 4; words = words[4:] {
					s0, s1, s2, s3 = s0+words[0], s1+words[1], s2+words[2], s3+words[3]
				}
			}
		}
	}
	return s0 + s1 + s2 + s3
}
