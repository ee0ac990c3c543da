package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	if isLauncher() {
		os.Exit(launch(os.Args[1:]))
	}
	m.Run()
}

func TestBench(t *testing.T) {
	folder := t.TempDir()
	typo := filepath.Join(folder, "typo.sql")
	writeFile(t, typo, "SELECT prise FROM parquet.`bids`")
	binary, err := command(t.Context(), "", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	var out, log strings.Builder
	err = bench(t.Context(), []string{
		"-binary", binary, "-peers=none", "-rows=4000", "-runs=2", "-restart", "-workers=3", "-memory=64MiB", "-batch-rows=100",
		"-data", folder,
		"yahoo", typo, "yahoo-json", "filter", "aggregate", "big-join", "big-session",
	}, &out, &log)
	if err == nil || !regexp.MustCompile(`^typo: refused: .*prise.*\n.*price.*$`).MatchString(err.Error()) {
		t.Errorf("got the error %v, want only the typo's", err)
	}
	for _, want := range []string{
		`yahoo +4000 `, `typo +refused`, `yahoo-json +1000 `, `filter +4000 `, `aggregate +4000 .*\n  restart +0 `,
		`big-join +8000 `, `big-session +4000 `,
	} {
		if !regexp.MustCompile("(?m)^" + want).MatchString(out.String()) {
			t.Errorf("no line matches %q in:\n%s", want, &out)
		}
	}
	log.Reset()
	_, err = dataset{rows: 4000, seed: 1}.ensure(t.Context(), folder, []workload{{script: "'bids'"}}, &log)
	if err != nil || log.Len() > 0 {
		t.Errorf("the data was not reused: %v %s", err, &log)
	}

	_, pinErr := pinToOneCore()
	file := filepath.Join(folder, "results.json")
	err = bench(t.Context(), []string{
		"-binary", binary, "-python=absent", "-rows=4000", "-runs=1", "-more-files=3", fmt.Sprint("-one-core=", pinErr == nil),
		"-data", folder, "-results", file, "q12",
	}, &out, &log)
	if err != nil || !strings.Contains(log.String(), "no answer is checked") {
		t.Fatalf("without peers, got the error %v and the log %s", err, &log)
	}
	all, err := readResults(file)
	if err != nil {
		t.Fatal(err)
	}
	if r := all.Workloads[0]; r.InputRows != 3680 || r.MoreFiles.InputRows != 3*3680 || pinErr == nil && r.OneCore.InputRows != 3680 {
		t.Errorf("got %+v, with more files %+v, and on one core %+v", r.figures, r.MoreFiles, r.OneCore)
	}
}

func TestWrongUsage(t *testing.T) {
	for args, want := range map[string]string{
		"yaho": `"yahoo"`, "-runs=0": "at least 1", "absent.sql": "absent.sql", "-peers=sprak": `"spark"`, "-redraw": "needs both",
		"-peers=spark -python=absent":   "not installed",
		"-results=r.json -page=main.go": "add the lines <!-- from r.json -->",
	} {
		if err := bench(t.Context(), strings.Fields(args), io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", args, err, want)
		}
	}
}

func TestOneBidInTenIsRedelivered(t *testing.T) {
	id, distinct := dataset{seed: 1}.bids()[0], map[int64]bool{}
	for row := range int64(10_000) {
		distinct[id.number(row)] = true
	}
	if len(distinct) != 9000 {
		t.Errorf("10000 rows hold %d bids, want 9000", len(distinct))
	}
}

func TestPeakIsNotInherited(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the peak is inherited on Linux")
	}
	const size = 256 << 20
	ballast := bytes.Repeat([]byte{1}, size)
	direct := exec.CommandContext(t.Context(), "true")
	if err := direct.Run(); err != nil {
		t.Fatal(err)
	}
	launched, err := measure(t.Context(), t.TempDir(), "", []string{"true"})
	runtime.KeepAlive(ballast)
	t.Logf("the peak of true is %d MiB as a child, and %d MiB through the launcher",
		peakBytes(direct.ProcessState)>>20, launched.PeakBytes>>20)
	if err != nil || launched.PeakBytes <= 0 || launched.PeakBytes > size/2 {
		t.Errorf("got a peak of %d bytes (%v) under a parent that holds %d", launched.PeakBytes, err, size)
	}
}
