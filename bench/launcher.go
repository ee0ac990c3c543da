package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// launcherVariable marks this program as a launcher: a fresh copy that does nothing but start the measured process. On Linux
// a child inherits its parent's peak memory, and the parent may have just generated the data.
const launcherVariable = "ARROWSTREAM_BENCH_LAUNCHER"

// outputVariable names the file to which the launcher redirects the command's standard output.
const outputVariable = "ARROWSTREAM_BENCH_OUTPUT"

func isLauncher() bool { return os.Getenv(launcherVariable) != "" }

// usage is the time and memory that a process used.
type usage struct {
	Wall, CPU time.Duration
	PeakBytes int64 // peak resident memory; zero if the system does not report it
}

// measure runs a command line in a folder. Its standard output goes to the named file there, or is discarded if there is no name.
// If it fails, the error is an *exec.ExitError with its status and standard error.
func measure(ctx context.Context, folder, printed string, line []string) (u usage, err error) {
	self, err := os.Executable()
	if err != nil {
		return u, err
	}
	launcher := exec.CommandContext(ctx, self, line...)
	launcher.Dir, launcher.Env = folder, append(os.Environ(), launcherVariable+"=1", outputVariable+"="+printed)
	stdin, err := launcher.StdinPipe()
	if err != nil {
		return u, err
	}
	launcher.Cancel = stdin.Close
	out, err := launcher.Output()
	if err != nil {
		return u, err
	}
	err = json.Unmarshal(out, &u)
	return u, err
}

// launch is the launcher's main. It prints the usage of a command line, and returns its exit status.
// The end of standard input kills the command, so that it never outlives the benchmark.
func launch(line []string) (status int) {
	ctx, kill := context.WithCancel(context.Background())
	go func() {
		defer kill()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	child := exec.CommandContext(ctx, line[0], line[1:]...)
	child.Stderr = os.Stderr
	if name := os.Getenv(outputVariable); name != "" {
		file, err := os.Create(name)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		child.Stdout = file
	}
	start := time.Now()
	err := child.Run()
	wall, state := time.Since(start), child.ProcessState
	if state != nil && state.ExitCode() > 0 {
		return state.ExitCode()
	}
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(usage{wall, state.UserTime() + state.SystemTime(), peakBytes(state)})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}
