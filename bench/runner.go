package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
)

// command returns the absolute path of the given binary. If none is given, it builds the command in folder.
func command(ctx context.Context, given, folder string, buildFlags ...string) (string, error) {
	if given != "" {
		path, err := filepath.Abs(given)
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	}
	path := filepath.Join(folder, "arrowstream")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	args := slices.Concat([]string{"build", "-o", path}, buildFlags, []string{"github.com/arrowstream/arrowstream/cmd/arrowstream"})
	out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building the command (run inside the repository, or give -binary): %w\n%s", err, out)
	}
	return path, nil
}

// A runner runs pipelines as processes, each in a new folder with links to the tables.
type runner struct {
	binary  string
	data    string // holds a folder for each table
	scratch string
	flags   []string
	prefix  []string // a wrapper command, such as taskset
}

// A measurement holds the resource usage and the progress reports of one run.
type measurement struct {
	usage
	reports         []report
	checkpointBytes int64
}

// A report holds the fields of a progress report that the benchmark uses.
type report struct {
	NumInputRows   int64
	Sink           struct{ NumOutputRows int64 }
	StateOperators []struct{ MemoryUsedBytes int64 }
}

func (m measurement) inputRows() (rows int64) {
	for _, report := range m.reports {
		rows += report.NumInputRows
	}
	return rows
}

// outputRows returns the number of rows that each micro-batch wrote.
func (m measurement) outputRows() (rows []int64) {
	for _, report := range m.reports {
		rows = append(rows, report.Sink.NumOutputRows)
	}
	return rows
}

// stateBytes returns the largest in-memory state at the end of any micro-batch.
func (m measurement) stateBytes() (peak int64) {
	for _, report := range m.reports {
		var held int64
		for _, op := range report.StateOperators {
			held += op.MemoryUsedBytes
		}
		peak = max(peak, held)
	}
	return peak
}

// errRefused marks a pipeline that the command would not start.
var errRefused = errors.New("refused")

// median runs a script over all the data several times, each from an empty checkpoint, and returns the median figures. If
// after is not nil, it is called at the end of each run, before the run's folder is removed.
func (r runner) median(
	ctx context.Context, script string, runs int, after func(folder string, m measurement, last bool) error,
) (figures, error) {
	all := make([]measurement, runs)
	for i := range all {
		err := r.inFolder(script, func(folder string) (err error) {
			if all[i], err = r.process(ctx, folder, availableNow, ""); err != nil || after == nil {
				return err
			}
			return after(folder, all[i], i == runs-1)
		})
		if err != nil {
			return figures{}, err
		}
	}
	return medianOf(all), nil
}

// medianOf returns the median times and peak memory, and the last run's row count and sizes.
func medianOf(runs []measurement) figures {
	var wall, cpu, peak []float64
	for _, m := range runs {
		wall, cpu, peak = append(wall, m.Wall.Seconds()), append(cpu, m.CPU.Seconds()), append(peak, float64(m.PeakBytes>>20))
	}
	last := runs[len(runs)-1]
	return figures{
		InputRows: last.inputRows(), Seconds: median(wall), CPUSeconds: median(cpu),
		PeakMiB: int64(median(peak)), StateMiB: last.stateBytes() >> 20, CheckpointMiB: last.checkpointBytes >> 20,
	}
}

// median rounds to four places, which keeps a results file readable.
func median(values []float64) float64 {
	slices.Sort(values)
	return math.Round((values[(len(values)-1)/2]+values[len(values)/2])/2*1e4) / 1e4
}

// inFolder calls use with a temporary folder that holds the tables and the script.
func (r runner) inFolder(script string, use func(folder string) error) (err error) {
	folder, err := os.MkdirTemp(r.scratch, "run-")
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, os.RemoveAll(folder)) }()
	if err := cmp.Or(linkTables(r.data, folder), os.WriteFile(filepath.Join(folder, "pipeline.sql"), []byte(script), 0o666)); err != nil {
		return err
	}
	return use(folder)
}

// These flags of the command decide when a run ends.
const (
	availableNow = "--trigger=available-now"
	drained      = "--drain"
)

// process runs the command once in a folder from inFolder. Its standard output goes to the file named printed, if that is
// not empty.
func (r runner) process(ctx context.Context, folder, until, printed string) (m measurement, err error) {
	m.usage, err = measure(ctx, folder, printed, slices.Concat(r.prefix, []string{
		r.binary, "run", "pipeline.sql", until, "--checkpoint=checkpoint", "--progress=progress.jsonl",
	}, r.flags))
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if exit.ExitCode() == 2 && bytes.HasPrefix(exit.Stderr, []byte("error:")) { // a Go panic exits with 2 as well
			err = errRefused
		}
		return m, fmt.Errorf("%w: %s", err, bytes.TrimSpace(exit.Stderr))
	}
	if err != nil {
		return m, err
	}
	if m.checkpointBytes, err = folderSize(filepath.Join(folder, "checkpoint")); err == nil {
		m.reports, err = readReports(filepath.Join(folder, "progress.jsonl"))
	}
	return m, err
}

func folderSize(folder string) (total int64, err error) {
	err = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) { // a batch query keeps no checkpoint
			return nil
		}
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	})
	return total, err
}

// linkTables links the tables into a run's folder, so that the script can use relative paths without writing into the data
// cache.
func linkTables(data, folder string) error {
	tables, err := os.ReadDir(data)
	if err != nil {
		return err
	}
	for _, table := range tables {
		from, to := filepath.Join(data, table.Name()), filepath.Join(folder, table.Name())
		if os.Symlink(from, to) == nil {
			continue
		}
		if err := os.CopyFS(to, os.DirFS(from)); err != nil { // on Windows, symbolic links need a privilege
			return err
		}
	}
	return nil
}

func readReports(path string) (reports []report, err error) {
	lines, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(lines) {
		var r report
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		reports = append(reports, r)
	}
	return reports, nil
}
