//go:build interop

package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnswersAreComparedWithDuckDBs(t *testing.T) {
	const (
		bids      = "CREATE TABLE bids USING parquet OPTIONS (path 'bids', maxFilesPerTrigger 10);"
		appending = bids + "CREATE TABLE result USING parquet OPTIONS (path 'result'); " +
			"INSERT INTO result SELECT auction, bidder, ts FROM STREAM(bids)"
		updating = bids + "CREATE TABLE result USING noop OPTIONS (outputMode 'update'); " +
			"INSERT INTO result SELECT channel, avg(price) AS mean FROM STREAM(bids) GROUP BY 1"
	)
	folder := t.TempDir()
	file := filepath.Join(folder, "results.json")
	args := []string{"-peers=duckdb", "-rows=20000", "-runs=1", "-data", folder, "-results", file, "standard", "nexmark"}
	want := map[string]outcome{"tiny-batches": "", "q12": ""} // DuckDB has no query for these two
	if err := os.Mkdir(filepath.Join(folder, "duckdb"), 0o777); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		ours, theirs string
		want         outcome
	}{
		"reordered":   {appending, "SELECT auction, bidder, ts FROM 'bids/*.parquet' ORDER BY price", equal},
		"row-missing": {appending, "SELECT auction, bidder, ts FROM 'bids/*.parquet' OFFSET 1", differs},
		"one-value": {
			appending, "SELECT auction, bidder, ts + to_microseconds((row_number() OVER () = 7)::INT) FROM 'bids/*.parquet'", differs,
		},
		"swapped":      {appending, "SELECT bidder, auction, ts FROM 'bids/*.parquet'", differs},
		"last-update":  {updating, "-- key: channel\nSELECT channel, avg(price) AS mean FROM 'bids/*.parquet' GROUP BY 1", equal},
		"first-update": {updating, "-- key: channel\nSELECT channel, avg(price) AS mean FROM 'bids/000*.parquet' GROUP BY 1", differs},
		"broken":       {appending, "SELECT prise FROM 'bids/*.parquet'", failed},
	} {
		writeFile(t, filepath.Join(folder, name+".sql"), c.ours)
		writeFile(t, filepath.Join(folder, "duckdb", name+".sql"), c.theirs)
		args, want[name] = append(args, filepath.Join(folder, name+".sql")), c.want
	}
	failure := bench(t.Context(), args, io.Discard, io.Discard)
	if failure == nil || !strings.Contains(failure.Error(), "row-missing: DuckDB differs: arrowstream gave 20000 rows") {
		t.Errorf("got the error %v, want one for each wrong answer", failure)
	}
	all, err := readResults(file)
	if err != nil {
		t.Fatal(err, failure)
	}
	for _, r := range all.Workloads {
		outcome, listed := want[r.Name]
		if !listed {
			outcome = equal
		}
		if got := r.Peers["duckdb"]; r.Error != "" || got.Outcome != outcome || strings.HasPrefix(got.Detail, "0 rows") {
			t.Errorf("%s: got %+v %s, want the outcome %q and some rows", r.Name, got, r.Error, outcome)
		}
	}
}
