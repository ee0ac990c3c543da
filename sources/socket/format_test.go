package socket

import (
	"context"
	"io"
	"net"
	"os"
	"strconv"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/internal/testing/fixture"
	"github.com/arrowstream/arrowstream/sinks/foreach"
)

// The journal has a line that is not committed. The source is known by its port, which may be
// anybody's by now, so it resumes with a trigger that reads what is stored and does not connect.
func TestFormat(t *testing.T) {
	fixture.Check(t, "socket", func(t *testing.T) {
		server, err := net.Listen("tcp", "127.0.0.1:0")
		check.OK(t, err)
		query, err := start(t, server.Addr(), "checkpoint", foreach.Row[line](func(context.Context, line) error { return fixture.ErrCrash }))
		check.OK(t, err)
		conn, err := server.Accept()
		check.OK(t, err)
		_, err = io.WriteString(conn, "stored\n")
		check.OK(t, err)
		fixture.WantCrash(t, query.Await(t.Context()))
		check.OK(t, conn.Close())
		check.OK(t, server.Close())
		check.OK(t, os.WriteFile("port", []byte(strconv.Itoa(server.Addr().(*net.TCPAddr).Port)), 0o666))
	}, func(t *testing.T) {
		text, err := os.ReadFile("port")
		check.OK(t, err)
		port, err := strconv.Atoi(string(text))
		check.OK(t, err)
		var got []line
		query, err := arrowstream.NewSession(arrowstream.Options{}).ReadStream(Source{Host: "127.0.0.1", Port: port, IncludeTimestamp: true}).
			WriteStream(foreach.Row[line](func(_ context.Context, l line) error {
				got = append(got, l)
				return nil
			})).Checkpoint("checkpoint").Trigger(arrowstream.AvailableNow()).Start(t.Context())
		check.OK(t, err)
		check.OK(t, query.Await(t.Context()))
		if len(got) != 1 || got[0].Value != "stored" || got[0].Timestamp.Year() < 2020 {
			t.Errorf("got %v", got)
		}
	})
}
