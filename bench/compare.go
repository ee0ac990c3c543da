package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"
)

// A comparison runs the workloads on arrowstream and then on each peer in turn, so that no two engines compete for the
// cores.
type comparison struct {
	config
	runner   runner
	pinned   []string // a command prefix that pins a process to one core
	moreData string
	peers    []peer
	digester *driver // computes digests of results; nil if there are no peers
	out      io.Writer
}

// ourAnswers describe arrowstream's results for a workload, in the form in which they are compared with a peer's.
type ourAnswers struct {
	timed   string // in a timed run, which leaves its last windows open, as Spark does
	drained string // once every window has closed, as in a batch query
}

// compare measures all the workloads, and prints each figure as it is measured. A workload that fails, or whose answer
// differs, is recorded in the results and does not stop the others.
func compare(ctx context.Context, config config, scratch string, out, log io.Writer) (all results, err error) {
	c := comparison{config: config, runner: runner{scratch: scratch, flags: config.passed}, out: out}
	if err := c.prepare(ctx, log); err != nil {
		return all, err
	}
	if len(c.peers) > 0 {
		if c.digester, err = startDriver(ctx, c.peers[0].python, "answers", scratch); err != nil {
			return all, err
		}
		defer c.digester.stop()
	}
	all = results{
		Date: time.Now().UTC().Format(time.DateOnly), Processor: processorName(), Cores: runtime.NumCPU(),
		Rows: c.data.rows, Seed: c.data.seed, Flags: c.passed, Runs: c.runs, JVMRuns: c.jvmRuns, MoreFiles: c.moreFiles,
		Versions: map[string]string{}, Workloads: make([]result, len(c.workloads)),
	}
	answers := make([]ourAnswers, len(c.workloads))
	printHeading(out)
	for i, w := range c.workloads {
		all.Workloads[i], answers[i], err = c.timeOurs(ctx, w)
		if ctx.Err() != nil {
			return all, ctx.Err()
		}
		if err != nil {
			all.Workloads[i].Error = err.Error()
			printFailure(out, w.name, err)
		}
	}
	for _, p := range c.peers {
		if err := c.timePeer(ctx, p, all, answers); err != nil {
			return all, err
		}
	}
	return all, nil
}

func (c *comparison) prepare(ctx context.Context, log io.Writer) (err error) {
	if c.peers, err = findPeers(ctx, c.config.peers, c.pythons, c.runner.scratch, log); err != nil {
		return err
	}
	if c.oneCore {
		if c.pinned, err = pinToOneCore(); err != nil {
			return err
		}
	}
	if c.runner.binary, err = command(ctx, c.binary, c.runner.scratch); err != nil {
		return err
	}
	if c.runner.data, err = c.data.ensure(ctx, c.cache, c.workloads, log); err != nil || c.moreFiles == 0 {
		return err
	}
	c.moreData, err = dataset{rows: c.data.rows, seed: c.data.seed, times: c.moreFiles}.ensure(ctx, c.cache, c.workloads, log)
	return err
}

func (c *comparison) timeOurs(ctx context.Context, w workload) (r result, answers ourAnswers, err error) {
	r = result{Name: w.name, Peers: map[string]peerResult{}}
	var restarts []measurement
	r.figures, err = c.runner.median(ctx, w.script, c.runs, func(folder string, m measurement, last bool) (err error) {
		if c.restart {
			again, err := c.runner.process(ctx, folder, availableNow, "")
			if err != nil {
				return err
			}
			again.reports = again.reports[min(len(m.reports), len(again.reports)):]
			restarts = append(restarts, again)
		}
		if last {
			answers, err = c.answersOf(ctx, w, folder, m)
		}
		return err
	})
	if err != nil {
		return r, answers, err
	}
	printFigures(c.out, w.name, r.figures)
	if c.restart {
		r.Restart = new(medianOf(restarts))
		printFigures(c.out, "  restart", *r.Restart)
	}
	again := func(label string, changed runner) (*figures, error) {
		f, err := changed.median(ctx, w.script, c.runs, nil)
		if err == nil {
			printFigures(c.out, label, f)
		}
		return &f, err
	}
	if c.oneCore {
		pinned := c.runner
		pinned.prefix = c.pinned
		r.OneCore, err = again("  one core", pinned)
	}
	if c.moreFiles > 0 && err == nil {
		longer := c.runner
		longer.data = c.moreData
		r.MoreFiles, err = again("  more files", longer)
	}
	return r, answers, err
}

// answersOf computes the answers that the peers must match, from the folder of a finished run.
func (c *comparison) answersOf(ctx context.Context, w workload, folder string, m measurement) (a ourAnswers, err error) {
	if slices.ContainsFunc(c.peers, func(p peer) bool { return p.inMicroBatches }) {
		if a.timed, err = c.timedAnswer(w, folder, m.outputRows()); err != nil {
			return a, err
		}
	}
	if !slices.ContainsFunc(c.peers, func(p peer) bool { return !p.inMicroBatches && p.script(w) != "" }) {
		return a, nil
	}
	drain := func(folder string) (err error) {
		printed := ""
		if w.updates() {
			printed = "updates.jsonl"
		}
		if _, err = c.runner.process(ctx, folder, drained, printed); err == nil {
			a.drained, err = c.digest(w, folder)
		}
		return err
	}
	if w.discards() { // the timed run wrote no rows, so run it again with a real sink
		err = c.runner.inFolder(w.keepingRows(), drain)
	} else {
		err = drain(folder)
	}
	return a, err
}

func (c *comparison) timedAnswer(w workload, folder string, batches []int64) (string, error) {
	if w.discards() {
		return describeBatches(batches), nil
	}
	return c.digest(w, folder)
}

func describeBatches(batches []int64) string {
	var rows int64
	for _, n := range batches {
		rows += n
	}
	return fmt.Sprintf("%d rows in %d micro-batches, whose sizes have the digest %.16s", rows, len(batches), md5Of(fmt.Sprint(batches)))
}

func (c *comparison) digest(w workload, folder string) (string, error) {
	reply, err := c.digester.ask(job{Folder: folder, Script: w.peerScripts["duckdb"]})
	return reply.Answer, err
}

// timePeer adds a peer's figures to the results. One process serves all the workloads.
func (c *comparison) timePeer(ctx context.Context, p peer, all results, ours []ourAnswers) error {
	process, err := startDriver(ctx, p.python, p.name, c.runner.scratch)
	if err != nil {
		return err
	}
	defer process.stop()
	for i, w := range c.workloads {
		if p.script(w) == "" || all.Workloads[i].Error != "" {
			continue
		}
		reply, err := c.ask(process, p, w)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		r := compareAnswer(p, reply, err, ours[i])
		all.Workloads[i].Peers[p.name], all.Versions[p.name] = r, cmp.Or(reply.Version, all.Versions[p.name])
		fmt.Fprintf(c.out, "%-14s %-7s %8.2f s  %s: %.100s\n", w.name, p.name, r.Seconds, r.Outcome, r.Detail)
	}
	return nil
}

func (c *comparison) ask(process *driver, p peer, w workload) (r reply, err error) {
	err = c.runner.inFolder(p.script(w), func(folder string) (err error) {
		j := job{Folder: folder, Script: p.script(w), Discards: w.discards(), Runs: c.runs, Cores: runtime.NumCPU(), Store: c.sparkStore}
		if p.jvm {
			j.Runs = c.jvmRuns
		}
		if r, err = process.ask(j); err != nil || r.Refused != "" {
			return err
		}
		if p.inMicroBatches {
			r.Answer, err = c.timedAnswer(w, folder, r.Batches)
		} else {
			r.Answer, err = c.digest(w, folder)
		}
		return err
	})
	return r, err
}

// compareAnswer compares a peer's answer with the corresponding one of arrowstream's.
func compareAnswer(p peer, theirs reply, err error, ours ourAnswers) peerResult {
	want := ours.drained
	if p.inMicroBatches {
		want = ours.timed
	}
	switch {
	case err != nil:
		return peerResult{Outcome: failed, Detail: err.Error()}
	case theirs.Refused != "":
		return peerResult{Outcome: refused, Detail: theirs.Refused}
	case theirs.Answer != want:
		return peerResult{median(theirs.Seconds), differs, fmt.Sprintf("arrowstream gave %s, and %s %s", want, p.title, theirs.Answer)}
	}
	return peerResult{median(theirs.Seconds), equal, want}
}

const tableLine = "%-14s %11s %9s %12s %9s %9s %10s %15s\n"

func printHeading(out io.Writer) {
	fmt.Fprintf(out, tableLine, "workload", "input rows", "seconds", "rows/s", "CPU s", "peak MiB", "state MiB", "checkpoint MiB")
}

func printFigures(out io.Writer, name string, f figures) {
	fmt.Fprintf(out, tableLine, name, fmt.Sprint(f.InputRows), twoPlaces(f.Seconds), fmt.Sprintf("%.0f", f.rate()),
		twoPlaces(f.CPUSeconds), f.peak(), fmt.Sprint(f.StateMiB), fmt.Sprint(f.CheckpointMiB))
}

func printFailure(out io.Writer, name string, err error) {
	how := failed
	if errors.Is(err, errRefused) {
		how = refused
	}
	fmt.Fprintf(out, "%-14s %11s\n", name, how)
}
