package socket

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources"
)

func TestLinesEndAsInJavaWhereverTheTextIsCut(t *testing.T) {
	description, err := Source{Host: "127.0.0.1", Port: 1}.Describe(t.Context())
	check.OK(t, err)
	read := func(orderly bool, parts ...string) (got []string) {
		l := newLines(sources.Request{Schema: description.Schema, Malformed: func(error) { got = append(got, "dropped") }})
		for _, part := range parts {
			l.write([]byte(part))
		}
		l.end(orderly)
		batch, _ := l.take(time.Now())
		for row := range int(batch.Rows.NumRows()) {
			got = append(got, column.StringAt(batch.Rows.Column(0), row))
		}
		return got
	}
	const text = "a\r\n\né\rb\xffc\r\r\nlast"
	for cut := range len(text) {
		if got := read(true, text[:cut], text[cut:]); !slices.Equal(got, []string{"a", "", "é", "b\uFFFDc", "", "last"}) {
			t.Errorf("cut at %d, the lines are %q", cut, got)
		}
	}
	if got := read(false, "whole\nbroken"); !slices.Equal(got, []string{"dropped", "whole"}) {
		t.Errorf("the lines are %q", got)
	}
}

func TestALineThatIsTooLongStopsTheQuery(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, server.Close()) })
	query, err := start(t, server.Addr(), t.TempDir(), noop.Sink{})
	check.OK(t, err)
	conn, err := server.Accept()
	check.OK(t, err)
	_, _ = conn.Write([]byte(strings.Repeat("x", maxLineBytes+1))) // the reader may hang up first
	check.Error(t, query.Await(t.Context()), "has more than 16 MiB")
	check.OK(t, conn.Close())
}

type line struct {
	Value     string
	Timestamp time.Time
}

func start(t *testing.T, server net.Addr, checkpoint string, sink sinks.Sink) (*arrowstream.Query, error) {
	session := arrowstream.NewSession(arrowstream.Options{Sources: []sources.Connector{Connector()}})
	return session.SQL(fmt.Sprintf(`CREATE TABLE lines USING socket OPTIONS (host '127.0.0.1', port %d, includeTimestamp true);
		SELECT * FROM STREAM(lines)`, server.(*net.TCPAddr).Port)).WriteStream(sink).Checkpoint(checkpoint).Start(t.Context())
}

func TestLinesOutlastAFailedQueryAndAnOutageOfTheServer(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	sayAndGo := func(text string) {
		conn, err := server.Accept()
		check.OK(t, err)
		check.OK(t, server.Close())
		_, err = io.WriteString(conn, text)
		check.OK(t, err)
		check.OK(t, conn.Close())
	}
	comeBack := func() {
		server, err = net.Listen("tcp", server.Addr().String())
		check.OK(t, err)
	}
	checkpoint := t.TempDir()
	failing := foreach.Rows[line](func(context.Context, int64, []line) error { return io.ErrShortWrite })
	query, err := start(t, server.Addr(), checkpoint, failing)
	check.OK(t, err)
	sayAndGo("one\n")
	if query.Await(t.Context()) == nil {
		t.Fatal("the query did not fail")
	}
	if _, err := start(t, server.Addr(), checkpoint, failing); err == nil || !strings.Contains(err.Error(), "start the server first") {
		t.Errorf("without a server, starting gave %v", err)
	}

	comeBack()
	lines := make(chan line, 10)
	query, err = start(t, server.Addr(), checkpoint, foreach.Row[line](func(_ context.Context, l line) error {
		lines <- l
		return nil
	}))
	check.OK(t, err)
	sayAndGo("two\nthree")
	time.Sleep(2 * firstPause)
	comeBack()
	sayAndGo("four\n")
	for _, want := range []string{"one", "two", "three", "four"} {
		if got := <-lines; got.Value != want || got.Timestamp.Year() < 2020 {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	check.OK(t, query.Stop(t.Context()))
	if len(lines) > 0 {
		t.Errorf("%v came too", <-lines)
	}
}
