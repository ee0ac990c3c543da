package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/tools/txtar"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/console"
)

// A setup is a way to run a case that must not change its answer.
type setup struct {
	name string
	// workers has the number of workers for each run in turn.
	workers   []int
	batchRows int
	// memory of one byte spills every key.
	memory int64
	// interrupted stops the query after every micro-batch.
	interrupted bool
	// synced keeps the checkpoint on the real disk, which takes most of a case's time, and not on a simulated one.
	synced bool
}

var setups = []setup{
	{name: "1 worker", workers: []int{1}},
	{name: "3 workers", workers: []int{3}, synced: true},
	{name: "1 worker, tiny batches", workers: []int{1}, batchRows: 1},
	{name: "3 workers, tiny batches", workers: []int{3}, batchRows: 2},
	{name: "restarted after each batch", workers: []int{2, 1, 3, 5}, batchRows: 3, interrupted: true},
	{name: "spilled", workers: []int{1, 3}, batchRows: 1, memory: 1},
	{name: "spilled and restarted", workers: []int{3, 1, 2}, batchRows: 2, memory: 1, interrupted: true},
}

// TestStreams runs the cases under testdata/streams, whose answers are recorded from Spark.
func TestStreams(t *testing.T) {
	paths, err := fs.Glob(os.DirFS("testdata/streams"), "*/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	for i, name := range paths {
		t.Run(strings.TrimSuffix(name, ".txtar"), func(t *testing.T) {
			t.Parallel()
			c := readStreamCase(t, filepath.Join("testdata/streams", name))
			for j, s := range setups {
				if !testing.Short() || (i+j)%3 == 0 {
					t.Run(s.name, func(t *testing.T) { c.check(t, s) })
				}
			}
		})
	}
}

type streamCase struct {
	pipeline, expected string
	options            map[string]string
	// steps holds the input files by their number, which is the order of their arrival.
	steps map[int][]txtar.File
}

func readStreamCase(t *testing.T, file string) streamCase {
	archive, err := txtar.ParseFile(file)
	if err != nil {
		t.Fatal(err)
	}
	c := streamCase{options: map[string]string{}, steps: map[int][]txtar.File{}}
	for _, f := range archive.Files {
		switch f.Name {
		case "pipeline.sql":
			c.pipeline = string(f.Data)
		case "expected":
			c.expected = string(f.Data)
		case "options":
			for line := range strings.Lines(string(f.Data)) {
				key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
				c.options[key] = value
			}
		default:
			step, err := strconv.Atoi(strings.TrimSuffix(path.Base(f.Name), path.Ext(f.Name)))
			if err != nil {
				t.Fatal(err)
			}
			c.steps[step] = append(c.steps[step], f)
		}
	}
	return c
}

func (c streamCase) has(option string) bool {
	_, ok := c.options[option]
	return ok
}

// A batch is the output of one micro-batch.
type batch struct {
	heading string
	state   int64
	rows    []string
}

func (c streamCase) check(t *testing.T, s setup) {
	got, err := c.run(t, s)
	if condition, refused := strings.CutPrefix(c.expected, "error "); refused {
		// Where Spark gave no condition, its text stands in parentheses.
		if want := regexp.MustCompile(`^[A-Z_0-9]*`).FindString(condition); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got the error %v, want %s", err, condition)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	want := regexp.MustCompile(`(?m)^(batch .*) state=(\d+)\n((?:\{.*\n)*)`).FindAllStringSubmatch(c.expected, -1)
	if len(got) != len(want) {
		t.Fatalf("got %d batches, want %d: %v", len(got), len(want), got)
	}
	for i, b := range got {
		maxState, _ := strconv.ParseInt(want[i][2], 10, 64)
		if b.heading != want[i][1] || b.state > maxState || b.state < min(1, maxState) {
			t.Errorf("got %s state=%d, want %s state=%d", b.heading, b.state, want[i][1], maxState)
		}
		if wanted := slices.Collect(strings.Lines(want[i][3])); !sameRows(t, b.rows, wanted, c.has("ordered")) {
			t.Errorf("%s gave\n%swant\n%s", b.heading, strings.Join(b.rows, ""), want[i][3])
		}
	}
}

// run writes the input files step by step, and runs the pipeline after the last or, with the restart option, after each.
func (c streamCase) run(t *testing.T, s setup) (batches []batch, err error) {
	dir, checkpoints, runs, last := t.TempDir(), foldersOn(vfs.NewMem()), 0, 0
	if s.synced {
		checkpoints = func(path string) objstore.Store { return objstore.Local(filepath.Join(dir, path)) }
	}
	for step, inputs := range c.steps {
		for _, f := range inputs {
			must(t, os.MkdirAll(filepath.Join(dir, path.Dir(f.Name)), 0o777))
		}
		last = max(last, step)
	}
	for step := range last + 1 {
		for _, f := range c.steps[step] {
			modified := time.Unix(1_700_000_000+10*int64(step), 0)
			must(t, os.WriteFile(filepath.Join(dir, f.Name), f.Data, 0o666))
			must(t, os.Chtimes(filepath.Join(dir, f.Name), modified, modified))
		}
		for again := step == last || step > 0 && c.steps[step] != nil && c.has("restart"); again; runs++ {
			ran, err := c.runOnce(t, dir, checkpoints, s, s.workers[runs%len(s.workers)])
			batches = append(batches, ran...)
			if err != nil {
				return nil, err
			}
			again = s.interrupted && len(ran) > 0
		}
	}
	return batches, nil
}

func (c streamCase) runOnce(t *testing.T, dir string, checkpoints objstore.Folders, s setup, workers int) (batches []batch, err error) {
	session := sessionOn(arrowstream.Options{
		Workers: workers, BatchRows: s.batchRows, MemoryLimit: s.memory, SpillDir: dir, Allocator: columntest.Allocator(t),
	}, checkpoints)
	must(t, session.Set("dir", dir))
	var printed bytes.Buffer
	started := make(chan *arrowstream.Query, 1)
	query, err := session.SQL(strings.ReplaceAll(c.pipeline, "path '", "path '${dir}/")).
		WriteStream(console.Sink{Output: &printed, Format: console.JSONL}).
		OutputMode(sinks.Mode(c.options["mode"])).
		Checkpoint("sim://disk/checkpoint").
		Trigger(arrowstream.AvailableNow()).
		OnProgress(func(report progress.Report) {
			batches = append(batches, batchOf(t, report, &printed))
			if s.interrupted {
				_ = (<-started).Stop(ended())
			}
		}).
		Start(t.Context())
	if err != nil {
		return nil, err
	}
	started <- query
	err = query.Await(t.Context())
	return batches, err
}

func batchOf(t *testing.T, report progress.Report, printed *bytes.Buffer) batch {
	watermark := "none"
	if !report.EventTime.Watermark.IsZero() {
		watermark = report.EventTime.Watermark.UTC().Format("2006-01-02T15:04:05.000Z")
	}
	b := batch{heading: fmt.Sprintf("batch %d watermark=%s", report.BatchID, watermark), rows: slices.Collect(strings.Lines(printed.String()))}
	printed.Reset()
	if report.Sink.NumOutputRows != int64(len(b.rows)) {
		t.Errorf("%s reports %d rows, and printed %d", b.heading, report.Sink.NumOutputRows, len(b.rows))
	}
	for _, op := range report.StateOperators {
		b.state += op.NumRowsTotal
	}
	return b
}

// sameRows compares lines of JSON. Numbers with a fraction need agree only to nine digits.
func sameRows(t *testing.T, got, want []string, ordered bool) bool {
	parse := func(lines []string) []any {
		rows := make([]any, len(lines))
		for i, line := range lines {
			decoder := json.NewDecoder(strings.NewReader(line))
			decoder.UseNumber()
			must(t, decoder.Decode(&rows[i]))
		}
		return rows
	}
	left := parse(got)
	for _, row := range parse(want) {
		at := slices.IndexFunc(left, func(candidate any) bool { return sameValue(candidate, row) })
		if at < 0 || ordered && at > 0 {
			return false
		}
		left = slices.Delete(left, at, at+1)
	}
	return len(left) == 0
}

func sameValue(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		return ok && maps.EqualFunc(got, want, sameValue)
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(got, want, sameValue)
	case json.Number:
		got, _ := got.(json.Number)
		x, xErr := got.Float64()
		y, yErr := want.Float64()
		return got == want || strings.Contains(string(want), ".") && cmp.Or(xErr, yErr) == nil && math.Abs(x-y) <= 1e-9*math.Abs(y)
	}
	return got == want
}
