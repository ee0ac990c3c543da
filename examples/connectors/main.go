// Connectors runs a query from a custom source into a custom sink, exactly once.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/arrowstream/arrowstream"
)

func run(ctx context.Context, checkpoint string) error {
	session := arrowstream.NewSession(arrowstream.Options{})
	totals := &Ledger{}
	// The second run finds more numbers, and resumes where the first one ended.
	for _, end := range []int64{6, 10} {
		query, err := session.ReadStream(Counter{End: end, Step: 4}).Where("n % 2 = 1").SelectExpr("n * n AS id").
			WriteStream(totals).Checkpoint(checkpoint).Trigger(arrowstream.AvailableNow()).Start(ctx)
		if err != nil {
			return err
		}
		if err := query.Await(ctx); err != nil {
			return err
		}
		fmt.Println(totals.IDs())
	}
	return nil
}

func main() {
	checkpoint, err := os.MkdirTemp("", "connectors-")
	if err == nil {
		err = cmp.Or(run(context.Background(), checkpoint), os.RemoveAll(checkpoint))
	}
	if err != nil {
		log.Fatal(err)
	}
}
