package kafkagroup

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/session"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/noop"
)

const provenTables = `
CREATE TABLE topic_a USING kafka OPTIONS (kafka.bootstrap.servers '127.0.0.1:1', subscribe 'a');
CREATE TABLE topic_b USING kafka OPTIONS (kafka.bootstrap.servers '127.0.0.1:1', subscribe 'b');
CREATE TABLE a_again USING kafka OPTIONS (kafka.bootstrap.servers '127.0.0.1:1', subscribe 'a', startingOffsets 'earliest');
CREATE TABLE ticks USING rate;
CREATE TEMPORARY VIEW a AS SELECT CAST(key AS STRING) AS k, CAST(value AS STRING) AS v, partition AS p, timestamp AS ts
		FROM STREAM(topic_a) WATERMARK timestamp DELAY OF INTERVAL 1 MINUTE;
CREATE TEMPORARY VIEW b AS SELECT CAST(key AS STRING) AS k, CAST(value AS STRING) AS v, partition AS p, timestamp AS ts
		FROM STREAM(topic_b) WATERMARK timestamp DELAY OF INTERVAL 1 MINUTE;
CREATE TEMPORARY VIEW names AS SELECT k, max(name) AS name FROM VALUES ('x', 'y') AS t(k, name) GROUP BY k;
`

func TestWhatAGroupTakes(t *testing.T) {
	const (
		near    = " AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 MINUTE"
		unkeyed = "aggregation is not keyed"
	)
	outer := func(key string) string {
		return "SELECT count(*) FROM (SELECT " + key + " AS k, a.ts FROM a LEFT JOIN b ON a.k = b.k" + near +
			") GROUP BY window(ts, '1 minute'), k"
	}
	for _, c := range []struct {
		mode  sinks.Mode
		query string
		// want is the streams of each premise, or words of the refusal.
		want string
	}{
		{sinks.Append, "SELECT explode(split(v, ' ')) FROM a WHERE v <> ''", "[]"},
		{sinks.Append, "SELECT * FROM a JOIN names ON a.v = names.k", "[]"},
		{sinks.Append, "SELECT a.k FROM a JOIN topic_b ON a.v = CAST(value AS STRING)", "[]"},
		{sinks.Append, "SELECT count(*) FROM a GROUP BY window(ts, '1 minute'), v, k", "[[kafka[a]]]"},
		{sinks.Append, "SELECT count(*) FROM a GROUP BY session_window(ts, '1 minute'), k", "[[kafka[a]]]"},
		{sinks.Append, "SELECT DISTINCT ON (k, v) * FROM a", "[[kafka[a]]]"},
		{sinks.Append, "SELECT a.v FROM a JOIN b ON a.k = b.k" + near, "[[kafka[a] kafka[b]]]"},
		{sinks.Append, "SELECT a.v FROM a JOIN b ON a.p = b.p AND a.v = b.v" + near, "[]"},
		{sinks.Append, outer("a.k"), "[[kafka[a] kafka[b]] [kafka[a]]]"},
		{sinks.Update, "SELECT count(DISTINCT v) FROM a GROUP BY k", "[[kafka[a]]]"},
		{sinks.Update, "SELECT count(*) FROM a GROUP BY CAST(p AS BIGINT), k", "[]"},
		{sinks.Update, "SELECT count(*) FROM (SELECT k FROM a UNION ALL SELECT k FROM b) GROUP BY k", "[[kafka[a] kafka[b]]]"},

		{sinks.Append, "SELECT count(*) FROM a GROUP BY window(ts, '1 minute')", unkeyed},
		{sinks.Append, "SELECT count(*) FROM a GROUP BY session_window(ts, '1 minute'), v", unkeyed},
		{sinks.Append, outer("b.k"), unkeyed},
		{sinks.Update, "SELECT count(*) FROM a", unkeyed},
		{sinks.Update, "SELECT count(*) FROM a GROUP BY lower(k)", unkeyed},
		{sinks.Update, "SELECT count(*) FROM a GROUP BY CAST(k AS INT)", unkeyed},
		{sinks.Update, "SELECT count(*) FROM a GROUP BY ROLLUP (k)", unkeyed},
		{sinks.Update, "SELECT count(*) FROM (SELECT v AS key FROM a) GROUP BY key", unkeyed},
		{sinks.Update, "SELECT count(*) FROM a JOIN names ON a.k = names.k GROUP BY name", unkeyed},
		{sinks.Update, "SELECT count(*) FROM (SELECT k FROM a UNION ALL SELECT v FROM b) GROUP BY k", unkeyed},
		{sinks.Update, "SELECT count(*) FROM (SELECT k FROM a UNION ALL SELECT CAST(p AS STRING) FROM b) GROUP BY k", unkeyed},
		{sinks.Append, "SELECT DISTINCT ON (v) * FROM a", "deduplication is not keyed"},
		{sinks.Append, "SELECT a.v FROM a JOIN b ON a.k = b.v AND a.v = b.k" + near, "join is not keyed"},
		{sinks.Append, "SELECT * FROM a LIMIT 3", "its own LIMIT"},
		{sinks.Complete, "SELECT count(*) FROM a GROUP BY k", "in complete mode"},
		{sinks.Append, "SELECT * FROM STREAM(ticks)", "only Kafka's partitions"},
		{sinks.Append, "SELECT key FROM STREAM(topic_a) UNION ALL SELECT key FROM STREAM(a_again)", "two tables of kafka[a]"},
		{sinks.Append, "SELECT * FROM names", "reads no stream"},
	} {
		writers, err := newSession(nil).Script("p.sql", provenTables+c.query, noop.Sink{})
		check.OK(t, err)
		var got string
		writer := writers[0].OutputMode(c.mode).Checkpoint(t.TempDir())
		session.SpecOf(&writer).Review = func(_ context.Context, job *stream.Job) error {
			p, err := prove(job)
			if err != nil {
				got = err.Error()
				return nil
			}
			var streams [][]string
			for _, premise := range p.premises {
				streams = append(streams, premise.streams)
			}
			got = fmt.Sprint(streams)
			return nil
		}
		_, err = writer.Explain(t.Context())
		refused := strings.HasPrefix(got, "p.sql:") && strings.Contains(got, c.want)
		if !refused && got != c.want {
			t.Errorf("%s\n got %s (%v)\nwant %s", c.query, got, err, c.want)
		}
	}
}
