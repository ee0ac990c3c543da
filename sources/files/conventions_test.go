package files

import (
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
)

func TestATableKeepsItsConventions(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", "1,250;01/02/2024\n", 0)
	put(t, dir, "b", "12,5;13/02/2024\n", 1)
	s := start(t, Source{Format: CSV, Path: dir, Schema: "price DOUBLE, day DATE"}, streaming)
	s.expect(`[1.25,"2024-02-01 [12.5,"2024-02-13`)
	if !slices.Contains(s.at.Notes, conventionsNote) {
		t.Errorf("the offset names only the notes %v", s.at.Notes)
	}

	s.restart()
	put(t, dir, "c", "1.250;03/04/2024\n", 2)
	s.expect(`[1250.0,"2024-04-03`)

	put(t, dir, "d", "7;03/04/2024\n12.50;03/04/2024\n", 3)
	logged := s.plan()
	_, err := s.read(logged)
	check.Error(t, err,
		"d:2:1: the decimal mark of `12.50` is \".\", but this table's is \",\", as in b\n\thint: set the option decimalSeparator")
	s.source.DecimalSeparator = "."
	s.restart()
	if got := s.run(logged); got != `[7.0,"2024-04-03 [12.5,"2024-04-03` {
		t.Errorf("with the option, the batch gives %s", got)
	}
}

func TestSparksReadingDecidesWhereNoValueDoes(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", "1.250;x\n", 0)
	s := start(t, Source{Format: CSV, Path: dir, Schema: "price DOUBLE, item STRING", Separator: ";"}, streaming)
	s.expect(`[1.25,"x`)
	put(t, dir, "b", "1,5;x\n", 1)
	_, err := s.read(s.plan())
	check.Error(t, err, "as in the rows already read")
}

func TestABatchThatRunsAgainIgnoresLaterDecisions(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", `{"T":1}`, 0)
	put(t, dir, "b", `{"t":2,"T":3}`, 1)
	put(t, dir, "c", `{"T":4}`, 2)
	s := start(t, Source{Format: JSON, Path: dir, Schema: "t INT", MaxFilesPerTrigger: 1}, streaming)
	for range 2 {
		s.expect("[1]", "[2]", "[null]")
		s.at = sources.Offset{}
		s.restart()
	}
}

func TestACheckpointWithoutConventionsResumes(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", "1;x\n", 0)
	s := start(t, Source{Format: CSV, Path: dir, Schema: "price DOUBLE, item STRING", Separator: ";"}, streaming)
	s.expect(`[1.0,"x`)
	delete(s.request.Notes.(memoryNotes), conventionsNote)
	s.at.Notes = nil
	s.restart()
	put(t, dir, "b", "1,5;y\n", 1)
	s.expect(`[1.5,"y`)
}

func TestAFieldTooLongToBeFoundStopsTheQuery(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "f", "1,a\n2,\""+strings.Repeat("some words\n", 30_000)+"\"\n3,c\n", 0)
	s := start(t, Source{Format: CSV, Path: dir, Schema: "id INT, note STRING"}, sources.Request{})
	s.reader.(*static).decoding.lines.SplitBytes = 100_000
	_, err := s.read(s.plan())
	check.Error(t, err, "f:2:1: the record is too long to be found across lines\n\thint: set multiLine to true")
}
