package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/fixture"
)

// projectHere returns the project in the current directory, to which the given number of files has been delivered.
func projectHere(t *testing.T, files int) *project {
	return &project{t: t, dir: ".", home: ".", files: files}
}

// The backup is of a checkpoint that was rolled back, and the output has files of both incarnations.
// The checkpoint itself is gone.
func TestFormatOfABackup(t *testing.T) {
	fixture.Check(t, "backup", func(t *testing.T) {
		p := projectHere(t, 0)
		check(t, os.Mkdir("in", 0o777))
		check(t, os.WriteFile("pipeline.sql", []byte(`CREATE TABLE words (word STRING) USING csv OPTIONS (path 'in', header false);
			CREATE TABLE firsts USING text OPTIONS (path '${out}');
			INSERT INTO firsts SELECT DISTINCT ON (word) word FROM STREAM(words)`), 0o666))
		p.deliver("tea\n")
		p.finish()
		p.deliver("jam\n")
		p.finish()
		p.expect(".", "checkpoint", "rollback", "checkpoint", "--to=0")
		p.finish()
		p.expect(".", "checkpoint", "backup", "checkpoint", "backup")
		for _, name := range []string{"checkpoint", filepath.Join("in", "1.csv"), filepath.Join("in", "2.csv")} {
			check(t, os.RemoveAll(name))
		}
	}, func(t *testing.T) {
		p := projectHere(t, 2)
		p.expect(".", "checkpoint", "verify", "backup")
		p.expect(".", "checkpoint", "restore", "backup", "checkpoint")
		p.deliver("tea\njam\nbun\n")
		p.finish()
		// The rollback wrote jam again.
		p.expect("^value,times\nbun,1\njam,2\ntea,1\n$",
			"sql", "--format=csv", "SELECT value, count(*) AS times FROM text.`out` GROUP BY 1 ORDER BY 1")
	})
}
