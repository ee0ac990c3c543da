package socket

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sources"
)

var (
	childCheckpoint = flag.String("child-checkpoint", "", "set by the kill test, for the process that it kills")
	childPort       = flag.Int("child-port", 0, "likewise")
)

// Each run is killed in the batch of its last line, when that is stored and not committed.
func TestStoredLinesOutlastKills(t *testing.T) {
	if *childCheckpoint != "" {
		last := flag.Arg(0)
		query, err := start(t, &net.TCPAddr{Port: *childPort}, *childCheckpoint,
			foreach.Rows[line](func(ctx context.Context, batch int64, lines []line) error {
				for _, l := range lines {
					if _, err := fmt.Println(batch, l.Value); err != nil || l.Value == last {
						<-ctx.Done()
					}
				}
				return nil
			}))
		check.OK(t, err)
		t.Fatal(query.Await(t.Context()))
	}
	server, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check.OK(t, err)
	t.Cleanup(func() { _ = server.Close() })
	checkpoint := t.TempDir()
	for _, run := range []struct {
		says  string
		wants []string
	}{{"a", []string{"0 a"}}, {"b", []string{"0 a", "1 b"}}, {"c", []string{"1 b", "2 c"}}} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$",
			"-child-checkpoint="+checkpoint, fmt.Sprint("-child-port=", server.Addr().(*net.TCPAddr).Port), run.says)
		child.Stderr = t.Output()
		printed, err := child.StdoutPipe()
		check.OK(t, err)
		check.OK(t, child.Start())
		conn, err := server.Accept()
		check.OK(t, err)
		_, err = io.WriteString(conn, run.says+"\n")
		check.OK(t, err)
		got := bufio.NewScanner(printed)
		for _, want := range run.wants {
			if !got.Scan() || got.Text() != want {
				t.Fatalf("the run that was sent %s gave %q, want %q", run.says, got.Text(), want)
			}
		}
		check.OK(t, child.Process.Kill())
		_ = child.Wait() // it was killed
		check.OK(t, conn.Close())
	}
}

func TestAServerThatIsDownMayComeBack(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	check.OK(t, server.Close())
	_, err = feed{Host: "127.0.0.1", Port: server.Addr().(*net.TCPAddr).Port}.Start(t.Context(), nil, sources.Request{})
	if !objstore.IsTransient(err) {
		t.Errorf("%v would end a query that is restarting", err)
	}
}
