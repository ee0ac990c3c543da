package kafka_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/progress"
)

func TestTheContinuousTriggerWritesAtLeastOnce(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	in, out, checkpoint := c.Topic(1), c.Topic(1), t.TempDir()
	commits := make(chan progress.Report, 10)
	start := func(options string) (*arrowstream.Query, error) {
		writers, err := newSession(nil).Script("", fmt.Sprintf(`SET arrowstream.trigger = 'continuous=1h';
			CREATE TABLE input USING kafka OPTIONS (kafka.bootstrap.servers '%s', subscribe '%s', startingOffsets 'earliest');
			CREATE TABLE output USING kafka OPTIONS (kafka.bootstrap.servers '%[1]s', topic '%[3]s' %s);
			INSERT INTO output SELECT value FROM STREAM(input)`, c.Brokers[0], in, out, options), nil)
		check.OK(t, err)
		return writers[0].Checkpoint(checkpoint).OnProgress(func(report progress.Report) { commits <- report }).Start(t.Context())
	}
	_, err := start(", atLeastOnce false")
	check.Error(t, err, "takes each row exactly once")

	c.Produce(kafkatest.Records(in, 0, "1"))
	query, err := start("")
	check.OK(t, err)
	<-commits
	c.Produce(kafkatest.Records(in, 0, "2", "3"))
	check.OK(t, query.ProcessAllAvailable(t.Context()))
	asAfterAKill := t.TempDir()
	check.OK(t, os.CopyFS(asAfterAKill, os.DirFS(checkpoint)))
	check.OK(t, query.Stop(t.Context()))
	checkpoint = asAfterAKill

	for range 2 { // after the kill, and after a stop
		query, err = start("")
		check.OK(t, err)
		check.OK(t, query.ProcessAllAvailable(t.Context()))
		check.OK(t, query.Stop(t.Context()))
	}
	if got := ids(t, c, out); !slices.Equal(got, []int64{1, 2, 3, 2, 3}) {
		t.Errorf("the topic has %v", got)
	}
}
