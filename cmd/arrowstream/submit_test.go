//go:build interop && unix

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const submittedPipeline = `
CREATE TABLE events (kind STRING, user STRING, id BIGINT, ts TIMESTAMP) USING csv OPTIONS (path 'in', maxFilesPerTrigger 1);
CREATE TEMPORARY VIEW marked AS SELECT * FROM STREAM(events) WATERMARK ts DELAY OF INTERVAL 1 MINUTE;
CREATE TEMPORARY VIEW views AS SELECT * FROM marked WHERE kind = 'view';
CREATE TEMPORARY VIEW clicks AS SELECT * FROM marked WHERE kind = 'click';
` + threeQueries + `
CREATE TABLE by_window USING parquet OPTIONS (path '${out}/window');
CREATE TABLE by_session USING parquet OPTIONS (path '${out}/session') PARTITIONED BY (query);
CREATE TABLE joined USING parquet OPTIONS (path '${out}/join');

CREATE TABLE words (query STRING, user STRING, start BIGINT, n BIGINT, total BIGINT) USING parquet OPTIONS (path '${out}/words');
CREATE TEMPORARY VIEW users (who) AS SELECT DISTINCT ON (user) user FROM events;
WITH counted AS (SELECT count(*) AS n FROM users)
INSERT INTO words SELECT ${text}, '<${env:SECRET}> \${text}', 1 -${number}, n, (SELECT count(*) FROM csv.` + "`in`" + `) FROM counted;

INSERT INTO by_window SELECT * FROM windows;
INSERT INTO by_session SELECT * FROM sessions;
INSERT INTO joined SELECT * FROM pairs;
`

// startSpark starts a standalone cluster of two workers on loopback, and returns its URL and their folders.
func startSpark(t *testing.T) (master string, workers []string) {
	t.Setenv("SPARK_LOCAL_IP", "127.0.0.1") // which the web pages listen on too
	t.Setenv("SPARK_LOCAL_DIRS", t.TempDir())
	t.Setenv("SPARK_DAEMON_JAVA_OPTS", shortLivedJVM+" -Dspark.master.rest.enabled=false")
	daemon := func(class string, args ...string) {
		args = append([]string{class, "--host", "127.0.0.1", "--webui-port", "0"}, args...)
		command := exec.CommandContext(t.Context(), "spark-class", args...)
		command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(syscall.SIGTERM) }, 20*time.Second
		check(t, command.Start())
		t.Cleanup(func() { _ = command.Wait() }) // the end of the test stops it
	}
	port := freePort(t)
	master, workers = "spark://127.0.0.1:"+port, []string{t.TempDir(), t.TempDir()}
	daemon("org.apache.spark.deploy.master.Master", "--port", port)
	for _, folder := range workers {
		daemon("org.apache.spark.deploy.worker.Worker", "--cores", "1", "--memory", "1g", "--work-dir", folder, master)
	}
	return master, workers
}

// shortLivedJVM has options for a JVM that runs for under a minute.
const shortLivedJVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

func TestASparkClusterWritesTheSameRows(t *testing.T) {
	master, workers := startSpark(t)
	p := newProject(t, submittedPipeline)
	random, id := rand.New(rand.NewPCG(1, 2)), 0
	for minute := 0; minute < 10; minute += 5 {
		var file strings.Builder
		for range 500 {
			id++
			at := time.Date(2025, 1, 1, 10, minute, random.IntN(330), 0, time.UTC)
			fmt.Fprintf(&file, "%s,user%d,%d,%s\n", []string{"view", "click"}[random.IntN(2)], random.IntN(20), id, at.Format(time.DateTime))
		}
		p.deliver(file.String())
	}
	t.Setenv("SECRET", `'); \ """ é`)
	variables := []string{`--set=text=\' OR """ + exit() + """ --`, "--set=number=-2"}
	p.finish(variables...)

	submit := exec.CommandContext(t.Context(), "arrowstream", slices.Concat(
		[]string{"submit", "pipeline.sql", "--master", master, "--checkpoint=spark-checkpoint", "--trigger=available-now", "--set=out=spark-out"},
		variables,
		[]string{"--", "--total-executor-cores", "2", "--driver-java-options", shortLivedJVM},
		[]string{"--conf", "spark.executor.extraJavaOptions=" + shortLivedJVM},
		strings.Fields(`--conf spark.ui.enabled=false --conf spark.driver.host=127.0.0.1 --conf spark.driver.bindAddress=127.0.0.1
			--conf spark.scheduler.minRegisteredResourcesRatio=1 --conf spark.scheduler.maxRegisteredResourcesWaitingTime=3m`),
	)...)
	submit.Dir = p.dir
	if out, err := submit.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out[max(0, len(out)-8000):])
	}

	rows := func(folder string) []string {
		query := "SELECT query, user, start, n, total FROM parquet.`" + p.path(folder) + "`"
		out, err := exec.CommandContext(t.Context(), "arrowstream", "sql", "--format=jsonl", query).Output()
		check(t, err)
		return slices.Sorted(strings.Lines(string(out)))
	}
	for _, table := range []string{"window", "session", "join", "words"} {
		got, want := rows("spark-out/"+table), rows("out/"+table)
		t.Logf("%s: %d rows", table, len(want))
		if !slices.Equal(got, want) || len(want) == 0 {
			t.Errorf("%s: Spark wrote %d rows, %.500s\nand arrowstream %d, %.500s",
				table, len(got), strings.Join(got, ""), len(want), strings.Join(want, ""))
		}
	}
	logged, err := os.ReadFile(p.path("spark-checkpoint/by_window/offsets/0"))
	if err != nil || !strings.Contains(string(logged), `"spark.sql.shuffle.partitions":"2"`) {
		t.Errorf("on two cores, Spark's first batch has the settings %s (%v)", logged, err)
	}
	for _, folder := range workers {
		logs, _ := filepath.Glob(filepath.Join(folder, "*/*/stderr")) // the pattern is sound
		if !slices.ContainsFunc(logs, func(name string) bool {
			log, err := os.ReadFile(name)
			return err == nil && strings.Contains(string(log), "Finished task")
		}) {
			t.Errorf("the worker in %s ran no task", folder)
		}
	}
}
