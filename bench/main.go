// Bench times whole runs of the arrowstream command on generated data. If Spark, Flink or DuckDB
// are installed, it times them too, and checks that their results equal arrowstream's.
//
//	go run ./bench [flags] [workload or file.sql ...]
//
// docs/benchmarks.md gives the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

func main() {
	if isLauncher() {
		os.Exit(launch(os.Args[1:]))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := bench(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type config struct {
	data      dataset
	cache     string
	binary    string
	passed    []string // flags for the command
	workloads []workload

	runs             int
	restart, oneCore bool
	moreFiles        int64

	peers, pythons string
	jvmRuns        int
	sparkStore     string

	results, page string
	redraw        bool
	profile       string
}

func parseFlags(args []string, log io.Writer) (c config, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	set := flag.NewFlagSet("bench [flags] [workload or file.sql ...]", flag.ContinueOnError)
	set.SetOutput(log)
	set.Int64Var(&c.data.rows, "rows", 20_000_000, "rows in a stream; a quarter as many are written as JSON")
	set.Uint64Var(&c.data.seed, "seed", 1, "seed of the data")
	set.StringVar(&c.cache, "data", filepath.Join(cache, "arrowstream-bench"), "`folder` that keeps generated data between runs")
	set.StringVar(&c.binary, "binary", "", "the command to time (default: build it)")
	set.IntVar(&c.runs, "runs", 3, "runs of each workload, of which the median is shown")
	set.BoolVar(&c.restart, "restart", false, "also time a second process that resumes each run's checkpoint")
	set.BoolVar(&c.oneCore, "one-core", false, "also time each workload on one core, under taskset")
	set.Int64Var(&c.moreFiles, "more-files", 0, "also time each workload on `n` times as many files of the same size")
	set.StringVar(&c.peers, "peers", "", "a `list` of duckdb, flink and spark, or none (default: those that are installed)")
	python := cmp.Or(os.Getenv("ARROWSTREAM_BENCH_PYTHON"), "python3")
	set.StringVar(&c.pythons, "python", python, "a `list` of interpreters in which to look for the peers")
	set.IntVar(&c.jvmRuns, "jvm-runs", 1, "runs of each workload on Spark and Flink, after their warm-up")
	set.StringVar(&c.sparkStore, "spark-store", "heap", "Spark's state store: heap or rocksdb")
	set.StringVar(&c.results, "results", "", "a JSON `file` for the figures")
	set.StringVar(&c.page, "page", "", "a Markdown `file` that gets the table and chart of -results")
	set.BoolVar(&c.redraw, "redraw", false, "update -page from -results, without measuring")
	set.StringVar(&c.profile, "profile", "", "write one CPU profile of the workloads to this `file`, without timing them")
	pass := func(name, usage, as string) {
		set.Func(name, usage, func(value string) error {
			c.passed = append(c.passed, as+value)
			return nil
		})
	}
	pass("workers", "the command's --workers", "--workers=")
	pass("memory", "the command's --memory", "--memory=")
	pass("batch-rows", "maximum rows in an Arrow batch", "--set=spark.sql.execution.arrow.maxRecordsPerBatch=")
	if err := set.Parse(args); err != nil {
		return c, err
	}
	names := set.Args()
	if len(names) == 0 && c.profile != "" {
		names = []string{"standard", "nexmark"}
	}
	c.workloads, err = findWorkloads(names)
	return c, cmp.Or(c.validate(), err)
}

func (c config) validate() error {
	switch {
	case c.data.rows < 1 || c.runs < 1 || c.jvmRuns < 1:
		return errors.New("-rows, -runs and -jvm-runs must be at least 1")
	case c.moreFiles < 0 || c.moreFiles == 1:
		return errors.New("-more-files must be at least 2")
	case c.sparkStore != "heap" && c.sparkStore != "rocksdb":
		return errors.New("-spark-store must be heap or rocksdb")
	case c.results != "" && !strings.HasSuffix(c.results, ".json"):
		return errors.New("-results must name a .json file")
	case c.page != "" && c.results == "", c.redraw && c.page == "":
		return errors.New("-page needs -results, and -redraw needs both")
	case c.profile != "" && c.binary != "":
		return errors.New("-profile builds its own command: leave out -binary")
	case c.page != "": // check the page before the long measurement
		_, _, err := splitPage(c.page, c.results)
		return err
	}
	return nil
}

func bench(ctx context.Context, args []string, out, log io.Writer) (err error) {
	c, err := parseFlags(args, log)
	if err != nil {
		return err
	}
	if c.redraw {
		return publish(c.results, c.page)
	}
	scratch, err := os.MkdirTemp("", "arrowstream-bench-")
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, os.RemoveAll(scratch)) }()
	if c.profile != "" {
		return writeProfile(ctx, c, scratch, log)
	}
	found, err := compare(ctx, c, scratch, out, log)
	if err != nil {
		return err
	}
	if len(found.peers()) > 0 || c.oneCore || c.moreFiles > 0 { // there are ratios to show
		fmt.Fprint(out, "\n", found.markdown())
	}
	if c.results != "" {
		err = found.write(c.results)
	}
	if err = errors.Join(err, found.failures()); err != nil || c.page == "" {
		return err
	}
	return publish(c.results, c.page)
}
