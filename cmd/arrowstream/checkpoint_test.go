package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const copyNumbers = `
CREATE TABLE numbers (n INT) USING csv OPTIONS (path 'in', maxFilesPerTrigger 50);
CREATE TABLE copies USING parquet OPTIONS (path 'out');
INSERT INTO copies SELECT n FROM STREAM(numbers)`

// expect runs the command in the project's folder, and returns the groups of a pattern that it must print.
func (p *project) expect(pattern string, args ...string) []string {
	p.t.Helper()
	command := exec.CommandContext(p.t.Context(), "arrowstream", args...)
	command.Dir = p.dir
	out, err := command.CombinedOutput()
	match := regexp.MustCompile(pattern).FindStringSubmatch(string(out))
	if match == nil || (err != nil) != strings.HasPrefix(pattern, "error") {
		p.t.Fatalf("%s: %v\n%s\nwant %s", args, err, out, pattern)
	}
	return match[1:]
}

func (p *project) glob(pattern string) []string {
	paths, err := filepath.Glob(p.path(pattern))
	check(p.t, err)
	if len(paths) == 0 {
		p.t.Fatalf("there is no %s", pattern)
	}
	return paths
}

func (p *project) expectCopies() {
	p.t.Helper()
	p.finish()
	p.expect(fmt.Sprintf(`(?m)^%d,%[1]d$`, p.files), "sql", "SELECT count(*), count(DISTINCT n) FROM parquet.`out`", "--format=csv")
}

func TestBackupsAndRollbacksKeepTheFilesAlreadyRead(t *testing.T) {
	p := newProject(t, copyNumbers)
	for n := range 400 {
		p.deliver(fmt.Sprintln(n))
	}
	p.expectCopies()
	p.expect("after batch 7", "checkpoint", "backup", "checkpoint", "backup")
	for _, path := range p.glob("checkpoint/sources/*/files-*") {
		check(t, os.Remove(path))
	}
	to := p.expect(`error.*files-\w+: .*missing\n.*rollback checkpoint --to (\d)\n`,
		"run", "pipeline.sql", "--checkpoint=checkpoint", "--trigger=once")[0]
	p.expect("Rolled", "checkpoint", "rollback", "checkpoint", "--to", to)
	for _, path := range p.glob("out/part-000000000[^0-" + to + "]-*") {
		check(t, os.Remove(path))
	}
	p.expectCopies()

	check(t, os.RemoveAll(p.path("checkpoint")))
	p.expect("after batch 7", "checkpoint", "restore", "backup", "checkpoint")
	p.deliver("400\n")
	p.expectCopies()
}

func TestARollbackDoesNotHideABatchThatWasNeverPublished(t *testing.T) {
	p := newProject(t, copyNumbers)
	p.deliver("0\n")
	p.expectCopies()
	before := p.glob("out/.arrowstream-*")[0]
	p.deliver("1\n")
	p.expectCopies()
	// This is what a crash after batch 1's commit leaves, once its staging folder has been cleared away.
	check(t, os.Rename(p.glob("out/.arrowstream-*")[0], before))
	check(t, os.Remove(p.glob("out/part-0000000001-*")[0]))

	p.expect("Rolled", "checkpoint", "rollback", "checkpoint", "--to", "1")
	p.expect(`error.*rows of batch 1 are missing\n.*rollback checkpoint --to 0\n`,
		"run", "pipeline.sql", "--checkpoint=checkpoint", "--trigger=once")
	p.expect("Rolled", "checkpoint", "rollback", "checkpoint", "--to", "0")
	p.expectCopies()
}
