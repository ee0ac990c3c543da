//go:build interop

package kinesis_test

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// startMoto returns the address of a server that has an empty stream, and a client of it.
func startMoto(t *testing.T) (string, *kinesis.Client) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	check.OK(t, listener.Close())
	ip, port, _ := strings.Cut(listener.Addr().String(), ":")
	server := exec.Command("moto_server", "-H", ip, "-p", port)
	var output strings.Builder
	server.Stderr = &output
	if err = server.Start(); errors.Is(err, exec.ErrNotFound) {
		t.Skip("install moto, flask and flask-cors to run this test")
	}
	check.OK(t, err)
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
		if t.Failed() {
			t.Log(output.String())
		}
	})
	endpoint := "http://" + listener.Addr().String()
	client := kinesis.New(kinesis.Options{
		BaseEndpoint: &endpoint,
		Region:       "us-east-1",
		Credentials:  credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
		Retryer:      aws.NopRetryer{},
	})
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		_, err := client.CreateStream(t.Context(), &kinesis.CreateStreamInput{StreamName: aws.String("events"), ShardCount: aws.Int32(3)})
		if _, unreached := errors.AsType[*net.OpError](err); !unreached || time.Now().After(deadline) {
			check.OK(t, err)
			return endpoint, client
		}
	}
}

func TestMoto(t *testing.T) {
	endpoint, client := startMoto(t)
	c := newConsumer(t, endpoint)
	var sent []string
	put := func() {
		var entries []types.PutRecordsRequestEntry
		for range 100 {
			data := fmt.Sprintf("%04d", len(sent))
			sent, entries = append(sent, data), append(entries, types.PutRecordsRequestEntry{PartitionKey: &data, Data: []byte(data)})
		}
		_, err := client.PutRecords(t.Context(), &kinesis.PutRecordsInput{StreamName: aws.String("events"), Records: entries})
		check.OK(t, err)
	}
	const options = oldest + ", maxRecordsPerShard 20"
	put()
	check.OK(t, c.run(options))
	got := slices.Concat(c.batches...)

	put()
	c.refusal = errors.New("refused")
	check.Error(t, c.run(options), "refused")
	refused := c.batches[0]
	c.refusal = nil
	check.OK(t, c.run(options))
	got = append(got, slices.Concat(c.batches...)...)
	if !slices.Equal(slices.Sorted(slices.Values(got)), sent) || !slices.Equal(c.batches[0], refused) {
		t.Errorf("got %v, and the batch %v was replayed as %v", got, refused, c.batches[0])
	}
}
