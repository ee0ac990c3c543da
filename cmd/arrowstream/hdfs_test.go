//go:build interop && unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/objstore/servertest"
)

func TestOnHDFS(t *testing.T) {
	cluster := servertest.HDFS(t)
	cluster.Setenv(t)
	t.Run("resume", func(t *testing.T) { resumeFrom(t, cluster.Server) })
	t.Run("kills", func(t *testing.T) { killEachPipeline(t, cluster.Address+"/kills") })
	t.Run("failover and fencing", func(t *testing.T) { failOverAndFence(t, cluster) })
}

// failOverAndFence appends to a Delta table while the NameNodes change roles, and then lets a paused run wake up after its successor.
func failOverAndFence(t *testing.T, cluster servertest.Cluster) {
	p := newProject(t, `CREATE TABLE numbers (n INT) USING csv OPTIONS (path 'in', maxFilesPerTrigger 1);
		CREATE TABLE result USING delta OPTIONS (path '${out}');
		INSERT INTO result SELECT n FROM STREAM(numbers)`)
	p.home = cluster.Address + "/fencing"
	deliver := func() { p.deliver(fmt.Sprintln(p.files + 1)) }

	var stderr bytes.Buffer
	stale := p.command("--progress=progress")
	stale.Stderr = &stderr
	check(t, stale.Start())
	ended := make(chan error, 1)
	go func() { ended <- stale.Wait() }()
	awaitBatch := func() {
		t.Helper()
		for ; len(ended) == 0; time.Sleep(20 * time.Millisecond) {
			reports, _ := os.ReadFile(p.path("progress")) // absent at first
			if bytes.Contains(reports, fmt.Appendf(nil, `"batchId":%d,`, p.files-1)) {
				return
			}
		}
		t.Fatalf("the run ended: %v\n%s", <-ended, &stderr)
	}
	for range 3 {
		deliver()
		cluster.FailOver(t)
		awaitBatch()
	}

	check(t, stale.Process.Signal(syscall.SIGSTOP))
	deliver()
	p.finish()
	deliver()
	check(t, stale.Process.Signal(syscall.SIGCONT))
	if err := <-ended; err == nil || !strings.Contains(stderr.String(), "CONCURRENT") {
		t.Errorf("the stale run ended with %v\n%s", err, &stderr)
	}
	p.finish()
	out, err := runOnNewMachine(t, "SELECT array_sort(collect_list(n)) AS seen FROM delta.`"+p.home+"/out`")
	if err != nil || !strings.Contains(out, "[1, 2, 3, 4, 5]") {
		t.Errorf("%v\n%s", err, out)
	}
}
