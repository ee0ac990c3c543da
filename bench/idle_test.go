//go:build unix

package main

import (
	"syscall"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/sources/kafka"
)

// Each iteration is five seconds of a query with an empty source, on the default trigger. With kfake, the brokers' CPU time
// counts too.
func BenchmarkIdle(b *testing.B) {
	b.Run("folder", func(b *testing.B) { measureIdle(b, files.Source{Format: files.Text, Path: b.TempDir()}) })
	b.Run("kafka", func(b *testing.B) {
		cluster := kafkatest.Start(b)
		measureIdle(b, kafka.Source{Brokers: cluster.Brokers, Topics: []string{cluster.Topic(8)}})
	})
}

func measureIdle(b *testing.B, source sources.Source) {
	session := arrowstream.NewSession(arrowstream.Options{})
	query, err := session.ReadStream(source).WriteStream(noop.Sink{}).Checkpoint(b.TempDir()).Start(b.Context())
	check(b, err)
	check(b, query.ProcessAllAvailable(b.Context()))
	before := processTime(b)
	for b.Loop() {
		time.Sleep(5 * time.Second)
	}
	b.ReportMetric(100*(processTime(b)-before).Seconds()/b.Elapsed().Seconds(), "%-of-a-core")
	check(b, query.Stop(b.Context()))
}

func processTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
