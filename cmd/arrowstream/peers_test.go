//go:build interop && unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/arrowstream/arrowstream/internal/io/objstore/servertest"
)

// TestPeers needs python3 with deltalake, pyarrow and pyspark, and the folder of Delta's jars in ARROWSTREAM_DELTA_JARS.
func TestPeers(t *testing.T) {
	lake, err := filepath.Abs("testdata/peers/lake.py")
	check(t, err)
	outside := os.Getenv("ARROWSTREAM_OUTSIDE_DATA")
	testscript.Run(t, testscript.Params{
		Dir:       "testdata/peers",
		Cmds:      map[string]func(*testscript.TestScript, bool, []string){"same": same},
		Condition: func(string) (bool, error) { return outside != "", nil },
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "LAKE="+lake, "OUTSIDE="+outside, "SPARK_LOCAL_IP=127.0.0.1", "TZ=UTC", "HOME="+env.WorkDir)
			env.Setenv("ARROWSTREAM_DELTA_JARS", os.Getenv("ARROWSTREAM_DELTA_JARS"))
			env.Setenv("PYTHONDONTWRITEBYTECODE", "1") // lake.py imports its neighbour.
			return nil
		},
	})
}

// same is the script command "same TABLE TABLE ROWS". The second may have its columns in another order.
func same(ts *testscript.TestScript, _ bool, args []string) {
	query := func(format, sql string) []string {
		ts.Check(ts.Exec("arrowstream", "sql", "--format", format, sql))
		return strings.Split(strings.TrimSpace(ts.ReadFile("stdout")), "\n")
	}
	columns := query("csv", "SELECT * FROM "+args[0]+" LIMIT 0")[0]
	first, second := query("jsonl", "SELECT * FROM "+args[0]), query("jsonl", "SELECT "+columns+" FROM "+args[1])
	slices.Sort(first)
	slices.Sort(second)
	if !slices.Equal(first, second) || fmt.Sprint(len(first)) != args[2] {
		ts.Fatalf("got %d rows\n%s\nand\n%s", len(first), strings.Join(first, "\n"), strings.Join(second, "\n"))
	}
}

func TestWritersShareADeltaTableOnMinIO(t *testing.T) {
	server := servertest.MinIO(t)
	server.Setenv(t)
	shareTable(t, server.Address)
}
