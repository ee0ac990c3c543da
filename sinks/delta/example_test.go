package delta_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/delta"
	deltasource "github.com/arrowstream/arrowstream/sources/delta"
	"github.com/arrowstream/arrowstream/sources/memory"
)

// Each micro-batch is appended to one table, exactly once, and replaces the rows of another.
func Example_foreachBatch() {
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	lake, err := os.MkdirTemp("", "lake")
	must(err)
	defer func() { must(os.RemoveAll(lake)) }()

	ctx := context.Background()
	session := arrowstream.NewSession(arrowstream.Options{Sinks: []sinks.Connector{delta.Connector()}})
	must(session.Set("pages", lake+"/pages"))
	must(session.Exec(ctx, "CREATE TABLE pages USING delta LOCATION '${pages}'"))
	clicks := session.ReadStream(memory.Of("/home", "/shop", "/home"))

	writer := clicks.ForeachBatch(func(ctx context.Context, batchID int64, batch arrowstream.DataFrame) error {
		once := delta.Sink{Path: lake + "/clicks", TxnAppID: "clicks", TxnVersion: &batchID}
		if err := batch.Write(ctx, once); err != nil {
			return err
		}
		if err := batch.CreateTempView("latest"); err != nil {
			return err
		}
		return batch.Session().Exec(ctx, "INSERT OVERWRITE pages SELECT DISTINCT value AS page FROM latest")
	})
	query, err := writer.Checkpoint(lake + "/checkpoint").Trigger(arrowstream.AvailableNow()).Start(ctx)
	must(err)
	must(query.Await(ctx))

	for _, table := range []string{"clicks", "pages"} {
		rows, err := arrowstream.Collect[string](ctx, session.Read(deltasource.Source{Path: lake + "/" + table}))
		must(err)
		fmt.Println(table, len(rows))
	}
	// Output:
	// clicks 3
	// pages 2
}
