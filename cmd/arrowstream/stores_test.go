//go:build interop && unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/servertest"
)

// runOnNewMachine runs a script in an empty folder, and returns all that it printed.
func runOnNewMachine(t *testing.T, script string, flags ...string) (string, error) {
	command := exec.CommandContext(t.Context(), "arrowstream", append([]string{"run", "pipeline.sql"}, flags...)...)
	command.Dir = t.TempDir()
	check(t, os.WriteFile(filepath.Join(command.Dir, "pipeline.sql"), []byte(script), 0o666))
	out, err := command.CombinedOutput()
	if left, _ := os.ReadDir(command.Dir); len(left) != 1 {
		t.Errorf("the run left %v on its machine", left)
	}
	return string(out), err
}

func TestPipelineResumesFromAStoreAlone(t *testing.T) {
	for name, start := range map[string]func(testing.TB) servertest.Server{
		"minio":   servertest.MinIO,
		"azurite": servertest.Azurite,
		"gcs":     servertest.FakeGCS,
	} {
		t.Run(name, func(t *testing.T) { resumeFrom(t, start(t)) })
	}
}

func TestKillsOnMinIOLoseAndRepeatNothing(t *testing.T) {
	server := servertest.MinIO(t)
	server.Setenv(t)
	killEachPipeline(t, server.Address)
}

func resumeFrom(t *testing.T, server servertest.Server) {
	const keys = 50_000
	server.Setenv(t)
	store, err := objstore.At(objstore.WithDrivers(t.Context(), allStores()...), server.Address)
	check(t, err)
	deliver := func(name string, second, keys int) {
		var rows bytes.Buffer
		for key := range keys {
			fmt.Fprintf(&rows, "2026-01-01 00:%02d:%02d,%d\n", second/60, second%60, key)
		}
		check(t, objstore.Put(t.Context(), store, "in/"+name, rows.Bytes()))
	}
	run := func(script, want string, flags ...string) {
		t.Helper()
		out, err := runOnNewMachine(t, strings.ReplaceAll(script, "BUCKET", server.Address), flags...)
		if !strings.Contains(out, want) || (err != nil) != strings.HasPrefix(want, "hint:") {
			t.Fatalf("%v\n%s\nwant %s", err, out, want)
		}
	}
	stream := func(workers string) {
		t.Helper()
		run(`CREATE TABLE events (ts TIMESTAMP, key INT) USING csv OPTIONS (path 'BUCKET/in', maxFilesPerTrigger 1);
			CREATE TABLE result USING parquet OPTIONS (path 'BUCKET/out');
			INSERT INTO result SELECT key, count(*) AS n FROM STREAM(events) WATERMARK ts DELAY OF INTERVAL 1 SECOND
			GROUP BY window(ts, '1 minute'), key`,
			"", "--checkpoint="+server.Address+"/checkpoint", "--trigger=available-now", "--workers="+workers)
	}
	deliver("1.csv", 1, keys)
	deliver("2.csv", 2, keys)
	stream("2")
	deliver("3.csv", 3, 7)
	deliver("4.csv", 600, 1)
	stream("1")
	stream("2")

	count := func(format, path string) string {
		return fmt.Sprintf("SELECT concat('rows=', count(*), '.') AS seen FROM %s.`BUCKET/%s`", format, path)
	}
	run("SELECT concat_ws('/', count(*), count(DISTINCT key), sum(n)) AS seen FROM parquet.`BUCKET/out`",
		fmt.Sprintf("%d/%[1]d/%d", keys, 2*keys+7))
	run(count("text", "in/3.csv"), "rows=7.")
	run(count("text", "i?/[34].*"), "rows=8.")
	run(count("text", "inn"), fmt.Sprintf("hint: did you mean %q?", server.Address+"/in"))
	if !strings.HasPrefix(server.Address, "hdfs:") { // there the name would be a host's
		missing := strings.Replace(server.Address, "bucket", "missing", 1)
		run(strings.ReplaceAll(count("text", "in"), "BUCKET", missing), "hint: check the bucket's")
	}

	machine := t.TempDir()
	for _, args := range []string{
		"backup BUCKET/checkpoint here",
		"restore here BUCKET/checkpoint",
		"rollback BUCKET/checkpoint --to -1",
		"restore here BUCKET/checkpoint",
		"verify BUCKET/checkpoint",
	} {
		line := "checkpoint " + strings.ReplaceAll(args, "BUCKET", server.Address)
		command := exec.CommandContext(t.Context(), "arrowstream", strings.Fields(line)...)
		command.Dir = machine
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", args, err, out)
		}
	}
	stream("2")
	run("SELECT concat('rows=', count(*), '.') AS seen FROM parquet.`BUCKET/out`", fmt.Sprintf("rows=%d.", keys))

	out, err := store.List(t.Context(), "out")
	check(t, err)
	for _, entry := range out {
		if !strings.HasSuffix(entry.Name, ".parquet") && !strings.HasPrefix(entry.Name, ".arrowstream-") {
			t.Errorf("%s was left in the output", entry.Name)
		}
	}
}
