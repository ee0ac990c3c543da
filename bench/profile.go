package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"time"
)

// minProfileTime is how long each workload is repeated, so that the slow workloads do not dominate the profile.
const minProfileTime = 2 * time.Second

// writeProfile merges CPU profiles of the workloads into one file, for go tool pprof and go build -pgo.
func writeProfile(ctx context.Context, c config, scratch string, log io.Writer) (err error) {
	r := runner{scratch: scratch, flags: c.passed}
	if r.binary, err = command(ctx, "", scratch, "-tags=profile", "-pgo=off", "-trimpath"); err != nil {
		return err
	}
	if r.data, err = c.data.ensure(ctx, c.cache, c.workloads, log); err != nil {
		return err
	}
	var profiles []string
	for _, w := range c.workloads {
		fmt.Fprintln(log, "Profiling", w.name)
		for began := time.Now(); time.Since(began) < minProfileTime; {
			file := filepath.Join(scratch, fmt.Sprint(len(profiles), ".prof"))
			profiles, r.prefix = append(profiles, file), []string{"env", "CPUPROFILE=" + file}
			if _, err := r.median(ctx, w.script, 1, nil); err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
		}
	}
	merge := exec.CommandContext(ctx, "go", append([]string{"tool", "pprof", "-proto", "-output=" + c.profile}, profiles...)...)
	merge.Stderr = log
	return merge.Run()
}
