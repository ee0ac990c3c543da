package deltalog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func propertiesOf(list string) map[string]string {
	set := map[string]string{}
	for entry := range strings.FieldsSeq(list) {
		key, value, _ := strings.Cut(entry, "=")
		set["delta."+key] = value
	}
	return set
}

func TestANewTableGetsTheLowestProtocolThatServes(t *testing.T) {
	const legacy = "appendOnly invariants"
	for list, want := range map[string]string{
		"":                              "{1 2 [] []}",
		"enableDeletionVectors=false":   "{1 2 [] []}",
		"constraints.a=true":            "{1 3 [] []}",
		"enableChangeDataFeed=true":     "{1 4 [] []}",
		"columnMapping.mode=id":         "{2 5 [] []}",
		"minWriterVersion=4":            "{1 4 [] []}",
		"enableInCommitTimestamps=true": "{1 7 [] [" + legacy + " inCommitTimestamp]}",
		"feature.timestampNtz=enabled":  "{3 7 [timestampNtz] [" + legacy + " timestampNtz]}",
		"enableInCommitTimestamps=true columnMapping.mode=name": "{2 7 [] [" + legacy + " columnMapping inCommitTimestamp]}",
		"enableDeletionVectors=true columnMapping.mode=name": "{3 7 [columnMapping deletionVectors] [" +
			legacy + " columnMapping deletionVectors]}",
	} {
		next, err := newSnapshot(WithFiles).Evolve(Change{Schema: fieldOf(t, "id INT"), Set: propertiesOf(list)})
		check.OK(t, err)
		if got := fmt.Sprint(*next.Protocol); got != want || len(next.Actions) != 2 {
			t.Errorf("%s: got %s in %d actions, want %s", list, got, len(next.Actions), want)
		}
	}
}

func TestEvolvingAnExistingTable(t *testing.T) {
	log := newLog(t, "table")
	s, err := log.Latest(t.Context(), WithFiles)
	check.OK(t, err)
	evolve := func(change Change) {
		t.Helper()
		next, err := s.Evolve(change)
		check.OK(t, err)
		actions, err := log.Stamp(t.Context(), s, Info{}, next.Actions)
		check.OK(t, err)
		commit, err := log.Write(t.Context(), s.Version+1, actions)
		check.OK(t, err)
		check.OK(t, log.Apply(s, commit))
	}
	if next, err := s.Evolve(Change{Schema: s.Schema, Unset: []string{"absent"}}); err != nil || next.Actions != nil {
		t.Errorf("no change gave %v, %v", next.Actions, err)
	}
	if _, err := s.Evolve(Change{Set: propertiesOf("columnMapping.mode=id")}); err == nil {
		t.Error("the table's files have no ids, and it was mapped by id")
	}
	evolve(Change{Set: propertiesOf("columnMapping.mode=name enableInCommitTimestamps=true")})
	enabled := s.inCommitTime
	evolve(Change{Set: map[string]string{"Owner": "me"}})
	want := fmt.Sprintf("map[Owner:me delta.columnMapping.maxColumnId:1 delta.columnMapping.mode:name delta.enableInCommitTimestamps:true "+
		"delta.inCommitTimestampEnablementTimestamp:%d delta.inCommitTimestampEnablementVersion:1]", enabled.UnixMilli())
	got := fmt.Sprint(s.Metadata.Configuration)
	if got != want || s.Schema.Parts[0].physical != "id" || s.inCommitTime.Sub(enabled) < time.Millisecond {
		t.Errorf("got %s and %s at %s", got, s.Schema, s.inCommitTime)
	}
	if _, err := s.Evolve(Change{Unset: []string{mappingMode}}); err == nil {
		t.Error("column mapping was turned off")
	}
}
