package delta_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks/delta"
)

func TestForeachBatchWritesTwoTablesExactlyOnceAcrossACrash(t *testing.T) {
	l := newLake(t)
	crash := errors.New("crashed between the two writes")
	run := func(crashAt int64) error {
		session := l.session()
		check.OK(t, session.Exec(t.Context(), l.input(3, 20)+"CREATE TABLE totals USING delta LOCATION '${t}2'"))
		rows := session.SQL("SELECT explode(sequence(1, id)) AS n FROM STREAM(src)")
		query, err := rows.ForeachBatch(func(ctx context.Context, batchID int64, batch arrowstream.DataFrame) error {
			if err := batch.Write(ctx, delta.Sink{Path: "lake://here/t", TxnAppID: "job", TxnVersion: &batchID}); err != nil {
				return err
			}
			if batchID == crashAt {
				return crash
			}
			return errors.Join(batch.CreateTempView("updates"), batch.Session().Exec(ctx, fmt.Sprintf(`
				SET spark.databricks.delta.write.txnAppId = job;
				SET spark.databricks.delta.write.txnVersion = %d;
				INSERT INTO totals SELECT sum(n) AS total FROM updates`, batchID)))
		}).Checkpoint(filepath.Join(l.dir, "checkpoint")).Trigger(arrowstream.AvailableNow()).Start(t.Context())
		check.OK(t, err)
		err = query.Await(t.Context())
		if _, unknown := session.Table("updates").Schema(t.Context()); unknown == nil {
			t.Error("a micro-batch's view is in the stream's session")
		}
		if err := session.Exec(t.Context(), "SELECT * FROM STREAM(src)"); !strings.Contains(fmt.Sprint(err), "never return") {
			t.Errorf("Exec of a stream gave %v", err)
		}
		return err
	}
	if err := run(1); !errors.Is(err, crash) {
		t.Fatalf("got %v", err)
	}
	check.OK(t, run(-1))
	l.want("", "SELECT count(*), sum(n) FROM t; SELECT * FROM delta.`${t}2` ORDER BY total", "[23,216][6][210]")
}
