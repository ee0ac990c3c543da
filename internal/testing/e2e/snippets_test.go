package e2e

// These are the manual's Go examples. Package internal/testing/manual checks that its pages have the same lines.

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/memtable"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/sources/memory"
)

func countViews(ctx context.Context) error {
	session := arrowstream.NewSession(arrowstream.Options{})
	query, err := session.ReadStream(files.Source{Format: files.JSON, Path: "in", Schema: "page STRING, ts TIMESTAMP"}).
		WithWatermark("ts", time.Minute).
		GroupBy(fn.Window(fn.Col("ts"), 5*time.Minute), fn.Col("page")).
		Count().
		WriteStream(parquet.Sink{Path: "out"}).
		Checkpoint("checkpoint").
		Trigger(arrowstream.AvailableNow()).
		Start(ctx)
	if err != nil {
		return err
	}
	return query.Await(ctx)
}

func TestTheManualsQueriesOfFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("in", 0o777))
	must(t, os.WriteFile("in/1.json", []byte(`{"page":"/home","ts":60} {"page":"/home","ts":70} {"page":"/cart","ts":600}`), 0o666))
	must(t, countViews(t.Context()))

	session := arrowstream.NewSession(arrowstream.Options{Sources: files.Connectors()})
	pages := session.SQL("SELECT page, count(*) AS views FROM json.`in` GROUP BY page").Where("views > 1")

	wantLines(t, csvOf(t, pages), "page,views", "/home,2")
	wantLines(t, csvOf(t, session.SQL("SELECT page, count FROM parquet.`out`")), "page,count", "/home,2")
}

func filterInMemory(ctx context.Context, session *arrowstream.Session) error {
	source, result := memory.Of(1, 2, 3), &memtable.Sink{}
	query, err := session.ReadStream(source).Where("value > 1").WriteStream(result).Start(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(query.ProcessAllAvailable(ctx), query.Stop(ctx)); err != nil {
		return err
	}
	fmt.Println(result.Rows().NumRows())
	return nil
}

func Example_memory() {
	if err := filterInMemory(context.Background(), arrowstream.NewSession(arrowstream.Options{})); err != nil {
		log.Fatal(err)
	}
	// Output: 2
}

func Example_foreachBatch() {
	sink := foreach.Batch(func(_ context.Context, batchID int64, rows arrow.RecordBatch) error {
		fmt.Println("batch", batchID, "has", rows.NumRows(), "rows")
		return nil
	})
	if err := arrowstream.NewSession(arrowstream.Options{}).Range(0, 3).Write(context.Background(), sink); err != nil {
		log.Fatal(err)
	}
	// Output: batch 0 has 3 rows
}

func Example_listener() {
	ctx, session := context.Background(), arrowstream.NewSession(arrowstream.Options{})
	subscription := session.Streams().AddListener(arrowstream.Listener{
		OnProgress: func(q *arrowstream.Query, r progress.Report) {
			fmt.Println(q.Name(), r.NumInputRows, r.ObservedMetrics)
		},
		OnTerminated: func(q *arrowstream.Query, err error) { fmt.Println(q.Name(), "ended:", err) },
	})
	orders := session.ReadStream(memory.Of(struct{ Price *int }{}))
	checked := orders.Observe("quality", fn.Expr("count_if(price IS NULL) AS unpriced"))
	query, err := checked.WriteStream(&memtable.Sink{}).QueryName("orders").Trigger(arrowstream.Once()).Start(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(query.Await(ctx), subscription.Remove(ctx)); err != nil {
		log.Fatal(err)
	}
	// Output:
	// orders 1 map[quality:map[unpriced:1]]
	// orders ended: <nil>
}
