//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// An outputRow is what the pipelines that are killed write to the folder "out".
type outputRow struct {
	Start int64   `parquet:"start,optional"` // of the window, in seconds
	Key   *string `parquet:"key,optional"`
	N     int64   `parquet:"n,optional"`
	Total float64 `parquet:"total,optional"`
}

type group struct {
	start int64
	key   string // quoted, or NULL
}

func (r outputRow) group() group {
	if r.Key == nil {
		return group{r.Start, "NULL"}
	}
	return group{r.Start, strconv.Quote(*r.Key)}
}

// An answer is a pipeline's complete, correct output.
type answer map[group]outputRow

func (p *project) store(name string) objstore.Store {
	store, err := objstore.At(objstore.WithDrivers(p.t.Context(), allStores()...), p.home+"/"+name)
	check(p.t, err)
	return store
}

// list treats a missing folder as empty.
func (p *project) list(store objstore.Store, folder string) []objstore.Entry {
	entries, err := store.List(p.t.Context(), folder)
	if !errors.Is(err, fs.ErrNotExist) {
		check(p.t, err)
	}
	return entries
}

// An audit reads the output as another tool might: every file that is not hidden, and also any hidden *.parquet.
type audit struct {
	*project
	out  objstore.Store
	want answer
	// For the files read so far, seen maps each row to its file, and counts has the number of rows in each file.
	seen   map[group]string
	counts map[string]int
}

func (p *project) audit(want answer) *audit {
	return &audit{p, p.store("out"), want, map[group]string{}, map[string]int{}}
}

// rowsIn checks each row in a folder against the answer, and returns their number.
func (a *audit) rowsIn(folder string) (rows int) {
	for _, entry := range a.list(a.out, folder) {
		switch name := strings.TrimPrefix(folder+"/"+entry.Name, "/"); {
		case entry.Folder:
			rows += a.rowsIn(name)
		case !strings.ContainsAny(name[:1], "._") || filepath.Ext(name) == ".parquet":
			if _, read := a.counts[name]; !read {
				a.read(name)
			}
			rows += a.counts[name]
		}
	}
	return rows
}

func (a *audit) read(name string) {
	data, err := objstore.Get(a.t.Context(), a.out, name)
	check(a.t, err)
	rows, err := parquet.Read[outputRow](bytes.NewReader(data), int64(len(data)))
	if err != nil {
		a.t.Fatalf("%s is not a whole file: %v", name, err)
	}
	for _, got := range rows {
		g := got.group()
		if first, repeated := a.seen[g]; repeated {
			a.t.Fatalf("%v is in both %s and %s", g, first, name)
		}
		a.seen[g] = name
		if row, ok := a.want[g]; !ok || got.N != row.N || math.Abs(got.Total-row.Total) > 1e-6 {
			a.t.Fatalf("%s: %v has %d rows that total %v, want %d and %v", name, g, got.N, got.Total, row.N, row.Total)
		}
	}
	a.counts[name] = len(rows)
}

// checkFinished runs the pipeline to its end, and expects the whole answer.
func (p *project) checkFinished(want answer) {
	p.t.Helper()
	p.finish()
	if rows := p.audit(want).rowsIn(""); rows != len(want) || rows == 0 {
		p.t.Fatalf("the output has %d rows, want %d", rows, len(want))
	}
}

// A killer starts a project's pipeline again and again, and ends each run with SIGKILL.
type killer struct {
	*audit
	checkpoint objstore.Store
	random     *rand.Rand
	// startUp and batch are how long the latest runs took to their first report, and between
	// reports. Kills are timed by them, so that they spread alike on slow and fast machines.
	startUp, batch time.Duration
	rows           int // in the output
	kills          int
	// midRun counts the kills of a run that had reported a batch and had input left,
	// and recovering those of one that had claimed the checkpoint and not yet reported.
	midRun, recovering int
	filesDone          int
	sawStateFiles      bool
}

func newKiller(p *project, want answer, seed uint64) *killer {
	return &killer{
		audit:      p.audit(want),
		checkpoint: p.store("checkpoint"),
		random:     rand.New(rand.NewPCG(seed, 0)),
		batch:      2 * time.Millisecond,
	}
}

// kill starts a run, and kills it: one time in three as it starts and
// recovers, and otherwise in the batches after its first. Then it checks the output and the checkpoint.
func (k *killer) kill() {
	k.t.Helper()
	var stderr bytes.Buffer
	epochs := k.list(k.checkpoint, "epochs")
	log := "progress-" + strconv.Itoa(k.kills)
	run := k.command("--progress="+log, "--workers="+strconv.Itoa(1+k.random.IntN(4)))
	run.Stderr = &stderr
	early, fraction := k.random.IntN(3) == 0, k.random.Float64()
	check(k.t, run.Start())
	started, ended := time.Now(), make(chan error, 1)
	go func() { ended <- run.Wait() }()

	reports := func() int {
		lines, _ := os.ReadFile(k.path(log)) // absent at first
		return bytes.Count(lines, []byte("\n"))
	}
	if early {
		time.Sleep(time.Duration(fraction*float64(k.startUp)) - time.Since(started))
	} else {
		// A run with nothing left to do never reports, so the wait is bounded.
		for reports() == 0 && len(ended) == 0 && time.Since(started) < 3*time.Second+4*k.startUp {
			time.Sleep(200 * time.Microsecond)
		}
		if reports() > 0 {
			k.startUp = time.Since(started)
		}
		time.Sleep(time.Duration(fraction * 2 * float64(k.batch)))
		k.adapt(reports())
	}
	_ = run.Process.Kill() // a run that had already ended is caught below
	err := <-ended
	status := run.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signal() != syscall.SIGKILL || strings.Contains(stderr.String(), "DATA RACE") {
		k.t.Fatalf("run %d failed by itself: %v\n%s", k.kills, err, &stderr)
	}

	rows := k.rowsIn("")
	if rows < k.rows {
		k.t.Fatalf("the output shrank from %d rows to %d", k.rows, rows)
	}
	k.rows = rows
	k.kills++
	claimed := !slices.EqualFunc(epochs, k.list(k.checkpoint, "epochs"), func(x, y objstore.Entry) bool { return x.Name == y.Name })
	if claimed {
		k.verify()
	}
	switch {
	case reports() > 0 && k.filesDone < k.files:
		k.midRun++
	case reports() == 0 && claimed:
		k.recovering++
	}
}

// verify checks that the kill has left the checkpoint undamaged, and records how far the runs have come.
func (k *killer) verify() {
	report, err := commitlog.Verify(k.t.Context(), k.checkpoint)
	check(k.t, err)
	if report.Damage != nil {
		k.t.Fatalf("kill %d left damage: %v", k.kills, report.Damage)
	}
	k.sawStateFiles = k.sawStateFiles || report.Bytes["state"] > 0
	if report.Last == nil {
		return
	}
	for _, offset := range report.Last.Sources {
		var position struct{ LogOffset int }
		check(k.t, json.Unmarshal(offset.Position, &position))
		k.filesDone = position.LogOffset + 1
	}
}

// adapt corrects the estimate of a batch's time, given how many reports a run made before its kill.
func (k *killer) adapt(reports int) {
	switch {
	case reports == 1:
		k.batch = min(k.batch*5/4, 200*time.Millisecond)
	case reports > 2:
		k.batch /= 2
	}
}
