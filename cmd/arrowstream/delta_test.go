//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

var deltaCommits = flag.Int("delta-commits", 10, "how often each writer, and the compactor, commits to the shared Delta table")

func TestWritersShareADeltaTable(t *testing.T) { shareTable(t, t.TempDir()) }

// shareTable runs four writers and a compactor, each killed again and again.
func shareTable(t *testing.T, home string) {
	const writers, backlog = 4, 4
	table, dir := home+"/table", t.TempDir()
	store, err := objstore.At(objstore.WithDrivers(t.Context(), allStores()...), table)
	check(t, err)
	log := deltalog.Log{Store: store}
	var kills atomic.Int64
	// run returns the output of a command, and whether it ended by itself.
	// It kills the command at a random time up to killWithin, which adapts so that about half of the commands are killed.
	run := func(killWithin *time.Duration, random *rand.Rand, args ...string) ([]byte, bool) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.Int64N(int64(*killWithin))))
		defer cancel()
		output, err := exec.CommandContext(ctx, "arrowstream", args...).CombinedOutput()
		if err == nil {
			*killWithin = *killWithin * 4 / 5
			return output, true
		}
		*killWithin = *killWithin * 5 / 4
		if bytes.Contains(output, []byte("error")) || ctx.Err() == nil {
			t.Errorf("%v: %s", err, output)
		}
		kills.Add(1)
		return nil, t.Failed()
	}
	var compacted atomic.Bool
	var group sync.WaitGroup
	batches := make([]int, writers)
	for w := range writers {
		group.Go(func() {
			in := filepath.Join(dir, fmt.Sprint(w))
			killWithin := 200 * time.Millisecond
			random := rand.New(rand.NewPCG(*killSeed, uint64(w)))
			script := fmt.Sprintf(`CREATE TABLE src (n INT) USING csv OPTIONS (path '%s', maxFilesPerTrigger 1);
				CREATE TABLE t USING delta OPTIONS (path '%s', autoCompact %t) PARTITIONED BY (p);
				INSERT INTO t SELECT %d AS writer, n, explode(array(0, 1)) AS p FROM STREAM(src)`, in, table, w == 0, w)
			for (batches[w] < *deltaCommits || !compacted.Load()) && !t.Failed() {
				for range backlog {
					file := filepath.Join(in, fmt.Sprint(batches[w]))
					if err := errors.Join(os.MkdirAll(in, 0o777), os.WriteFile(file, fmt.Append(nil, batches[w]), 0o666)); err != nil {
						t.Error(err)
					}
					batches[w]++
				}
				for ended := false; !ended; {
					_, ended = run(&killWithin, random, "sql", "--trigger=available-now", fmt.Sprint("--checkpoint=", home, "/checkpoint", w), script)
				}
			}
		})
	}
	compactions, killWithin, random := 0, 200*time.Millisecond, rand.New(rand.NewPCG(*killSeed, writers))
	for compactions < *deltaCommits && !t.Failed() {
		if listing, err := log.List(t.Context()); err != nil || listing.Latest() < 0 {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		counts, ended := run(&killWithin, random, "sql", "--format=csv", "OPTIMIZE '"+table+"'")
		if ended && !bytes.Contains(counts, []byte("\n0,0")) {
			compactions++
		}
	}
	compacted.Store(true)
	group.Wait()

	latest, err := log.Latest(t.Context(), deltalog.WithFiles)
	check(t, err)
	for version := range latest.Version {
		if commit, err := log.Read(t.Context(), version); commit == nil || err != nil {
			t.Fatalf("version %d of %d is missing: %v", version, latest.Version, err)
		}
	}
	want := "writer,rows,different\n"
	for w, n := range batches {
		want += fmt.Sprintf("%d,%d,%[2]d\n", w, 2*n)
	}
	got, err := exec.CommandContext(t.Context(), "arrowstream", "sql", "--format=csv",
		"SELECT writer, count(*) AS rows, count(DISTINCT n, p) AS different FROM delta.`"+table+"` GROUP BY 1 ORDER BY 1").CombinedOutput()
	if err != nil || string(got) != want || kills.Load() == 0 {
		t.Errorf("after %d kills got\n%s%v\nwant\n%s", kills.Load(), got, err, want)
	}
	t.Logf("%v batches and %d compactions in %d versions, with %d kills", batches, compactions, latest.Version+1, kills.Load())
}
