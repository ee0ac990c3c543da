package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
)

// results holds everything that one run of the benchmark measured. It is the format of a results file.
type results struct {
	Date      string            `json:"date"`
	Processor string            `json:"processor"`
	Cores     int               `json:"cores"`
	Rows      int64             `json:"rows"`
	Seed      uint64            `json:"seed"`
	Flags     []string          `json:"flags,omitempty"`
	Runs      int               `json:"runs"`
	JVMRuns   int               `json:"jvmRuns"`
	MoreFiles int64             `json:"moreFiles,omitempty"`
	Versions  map[string]string `json:"versions,omitempty"`
	Workloads []result          `json:"workloads"`
}

type result struct {
	Name  string `json:"name"`
	Error string `json:"error,omitempty"`
	figures
	Restart   *figures              `json:"restart,omitempty"`
	OneCore   *figures              `json:"oneCore,omitempty"`
	MoreFiles *figures              `json:"moreFiles,omitempty"`
	Peers     map[string]peerResult `json:"peers,omitempty"`
}

type figures struct {
	InputRows     int64   `json:"inputRows"`
	Seconds       float64 `json:"seconds"`
	CPUSeconds    float64 `json:"cpuSeconds"`
	PeakMiB       int64   `json:"peakMiB"`
	StateMiB      int64   `json:"stateMiB"`
	CheckpointMiB int64   `json:"checkpointMiB"`
}

func (f figures) rate() float64 { return float64(f.InputRows) / f.Seconds }

func (f figures) peak() string {
	if f.PeakMiB == 0 {
		return "-"
	}
	return fmt.Sprint(f.PeakMiB)
}

type peerResult struct {
	Seconds float64 `json:"seconds,omitempty"`
	Outcome outcome `json:"outcome"`
	Detail  string  `json:"detail"`
}

type outcome string

const (
	equal   outcome = "equal"
	differs outcome = "differs"
	refused outcome = "refused" // the engine cannot run the query
	failed  outcome = "failed"
)

// speedup is how many times as fast as a peer arrowstream was. It counts only if their answers were equal.
func (r result) speedup(p peer) (times float64, counts bool) {
	theirs := r.Peers[p.name]
	return theirs.Seconds / r.Seconds, theirs.Outcome == equal
}

// speedups returns the speedups of the workloads with equal answers, in ascending order, and their geometric mean.
func (all results) speedups(p peer) (each []float64, mean float64) {
	var logs float64
	for _, r := range all.Workloads {
		if times, counts := r.speedup(p); counts {
			each, logs = append(each, times), logs+math.Log(times)
		}
	}
	slices.Sort(each)
	return each, math.Exp(logs / float64(len(each)))
}

// peers returns the peers that were asked to run a workload, Spark first.
func (all results) peers() (asked []peer) {
	for _, p := range slices.Backward(knownPeers) {
		if slices.ContainsFunc(all.Workloads, func(r result) bool { return r.Peers[p.name].Outcome != "" }) {
			asked = append(asked, p)
		}
	}
	return asked
}

// failures returns an error for each run that failed and each answer that differs.
func (all results) failures() (err error) {
	for _, r := range all.Workloads {
		if r.Error != "" {
			err = errors.Join(err, fmt.Errorf("%s: %s", r.Name, r.Error))
		}
		for _, p := range knownPeers {
			if theirs := r.Peers[p.name]; theirs.Outcome == differs || theirs.Outcome == failed {
				err = errors.Join(err, fmt.Errorf("%s: %s %s: %s", r.Name, p.title, theirs.Outcome, theirs.Detail))
			}
		}
	}
	return err
}

func (all results) write(path string) error {
	text, err := json.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o666)
}

func readResults(path string) (all results, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return all, err
	}
	if err := json.Unmarshal(text, &all); err != nil {
		return all, fmt.Errorf("%s: %w", path, err)
	}
	if len(all.Workloads) == 0 {
		return all, fmt.Errorf("%s holds no results", path)
	}
	return all, nil
}
