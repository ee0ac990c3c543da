package main

import (
	"encoding/xml"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

const emptyPage = "above\n<!-- from r.json -->\nstale\n<!-- end of r.json -->\nbelow\n"

// redraw publishes results in a page, and returns the page's folder.
func redraw(t *testing.T, all results) (folder string, err error) {
	folder = t.TempDir()
	file, page := filepath.Join(folder, "figures", "r.json"), filepath.Join(folder, "page.md")
	writeFile(t, page, emptyPage)
	if err := all.write(file); err != nil {
		t.Fatal(err)
	}
	return folder, bench(t.Context(), []string{"-redraw", "-results", file, "-page", page}, io.Discard, io.Discard)
}

func TestAnAnswerThatDiffersFailsAndIsNotPublished(t *testing.T) {
	duckdb, spark := knownPeers[0], knownPeers[2]
	ours := ourAnswers{timed: "8 rows", drained: "9 rows"}
	answering := func(answer string) reply { return reply{Answer: answer, Seconds: []float64{1}} }
	for _, c := range []struct {
		peer  peer
		reply reply
		err   error
		want  string
	}{
		{spark, answering("8 rows"), nil, ""},
		{duckdb, answering("9 rows"), nil, ""},
		{spark, reply{Refused: "not supported"}, nil, ""},
		{spark, answering("9 rows"), nil, "w: Spark differs: arrowstream gave 8 rows, and Spark 9 rows"},
		{duckdb, answering("8 rows"), nil, "w: DuckDB differs: arrowstream gave 9 rows, and DuckDB 8 rows"},
		{spark, reply{}, errors.New("out of memory"), "w: Spark failed: out of memory"},
	} {
		folder, err := redraw(t, results{Workloads: []result{{
			Name: "w", figures: figures{Seconds: 1}, Peers: map[string]peerResult{c.peer.name: compareAnswer(c.peer, c.reply, c.err, ours)},
		}}})
		published := readFile(t, filepath.Join(folder, "page.md")) != emptyPage
		if published != (c.want == "") || published != (err == nil) || err != nil && !strings.HasSuffix(err.Error(), c.want) {
			t.Errorf("%s %+v: got the error %v and published=%t, want %q", c.peer.name, c.reply, err, published, c.want)
		}
	}
}

func TestALossIsShownLikeAGain(t *testing.T) {
	against := func(name string, theirs peerResult) result {
		return result{Name: name, figures: figures{Seconds: 2, PeakMiB: 70}, Peers: map[string]peerResult{"spark": theirs}}
	}
	folder, err := redraw(t, results{
		Date: "2026-01-02", Processor: "Z80", Cores: 2, Rows: 100, Seed: 1, Runs: 3, JVMRuns: 1, Versions: map[string]string{"spark": "4"},
		Workloads: []result{
			against("won", peerResult{32, equal, ""}),
			against("<lost>", peerResult{0.5, equal, ""}),
			against("alone", peerResult{Outcome: refused}),
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	want := strings.ReplaceAll(`above
<!-- from r.json -->
![How many times as fast arrowstream is](figures/r.svg)

| workload | seconds | peak MiB | Spark seconds | times as fast |
| --- | ---: | ---: | ---: | ---: |
| 'won' | 2.00 | 70 | 32.00 | 16.0 |
| '<lost>' | 2.00 | 70 | 0.50 | 0.25 |
| 'alone' | 2.00 | 70 | refused |  |

| against | workloads, with equal answers | times as fast: geometric mean | least |
| --- | ---: | ---: | ---: |
| Spark 4 | 2 | 2.0 | 0.25 |

Measured on 2026-01-02, on 2 cores of Z80, with '-rows 100 -seed 1 -runs 3 -jvm-runs 1'.
<!-- end of r.json -->
below
`, "'", "`")
	if got := readFile(t, filepath.Join(folder, "page.md")); got != want {
		t.Errorf("got the page\n%s\nwant\n%s", got, want)
	}

	var chart struct {
		Rects []struct {
			X     float64 `xml:"x,attr"`
			Width string  `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(readFile(t, filepath.Join(folder, "figures", "r.svg"))), &chart); err != nil || len(chart.Rects) != 4 {
		t.Fatalf("got %+v (%v), want a background, a legend and two bars", chart, err)
	}
	if won, lost := chart.Rects[2], chart.Rects[3]; lost.X != 164 || lost.Width != "176.0" || won.X != 164+176 || won.Width != "352.0" {
		t.Errorf("got the bars %+v and %+v, want the gain to begin where the loss ends, and be twice as long", won, lost)
	}
}
