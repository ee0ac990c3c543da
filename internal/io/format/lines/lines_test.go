package lines_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

func TestMain(m *testing.M) { formattest.Main(m) }

// readText returns the lines of data, and the problems reported.
func readText(t *testing.T, data string, splitBytes int64) (got, problems []string, err error) {
	scan := formattest.Scan(t, formattest.Schema(t, "value STRING"))
	scan.Malformed = func(err error) { problems = append(problems, err.Error()) }
	scan.Warn = scan.Malformed
	reader := lines.NewReader(scan, lines.Plain(lines.Syntax{}), lines.Options{SplitBytes: splitBytes, ReplaceInvalid: true})
	rows, err := formattest.Read(reader, formattest.File(data))
	for _, row := range rows {
		if err := json.Unmarshal([]byte(row), &[]any{&row}); err != nil {
			t.Fatal(err)
		}
		got = append(got, row)
	}
	return got, problems, err
}

func TestEveryLineIsReadOnceAndPlaced(t *testing.T) {
	lineEnd := regexp.MustCompile("\r\n|\r|\n")
	pieces := []string{"a", "é", "\n", "\r\n", "\r", "\xff", strings.Repeat("x", 1021)}
	rapid.Check(t, func(r *rapid.T) {
		data := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(r, "pieces"), "")
		want := lineEnd.Split(data, -1)
		if last := len(want) - 1; want[last] == "" {
			want = want[:last]
		}
		var wantProblems []string
		for i, line := range want {
			if lead, _, found := strings.Cut(line, "\xff"); found {
				wantProblems = append(wantProblems, fmt.Sprintf("f:%d:%d", i+1, len([]rune(lead))+1))
			}
			want[i] = strings.ToValidUTF8(line, "\uFFFD")
		}
		mark := rapid.SampledFrom([]string{"", "\uFEFF"}).Draw(r, "mark")
		got, problems, err := readText(t, mark+data, rapid.Int64Range(1, 3000).Draw(r, "splitBytes"))
		for i, problem := range problems {
			problems[i], _, _ = strings.Cut(problem, ": ")
		}
		if err != nil || !slices.Equal(got, want) || !slices.Equal(problems, wantProblems) {
			r.Fatalf("got %q, %q, %v\nwant %q, %q", got, problems, err, want, wantProblems)
		}
	})
}

func TestLineEndAtTheEdgeOfARead(t *testing.T) {
	for length := 128<<10 - 2; length <= 128<<10; length++ {
		for _, end := range []string{"\r", "\r\n", "\n"} {
			long := strings.Repeat("x", length)
			for _, splitBytes := range []int64{0, 100_000} {
				if got, _, err := readText(t, long+end+"y", splitBytes); err != nil || !slices.Equal(got, []string{long, "y"}) {
					t.Errorf("%d bytes and %q: got %d lines, %v", length, end, len(got), err)
				}
			}
		}
	}
}

func TestRefusesWhatIsNotText(t *testing.T) {
	for data, want := range map[string]string{
		"\x1f\x8b\x08\x00":                    "f: [FAILED_READ_FILE.NO_HINT] the compressed data is cut short",
		"\x28\xb5\x2f\xfd\x00":                "cut short",
		"\xfd7zXZ\x00":                        "compressed with xz",
		"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR": "the file is binary",
		"a\x00,\x00b\x00":                     "UTF-16",
		"PAR1\x15\x04\x15\x10":                "USING parquet",
		"short\n" + strings.Repeat("x", lines.MaxRecordBytes+1<<20): "f:2:1: [FAILED_READ_FILE.NO_HINT] the record is longer than 64 MiB",
	} {
		if _, _, err := readText(t, data, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.10q: got %v, want %s", data, err, want)
		}
	}
}

func BenchmarkText(b *testing.B) {
	file := formattest.File(strings.Repeat("the quick brown fox jumps over the lazy dog\n", 100_000))
	formattest.Benchmark(b, file, formattest.Schema(b, "value STRING"), []int{0}, func(scan format.Scan) format.Reader {
		return lines.NewReader(scan, lines.Plain(lines.Syntax{}), lines.Options{})
	})
}
