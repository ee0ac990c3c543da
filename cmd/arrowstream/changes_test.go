//go:build interop && linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// TestChangesWithKillsEqualDuckDB has one process run random statements on a table while another upserts a stream into it, and kills
// both again and again. DuckDB then repeats what the log says was committed, in that order. Its result must be what delta-rs
// and Delta Lake on Spark find in the table and in its change feed. It needs python3 with those, and ARROWSTREAM_DELTA_JARS.
func TestChangesWithKillsEqualDuckDB(t *testing.T) {
	var homes []string
	for i, definition := range []string{") PARTITIONED BY (p)", ", 'delta.enableDeletionVectors' 'true')"} {
		r := &changeRace{T: t, home: t.TempDir()}
		r.run(definition, uint64(i))
		homes = append(homes, r.home)
	}
	output, err := exec.CommandContext(t.Context(), "python3", append([]string{"testdata/peers/changes.py", "check"}, homes...)...).
		CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

// A changeRace is a folder with the table t, the stream's input, and the statements that were started.
type changeRace struct {
	*testing.T
	home             string
	kills, conflicts atomic.Int64
}

func (r *changeRace) declare(options string) string {
	return fmt.Sprintf("CREATE TABLE t USING delta OPTIONS (path '%s/t'%s; ", r.home, options)
}

func (r *changeRace) run(definition string, seed uint64) {
	const successes = 15
	create := r.declare(", 'delta.enableChangeDataFeed' 'true'"+definition) + "INSERT INTO t SELECT 0 AS id, 0 AS n, 0 AS p"
	if output, err := exec.CommandContext(r.Context(), "arrowstream", "sql", create).CombinedOutput(); err != nil {
		r.Fatalf("%v: %s", err, output)
	}
	var statementsEnded atomic.Bool
	var stream sync.WaitGroup
	stream.Go(func() {
		k := r.newWriter(seed, 0)
		script := r.declare(", primaryKey 'id')") + fmt.Sprintf(
			"CREATE TABLE src (id INT, n INT, p INT) USING csv OPTIONS (path '%s/in', maxFilesPerTrigger 1);", r.home,
		) + "INSERT INTO t SELECT * FROM STREAM(src)"
		for batch := 0; (batch < successes || !statementsEnded.Load()) && !r.Failed(); batch++ {
			r.write(fmt.Sprintf("in/%d.csv", batch), strings.Join(randomRows(k.random), "\n"))
			for ended := false; !ended && !r.Failed(); {
				ended = k.run("--trigger=available-now", "--checkpoint="+r.home+"/checkpoint", script)
			}
			time.Sleep(k.within) // This lets some of the statements win.
		}
	})
	k := r.newWriter(seed, 1)
	var statements []string
	var acknowledged []int
	for len(acknowledged) < successes && !r.Failed() {
		statement := randomChange(k.random)
		if k.run(r.declare(fmt.Sprintf(", userMetadata '%d')", len(statements))) + statement) {
			acknowledged = append(acknowledged, len(statements))
		}
		statements = append(statements, statement)
	}
	statementsEnded.Store(true)
	stream.Wait()
	started, err := json.Marshal(map[string]any{"statements": statements, "acknowledged": acknowledged})
	check(r.T, err)
	r.write("started.json", string(started))
	r.Logf("%d statements, %d kills, %d conflicts", len(statements), r.kills.Load(), r.conflicts.Load())
	if r.kills.Load() == 0 {
		r.Error("no process was killed")
	}
}

func (r *changeRace) write(name, content string) {
	name = filepath.Join(r.home, name)
	err := os.MkdirAll(filepath.Dir(name), 0o777)
	if err == nil {
		err = os.WriteFile(name, []byte(content), 0o666)
	}
	if err != nil {
		r.Error(err)
	}
}

// A impatientWriter kills a command at a random time up to within, which adapts so that about half of the commands are killed.
type impatientWriter struct {
	*changeRace
	random *rand.Rand
	within time.Duration
}

func (r *changeRace) newWriter(seed, writer uint64) *impatientWriter {
	return &impatientWriter{r, rand.New(rand.NewPCG(*killSeed, 2*seed+writer)), 200 * time.Millisecond}
}

// run runs arrowstream sql, and reports whether it succeeded.
func (k *impatientWriter) run(args ...string) bool {
	ctx, cancel := context.WithTimeout(k.Context(), time.Duration(k.random.Int64N(int64(k.within))))
	defer cancel()
	output, err := exec.CommandContext(ctx, "arrowstream", append([]string{"sql"}, args...)...).CombinedOutput()
	switch {
	case err == nil:
		k.within = k.within * 4 / 5
	case bytes.Contains(output, []byte("[DELTA_CONCURRENT_")):
		k.conflicts.Add(1)
	case ctx.Err() == nil || bytes.Contains(output, []byte("error")):
		k.Errorf("%v: %s", err, output)
	default:
		k.within = k.within * 5 / 4
		k.kills.Add(1)
	}
	return err == nil
}

// randomRows returns values of id, n and p, with different ids.
func randomRows(random *rand.Rand) (rows []string) {
	for _, id := range random.Perm(60)[:1+random.IntN(20)] {
		rows = append(rows, fmt.Sprintf("%d,%d,%d", id, random.IntN(100), random.IntN(3)))
	}
	return rows
}

// randomChange returns a statement that DuckDB can run too.
func randomChange(random *rand.Rand) string {
	switch k := random.IntN(60); random.IntN(4) {
	case 0:
		return fmt.Sprintf("DELETE FROM t WHERE id BETWEEN %d AND %d", k, k+8)
	case 1:
		return fmt.Sprintf("UPDATE t SET n = n + 1, p = %d WHERE id %% 4 = %d", k%3, k%4)
	}
	return "MERGE INTO t USING (SELECT * FROM (VALUES (" + strings.Join(randomRows(random), "), (") + `)) AS v(id, n, p)) AS s ON t.id = s.id
		WHEN MATCHED AND s.n < 20 THEN DELETE WHEN MATCHED THEN UPDATE SET n = t.n + s.n, p = s.p
		WHEN NOT MATCHED THEN INSERT (id, n, p) VALUES (s.id, s.n, s.p) WHEN NOT MATCHED BY SOURCE AND t.n % 7 = 0 THEN DELETE`
}

// Each iteration merges 100,000 rows into a table of 20 million, once with arrowstream and once with delta-rs, each in a process of its
// own. Nine in ten of the rows are updates, which are spread over all the table's 20 files. It needs python3 with deltalake.
func BenchmarkMergeBesideDeltaRS(b *testing.B) {
	const values = "id, id %% 1000 AS shop, xxhash64(id, %[1]d) %% 100000 / 100 AS amount, 'customer ' || (id * %[1]d) %% 50000 AS name"
	dir := b.TempDir()
	run := func(name string, args ...string) *os.ProcessState {
		command := exec.CommandContext(b.Context(), name, args...)
		if output, err := command.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, output)
		}
		return command.ProcessState
	}
	run("arrowstream", "sql", "--workers=1", "CREATE TABLE t USING delta OPTIONS (path '"+dir+"/base', maxRecordsPerFile 1000000);"+
		"INSERT INTO t SELECT "+fmt.Sprintf(values, 7)+" FROM range(20000000);"+
		"INSERT INTO parquet.`"+dir+"/source` SELECT "+fmt.Sprintf(values, 11)+" FROM range(0, 22200000, 222)")
	merge := fmt.Sprintf("MERGE INTO delta.`%s/arrowstream` t USING parquet.`%[1]s/source` s ON t.id = s.id ", dir) +
		"WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
	commands := map[string][]string{
		"arrowstream": {"arrowstream", "sql", merge},
		"delta-rs":    {"python3", "testdata/peers/changes.py", "merge", dir + "/delta-rs", dir + "/source"},
	}
	for b.Loop() {
		digests := map[string]bool{}
		for engine, command := range commands {
			table := filepath.Join(dir, engine)
			run("rm", "-rf", table)
			run("cp", "-R", filepath.Join(dir, "base"), table)
			began := time.Now()
			state := run(command[0], command[1:]...)
			b.ReportMetric(time.Since(began).Seconds(), engine+"-s")
			b.ReportMetric((state.UserTime() + state.SystemTime()).Seconds(), engine+"-cpu-s")
			b.ReportMetric(float64(state.SysUsage().(*syscall.Rusage).Maxrss)/1024, engine+"-peak-MiB")
			digest, err := exec.CommandContext(b.Context(), "arrowstream", "sql", "--format=csv",
				"SELECT count(*), bit_xor(xxhash64(id, shop, amount, name)) FROM delta.`"+table+"`").Output()
			if err != nil {
				b.Fatal(err)
			}
			digests[string(digest)] = true
		}
		if len(digests) != 1 {
			b.Fatalf("the results differ: %v", digests)
		}
	}
}
