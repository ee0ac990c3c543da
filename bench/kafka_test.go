//go:build interop && linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/sources/kafka"
)

const kafkaRows, kafkaPartitions = 2_000_000, 8

// kafkaEvents replaces the first statement of yahoo-json, and has the same number of rows per micro-batch.
const kafkaEvents = `
CREATE TABLE topic USING kafka OPTIONS (kafka.bootstrap.servers '%s', subscribe '%s', startingOffsets 'earliest',
  maxOffsetsPerTrigger '%d');
CREATE TEMPORARY VIEW ad_events AS SELECT e.* FROM (
  SELECT from_json(CAST(value AS STRING), 'user_id BIGINT, page_id BIGINT, ad_id STRING, ad_type STRING, event_type STRING,
                                           event_time TIMESTAMP, ip_address STRING') AS e
  FROM STREAM(topic));`

// Each iteration reads the same events three times: with the yahoo-json workload from files, with that workload from a
// topic, and with a plain franz-go consumer that only counts the records. Spark then runs the same pipeline from the topic,
// after a warm-up. The broker is Apache Kafka, on the same cores. .ci/run kafka_benchmark installs what this needs, and runs
// it.
func BenchmarkKafkaJSON(b *testing.B) {
	data, d := b.TempDir(), dataset{seed: 1}
	check(b, generate(b.Context(), data, []table{
		{"ad_events_json", "json", kafkaRows, streamFiles, d.adEvents()}, {"campaigns", "json", adCount, 1, campaigns()},
	}))
	broker := startBroker(b)
	spark := startSparkWithKafka(b)
	for _, compression := range []struct {
		name  string
		codec kgo.CompressionCodec
	}{{"uncompressed", kgo.NoCompression()}, {"snappy", kgo.SnappyCompression()}} {
		b.Run(compression.name, func(b *testing.B) {
			cluster := kafkatest.Join(b, broker.Brokers)
			topic := cluster.Topic(kafkaPartitions)
			produceLines(b, cluster, topic, filepath.Join(data, "ad_events_json"), compression.codec)
			compareWithKafka(b, data, cluster, topic, spark)
		})
	}
}

// BenchmarkApacheKafka runs the other Kafka benchmarks against Apache Kafka. On their own, they use kfake.
func BenchmarkApacheKafka(b *testing.B) {
	b.Setenv("KAFKA_BROKERS", strings.Join(startBroker(b).Brokers, ","))
	b.Run("Latency", BenchmarkLatency) // first, since the others leave the disk busy
	b.Run("GroupCost", BenchmarkGroupCost)
	b.Run("HandOver", BenchmarkHandOver)
	b.Run("Idle", BenchmarkIdle)
}

func startBroker(b *testing.B) *kafkatest.Apache {
	// By default, transactions and groups need three brokers.
	alone := map[string]string{
		"offsets.topic.replication.factor": "1", "transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1",
	}
	return kafkatest.StartApache(b, kafkatest.ApacheOptions{Brokers: 1, Settings: alone, Java: "-XX:+UseParallelGC -Xms1g -Xmx1g"})
}

func startSparkWithKafka(b *testing.B) *driver {
	var jars []string
	for _, name := range []string{"spark-sql-kafka", "spark-token-provider-kafka", "kafka-clients", "commons-pool2"} {
		jars = append(jars, kafkatest.SparkJar(b, name))
	}
	b.Setenv("PYSPARK_SUBMIT_ARGS", "--jars "+strings.Join(jars, ",")+" pyspark-shell")
	folder := b.TempDir()
	check(b, os.CopyFS(folder, peerPrograms))
	spark, err := startDriver(context.WithoutCancel(b.Context()), "python3", "spark", folder)
	check(b, err)
	b.Cleanup(spark.stop)
	return spark
}

func compareWithKafka(b *testing.B, data string, cluster *kafkatest.Cluster, topic string, spark *driver) {
	workloads, err := findWorkloads([]string{"yahoo-json"})
	check(b, err)
	fromFiles := workloads[0].script
	_, rest, _ := strings.Cut(fromFiles, ";")
	fromKafka := fmt.Sprintf(kafkaEvents, strings.Join(cluster.Brokers, ","), topic, 2*kafkaRows/streamFiles) +
		strings.Replace(rest, "STREAM(ad_events)", "ad_events", 1)

	timeViews(b, data, fromKafka) // to warm the broker up
	var filesTook, kafkaTook, bareTook time.Duration
	var views int64
	for b.Loop() {
		took, want := timeViews(b, data, fromFiles)
		filesTook += took
		took, views = timeViews(b, data, fromKafka)
		kafkaTook += took
		if views != want || views == 0 {
			b.Fatalf("%d views were counted from Kafka, and %d from files", views, want)
		}
		bareTook += timeBareConsumer(b, cluster, topic)
	}
	rows := float64(b.N) * kafkaRows
	b.ReportMetric(rows/kafkaTook.Seconds(), "kafka-rows/s")
	b.ReportMetric(rows/filesTook.Seconds(), "files-rows/s")
	b.ReportMetric(rows/bareTook.Seconds(), "bare-rows/s")

	answer, err := spark.ask(job{Folder: data, Script: fromKafka, Runs: 1, Cores: runtime.NumCPU(), Store: "heap"})
	check(b, err)
	if answer.Refused != "" {
		b.Fatal(answer.Refused)
	}
	if sparks := countViews(b, data); sparks != views {
		b.Fatalf("Spark counted %d views, and arrowstream %d", sparks, views)
	}
	b.ReportMetric(kafkaRows/answer.Seconds[0], "spark-rows/s")
}

// produceLines sends the lines of a folder's files to the partitions round-robin, in franz-go's batches of up to 1 MB.
func produceLines(b *testing.B, cluster *kafkatest.Cluster, topic, folder string, codec kgo.CompressionCodec) {
	entries, err := os.ReadDir(folder)
	check(b, err)
	for _, entry := range entries {
		lines, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		check(b, err)
		var records []*kgo.Record
		for line := range bytes.Lines(lines) {
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(len(records) % kafkaPartitions), Value: bytes.TrimSpace(line)})
		}
		cluster.Produce(records, kgo.ProducerBatchCompression(codec), kgo.MaxBufferedRecords(len(records)))
	}
}

// timeViews runs a variant of the Yahoo query from an empty checkpoint, and adds up the views in its result.
func timeViews(b *testing.B, data, script string) (took time.Duration, views int64) {
	check(b, os.RemoveAll(filepath.Join(data, "result")))
	session := arrowstream.NewSession(arrowstream.Options{
		Sources: append(files.Connectors(), kafka.Connector()), Sinks: []sinks.Connector{parquet.Connector()},
	})
	check(b, session.Set("data", data))
	began, rows := time.Now(), int64(0)
	writers, err := session.Script("", strings.ReplaceAll(script, "path '", "path '${data}/"), nil)
	check(b, err)
	query, err := writers[0].Checkpoint(b.TempDir()).Trigger(arrowstream.AvailableNow()).
		OnProgress(func(report progress.Report) { rows += report.NumInputRows }).Start(b.Context())
	check(b, err)
	check(b, query.Await(b.Context()))
	took = time.Since(began)
	if rows != kafkaRows {
		b.Fatalf("the query read %d rows", rows)
	}
	return took, countViews(b, data)
}

func countViews(b *testing.B, data string) int64 {
	session := arrowstream.NewSession(arrowstream.Options{Sources: files.Connectors()})
	query := session.SQL("SELECT sum(views) AS views FROM parquet.`" + filepath.Join(data, "result") + "`")
	sums, err := arrowstream.Collect[struct{ Views int64 }](b.Context(), query)
	check(b, err)
	return sums[0].Views
}

func timeBareConsumer(b *testing.B, cluster *kafkatest.Cluster, topic string) time.Duration {
	began := time.Now()
	client := cluster.Client(kgo.ConsumeTopics(topic))
	defer client.Close()
	for rows := 0; rows < kafkaRows; {
		fetches := client.PollFetches(b.Context())
		check(b, fetches.Err())
		rows += fetches.NumRecords()
	}
	return time.Since(began)
}
