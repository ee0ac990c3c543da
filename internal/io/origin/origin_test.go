package origin

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOverlap(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("in/eu", 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("in", "link"); err != nil {
		t.Skip(err)
	}
	absolute, _ := filepath.Abs("in")
	for _, c := range []struct {
		stored, now       string
		sameRoot, overlap bool
	}{
		{"in", "./in/", true, true},
		{"in", absolute, true, true},
		{"in", "file://" + absolute, true, true},
		{"in", "link", true, true},
		{"in", "in/*.json", true, true},
		{"in/a*.json", "in/*.json", true, true},
		{"in/a*.json", "in/b*.json", true, false},
		{"in/*.json", "in/*.csv", true, false},
		{"in/*.json", "in/eu", false, false},
		{"in/**/*.json", "in/day=1/*.json", false, true},
		{"in/**/*.json", "in/eu", false, true},
		{"in/**/*.json", "in/eu/*.csv", false, false},
		{"in/**/*.json", "in/*.csv", true, false},
		{"in/**/a*.json", "in/**/b*.json", true, false},
		{"in/**/*.json", "in/_out/*.json", false, false},
		{"in", "in/eu", false, true},
		{"in/eu", "in/*", false, true},
		{"in", "in/_out", false, false},
		{"in", "inbox", false, false},
		{"s3a://bucket/in/", "S3://bucket/in", true, true},
		{"s3://bucket/in", "s3://other/in", false, false},
	} {
		stored, now := OfPath(c.stored, "checkpoint").Hashed(), OfPath(c.now, "checkpoint")
		if stored.SameRoot(now) != c.sameRoot || stored.Overlaps(now) != c.overlap || now.Overlaps(stored) != c.overlap {
			t.Errorf("%s and %s: same root %v, overlap %v", c.stored, c.now, stored.SameRoot(now), stored.Overlaps(now))
		}
	}
}

func TestAJobCanBeMovedWhole(t *testing.T) {
	stored := OfFolder("/jobs/a/in", nil, "/jobs/a/checkpoint").Hashed()
	if !stored.SameRoot(OfFolder("/srv/b/in", nil, "/srv/b/checkpoint")) {
		t.Error("the source is not known after a move with its checkpoint")
	}
	if !stored.SameRoot(OfFolder("/jobs/a/in", nil, "/var/checkpoint")) {
		t.Error("the source is not known after its checkpoint was moved")
	}
	if stored.SameRoot(OfFolder("/srv/b/in", nil, "/jobs/a/checkpoint")) {
		t.Error("another folder is taken for the source")
	}
}

func TestAStoredOriginRevealsNoName(t *testing.T) {
	stored, _ := json.Marshal(OfFolder("/jobs/secret", []string{"secret/*.json"}, "/jobs/checkpoint").Hashed())
	if strings.Contains(string(stored), "secret") || strings.Contains(string(stored), "jobs") {
		t.Errorf("it stores %s", stored)
	}
}
