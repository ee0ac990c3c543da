//go:build interop

package kafka_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// peer runs testdata/peer.py, which needs confluent-kafka.
func peer(t *testing.T, args ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), "python3", append([]string{"testdata/peer.py"}, args...)...)
	command.Stderr = os.Stderr
	out, err := command.Output()
	check.OK(t, err)
	return out
}

func TestLibrdkafkaProducesAndConsumes(t *testing.T) {
	c := kafkatest.Start(t)
	brokers, in, sink := strings.Join(c.Brokers, ","), c.Topic(7), newSink(c, 7)
	peer(t, "produce", brokers, in)
	c.Settle()
	if c.Fake != nil { // the consumer then has an aborted copy of a batch to leave out
		commits := 0
		c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.InvalidTxnState, When: func(kmsg.Request) bool {
			commits++
			return commits == 3
		}})
	}
	check.OK(t, drain(t.Context(), newSession(nil), fmt.Sprintf(`
		CREATE TABLE theirs USING kafka OPTIONS (kafka.bootstrap.servers '%[1]s', subscribe '%[2]s', startingOffsets 'earliest',
			kafka.isolation.level 'read_committed', includeHeaders true, maxOffsetsPerTrigger 300);
		CREATE TABLE ours USING kafka OPTIONS (kafka.bootstrap.servers '%[1]s', topic '%[3]s', markTopic '%[4]s',
		kafka.compression.type 'snappy');
		INSERT INTO ours SELECT key, concat_ws(' ', string(value), partition) AS value, headers FROM STREAM(theirs)`,
		brokers, in, sink.Topic, sink.MarkTopic), t.TempDir()))
	c.Settle()

	var all []int64
	for line := range bytes.Lines(peer(t, "consume", brokers, sink.Topic)) {
		var got struct {
			Partition      int64
			Value, Headers string
		}
		var id, theirs int64
		check.OK(t, json.Unmarshal(line, &got))
		_, err := fmt.Sscan(got.Value, &id, &theirs)
		check.OK(t, err)
		codec := []string{"none", "gzip", "snappy", "lz4", "zstd"}[id/100]
		if got.Partition != theirs || got.Headers != "[('codec', b'"+codec+"')]" {
			t.Errorf("librdkafka put %d in partition %d, and got back %s", id, theirs, line)
		}
		all = append(all, id)
	}
	wantEachOnce(t, all, 500)
}
