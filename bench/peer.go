package main

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

//go:embed peers/*.py
var peerPrograms embed.FS

// A peer is another engine, which the program peers/NAME.py drives.
type peer struct {
	name, title string
	module      string // what Python must be able to import
	jvm         bool
	// inMicroBatches means that the peer runs arrowstream's own pipeline, so its result is compared before the last windows
	// close. Any other peer runs the query in its own SQL dialect, and is compared with the final result.
	inMicroBatches bool
	python         string
}

// knownPeers has DuckDB first, because DuckDB also computes the digests of the other engines' results.
var knownPeers = []peer{
	{name: "duckdb", title: "DuckDB", module: "duckdb"},
	{name: "flink", title: "Flink", module: "pyflink", jvm: true},
	{name: "spark", title: "Spark", module: "pyspark", jvm: true, inMicroBatches: true},
}

// script returns the SQL that the peer runs for a workload, or an empty string if it has none.
func (p peer) script(w workload) string {
	if p.inMicroBatches {
		return w.script
	}
	return w.peerScripts[p.name]
}

// findPeers returns DuckDB and the listed peers or, if the list is empty, all installed peers. It copies their Python
// programs into folder.
func findPeers(ctx context.Context, list, pythons, folder string, log io.Writer) (found []peer, err error) {
	if list == "none" {
		return nil, nil
	}
	wanted, known := strings.Split(list, ","), []string{"duckdb", "flink", "spark"}
	for _, name := range wanted {
		if list != "" && !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no peer %q: %s", name, fault.Suggest(name, known))
		}
	}
	for i, p := range knownPeers {
		if list != "" && i > 0 && !slices.Contains(wanted, p.name) {
			continue
		}
		p.python = firstWith(ctx, p.module, strings.Split(pythons, ","))
		missing := fmt.Sprintf("%s is not installed for %s; docs/benchmarks.md says how to add it", p.title, pythons)
		switch {
		case p.python != "":
			found = append(found, p)
		case list != "":
			return nil, errors.New(missing)
		case i == 0:
			fmt.Fprintln(log, "No peer runs, and no answer is checked:", missing)
			return nil, nil
		default:
			fmt.Fprintln(log, missing)
		}
	}
	return found, os.CopyFS(folder, peerPrograms)
}

// firstWith returns the path of the first interpreter that has a module, or an empty string if none has it.
func firstWith(ctx context.Context, module string, pythons []string) string {
	const probe = "import importlib.util, sys; importlib.util.find_spec(sys.argv[1]) and print(sys.executable)"
	for _, python := range pythons {
		if path, err := exec.CommandContext(ctx, python, "-c", probe, module).Output(); err == nil && len(path) > 0 {
			return string(bytes.TrimSpace(path))
		}
	}
	return ""
}

// A job asks a driver to run one workload. The fields of job and reply are documented in peers/protocol.py.
type job struct {
	Folder   string `json:"folder"`
	Script   string `json:"script"`
	Discards bool   `json:"discards"`
	Runs     int    `json:"runs"`
	Cores    int    `json:"cores"`
	Store    string `json:"store"`
}

type reply struct {
	Version, Answer, Refused, Error string
	Seconds                         []float64
	Batches                         []int64
}

// A driver is a running Python program from peers/.
type driver struct {
	process *exec.Cmd
	jobs    io.WriteCloser
	replies *json.Decoder
	log     bytes.Buffer
}

func startDriver(ctx context.Context, python, name, folder string) (*driver, error) {
	d := &driver{process: exec.CommandContext(ctx, python, "-B", "-m", "peers."+name)}
	d.process.Dir, d.process.Stderr, d.process.WaitDelay = folder, &d.log, time.Minute
	d.process.Env = append(os.Environ(), "PYTHONPATH="+folder, "TZ=UTC", "SPARK_LOCAL_IP=127.0.0.1")
	replies, err := d.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if d.jobs, err = d.process.StdinPipe(); err != nil {
		return nil, err
	}
	d.replies = json.NewDecoder(replies)
	return d, d.process.Start()
}

func (d *driver) ask(j job) (r reply, err error) {
	if err = json.NewEncoder(d.jobs).Encode(j); err == nil {
		err = d.replies.Decode(&r)
	}
	if err != nil {
		d.stop()
		return r, fmt.Errorf("%s stopped: %s", d.process.Args[len(d.process.Args)-1], bytes.TrimSpace(d.log.Bytes()))
	}
	if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

// stop ends the driver. It also waits for any JVM that the driver started, because the JVM shares its standard error.
func (d *driver) stop() {
	_ = d.jobs.Close()
	_ = d.process.Wait() // ask has reported any failure that matters
}
