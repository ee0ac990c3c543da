package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// saltedScript uses values from the environment in a key, in an aggregate whose signature is truncated,
// and in the addresses of its source and its sink.
const saltedScript = `
	CREATE TABLE s (a STRING) USING csv OPTIONS (path '${env:FOLDER}', header false);
	CREATE TABLE o USING delta OPTIONS (path '${env:OUTPUT}', outputMode 'complete', queryName '${env:OUTPUT}');
	INSERT INTO o SELECT sha2(concat(a, '${env:SALT}'), 256) AS h, count(*) AS n, max(length(concat(a, '${env:LONG}'))) AS m,
		count_if(CAST(a AS BINARY) = CAST('${env:SALT}' AS BINARY)) AS same FROM STREAM(s) GROUP BY 1`

var saltedValues = map[string]string{
	"FOLDER": "hunter2-in", "OUTPUT": "./hunter2-out/", "SALT": `hunter2 "s@lt"`, "LONG": "hunter2" + strings.Repeat("0123456789", 20),
}

type saltedProject struct {
	*project
	output strings.Builder
}

func newSaltedProject(t *testing.T) *saltedProject {
	p := &saltedProject{project: newProject(t, saltedScript)}
	check(t, os.Symlink("in", p.path(saltedValues["FOLDER"])))
	for name, value := range saltedValues {
		t.Setenv(name, value)
	}
	literal := os.Expand(saltedScript, func(name string) string { return saltedValues[strings.TrimPrefix(name, "env:")] })
	check(t, os.WriteFile(p.path("literal.sql"), []byte(literal), 0o666))
	return p
}

func (p *saltedProject) run(status int, args ...string) string {
	p.t.Helper()
	command := exec.Command("arrowstream", args...)
	command.Dir = p.dir
	out, _ := command.CombinedOutput() // The exit status is checked below.
	if command.ProcessState.ExitCode() != status {
		p.t.Fatalf("%s exits with %d, want %d:\n%s", args, command.ProcessState.ExitCode(), status, out)
	}
	p.output.Write(out)
	return string(out)
}

// add runs a script over one more row, and checks the total count.
func (p *saltedProject) add(script, want string) {
	p.t.Helper()
	p.deliver("x\n")
	p.run(0, "run", script, "--checkpoint=checkpoint", "--trigger=available-now", "--progress=progress", "--log-format=json")
	if got := p.run(0, "sql", "SELECT n FROM delta.`${env:OUTPUT}`", "--format=csv"); got != "n\n"+want+"\n" {
		p.t.Fatalf("after %s the result is %q, want %s", script, got, want)
	}
}

func TestAValueFromTheEnvironmentIsNeitherShownNorStored(t *testing.T) {
	p := newSaltedProject(t)
	p.add("pipeline.sql", "1")
	p.add("pipeline.sql", "2")
	if plan := p.run(0, "explain", "pipeline.sql"); !strings.Contains(plan, "concat(a, '${env:SALT}')") {
		t.Errorf("the plan is %s", plan)
	}
	p.run(0, "checkpoint", "inspect", "checkpoint")
	p.run(0, "checkpoint", "verify", "checkpoint")
	p.run(0, "checkpoint", "check", "checkpoint", "pipeline.sql")
	p.run(0, "sql", "EXPLAIN SELECT concat(string(id), '${env:SALT}') FROM range(1)")
	p.run(1, "sql", "SELECT CAST(concat(string(id), '${env:SALT}') AS INT) FROM range(1)")
	p.run(2, "sql", "SELECT * FROM csv.`${env:SALT}`")
	p.run(0, "sql", "CREATE TABLE s (a INT) USING json OPTIONS (path '${env:FOLDER}'); SELECT a FROM s")
	t.Setenv("SALT", "hunter2 changed")
	refusal := p.run(2, "run", "pipeline.sql", "--checkpoint=checkpoint", "--trigger=available-now")
	if !strings.Contains(refusal, "the key") {
		t.Errorf("a changed key gives %s", refusal)
	}

	texts := map[string]string{"the output": p.output.String()}
	for _, root := range []string{"checkpoint", "progress"} {
		check(t, filepath.WalkDir(p.path(root), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			texts[path] = string(content)
			return err
		}))
	}
	for place, text := range texts {
		// The other two are its start in Base64 and in hexadecimal.
		for _, trace := range []string{"hunter2", "aHVudGVy", "68756E746572"} {
			if strings.Contains(text, trace) {
				t.Errorf("%s has %s:\n%s", place, trace, text)
			}
		}
	}
}

// A script with the values written out stores them as they are, as the first release did for any.
func TestStateIsKeptWhereverAValueComesFrom(t *testing.T) {
	p := newSaltedProject(t)
	p.add("literal.sql", "1")
	p.add("pipeline.sql", "2")
	p.add("literal.sql", "3")
}

func TestAJobWhosePathsAreInTheEnvironmentCanBeMoved(t *testing.T) {
	p := newSaltedProject(t)
	moved := filepath.Join(t.TempDir(), "moved")
	for _, want := range []string{"1", "2", "3"} {
		if want == "2" {
			check(t, os.Rename(p.dir, moved))
			p.dir = moved
		}
		t.Setenv("FOLDER", p.path("in"))
		t.Setenv("OUTPUT", p.path("out"))
		p.add("pipeline.sql", want)
	}
	p.run(0, "checkpoint", "verify", "checkpoint")
}
