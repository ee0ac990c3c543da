package files

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/arrival"
)

var bounded = sources.Request{Streaming: true, Bounded: true}

func (s *driver) stops(parts ...string) {
	s.Helper()
	_, err := s.reader.Next(s.Context(), s.at)
	check.Error(s, err, parts...)
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

func TestAFileThatChangesStopsTheStream(t *testing.T) {
	long := strings.Repeat("x", 2*blockBytes)
	for _, change := range [][2]string{{"1\n", "2\n"}, {"1\n", "1\n2\n"}, {"1\n2\n", "3\n"}, {long + "1" + long, long + "2" + long}} {
		for _, request := range []sources.Request{streaming, bounded} {
			dir := t.TempDir()
			put(t, dir, "export", change[0], 0)
			s := start(t, Source{Format: Text, Path: dir}, request)
			s.run(s.plan())
			put(t, dir, "export", change[1], 1)
			if request.Bounded {
				s.restart()
			}
			s.stops(filepath.Join(dir, "export"), "new rows would be lost")
			s.stops("new rows would be lost")

			check.OK(t, os.Rename(filepath.Join(dir, "export"), filepath.Join(dir, "renamed")))
			s.restart()
			s.expect(strings.Join(strings.Fields(change[1]), " "), "")
		}
	}
}

func TestTouchingOrCopyingFilesChangesNothing(t *testing.T) {
	dir, moved := t.TempDir(), t.TempDir()
	const files = 3 * recentBytes / digestBytes // some are then in notes
	for i := range files {
		put(t, dir, fmt.Sprint(i), "row", i)
	}
	s := start(t, Source{Format: Text, Path: dir, MaxFilesPerTrigger: files / 4}, streaming)
	for range 4 {
		s.run(s.plan())
	}
	put(t, dir, "0", "row", 1000)
	s.expect("")

	check.OK(t, os.CopyFS(moved, os.DirFS(dir)))
	s.source.Path = moved
	s.restart()
	s.expect("")
	put(t, moved, "new", "new", 0)
	s.expect("new", "")
	s.restart()
	s.expect("")
	if len(s.reader.(*stream).touched) > 0 || s.warnings != nil {
		t.Errorf("the copies were checked again after a restart, or there are warnings: %v", s.warnings)
	}
	put(t, moved, "1", "ROW", 2000)
	s.stops("changed or replaced")
}

func TestAFileThatWasEmptyIsReadOnceItHasRows(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", "", 0)
	s := start(t, Source{Format: Text, Path: dir}, streaming)
	s.expect("", "")
	put(t, dir, "a", "1", 1)
	s.expect("1", "")
	put(t, dir, "a", "2", 2)
	s.stops("changed or replaced")
}

func TestShortDigestsStillStandForTheirFiles(t *testing.T) {
	dir := t.TempDir()
	short := func(file name) []byte {
		put(t, dir, string(file), "old", 0)
		d := digestOf(entry{Name: file, Size: 3})
		return d[:shortDigestBytes]
	}
	noted, recent := short("noted"), short("recent")
	put(t, dir, "last", "old", 0)
	s := start(t, Source{Format: Text, Path: dir}, streaming)
	check.OK(t, s.request.Notes.Put(t.Context(), noteName(noted), noted))
	s.at.Position = []byte(`{"logOffset":2}`)
	s.at.Memo = fmt.Appendf(nil, `{"notes":[{"name":%q,"files":1}],"recent":%q,"batch":[{"name":"last","size":3,"modified":1}]}`,
		noteName(noted), base64.StdEncoding.EncodeToString(recent))
	for round := range 2 { // the second merges the old note into a new one
		for i := range recentBytes / digestBytes {
			put(t, dir, fmt.Sprint(round, "-", i), "", 1)
		}
		s.expect("", "")
	}
	s.restart()
	s.expect("")
	put(t, dir, "noted", "older", 0)
	s.stops("has grown")
}

// openWriter starts a file, and skips the test where open files cannot be told.
func openWriter(t *testing.T, dir, name, content string) *os.File {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666)
	check.OK(t, err)
	t.Cleanup(func() { _ = file.Close() })
	_, err = file.WriteString(content)
	check.OK(t, err)
	if arrival.UseOf(file.Name()) == arrival.Unknown {
		t.Skip("this system cannot tell whether a file is open")
	}
	return file
}

func TestAFileIsTakenOnceItIsClosed(t *testing.T) {
	for _, request := range []sources.Request{streaming, bounded} {
		dir := t.TempDir()
		writer := openWriter(t, dir, "slow", "1\n")
		put(t, dir, "whole", "whole", 1e9)
		s := start(t, Source{Format: Text, Path: dir, MaxFilesPerTrigger: 1}, request)
		s.reader.(*stream).writerWait = 0
		s.expect("whole", "", "")
		if len(s.warnings) != 1 {
			t.Fatalf("got the warnings %v, want one", s.warnings)
		}
		check.Error(t, s.warnings[0], "open for writing")
		_, err := writer.WriteString("2\n")
		check.OK(t, errors.Join(err, writer.Close()))
		if request.Bounded {
			s.restart()
		}
		s.expect("1 2", "")
	}
}

func TestABoundedStreamWaitsForAWriter(t *testing.T) {
	dir := t.TempDir()
	writer := openWriter(t, dir, "slow", "1\n")
	s := start(t, Source{Format: Text, Path: dir}, bounded)
	s.reader.(*stream).writerWait = time.Hour
	time.AfterFunc(3*writerPoll, func() {
		_, _ = writer.WriteString("2\n") // the rows show a failure
		_ = writer.Close()
	})
	s.expect("1 2", "")
}

func TestAJoinedTableIsReadWhenItIsWhole(t *testing.T) {
	for _, begun := range []string{"", "1\n"} {
		dir := t.TempDir()
		writer := openWriter(t, dir, "table", begun)
		s := start(t, Source{Format: Text, Path: dir}, sources.Request{Followed: true})
		version := s.plan()
		s.reader.(*static).waited = writerTimeout
		_, err := s.read(version)
		check.Error(t, err, "is open for writing")

		s.reader.(*static).waited = -time.Hour
		time.AfterFunc(3*writerPoll, func() {
			_, _ = writer.WriteString("1\n2\n"[len(begun):]) // the rows show a failure
			_ = writer.Close()
		})
		s.expect("1 2")
	}
}

func TestAJoinedFileMayBeReplacedAtTheSameSizeAndTime(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only the size and the time tell a change here")
	}
	dir := t.TempDir()
	put(t, dir, "table", "old", 0)
	put(t, dir, ".next", "new", 0)
	s := start(t, Source{Format: Text, Path: dir}, sources.Request{Followed: true})
	before := s.plan()
	check.OK(t, os.Rename(filepath.Join(dir, ".next"), filepath.Join(dir, "table")))
	if after := s.plan(); string(after.Position) == string(before.Position) {
		t.Error("the table is still at its old version")
	}
}

func TestCleanSourceLeavesWhatWasAddedAfterTheReading(t *testing.T) {
	dir := t.TempDir()
	for i, name := range []string{"reopened", "replaced", "untouched"} {
		put(t, dir, name, "1", i)
	}
	s := start(t, Source{Format: Text, Path: dir, CleanSource: "delete"}, streaming)
	to := s.plan()
	_, err := s.read(to)
	check.OK(t, err)
	put(t, dir, "replaced", "2", 1)
	writer := openWriter(t, dir, "reopened", "")
	check.OK(t, s.reader.Commit(t.Context(), to))
	if !exists(dir, "reopened") || !exists(dir, "replaced") || exists(dir, "untouched") {
		t.Error("a file that is open or has changed is gone, or one that is neither is left")
	}
	check.OK(t, writer.Close())
	s.restart()
	check.OK(t, s.reader.Commit(t.Context(), to))
	if exists(dir, "reopened") || !exists(dir, "replaced") {
		t.Error("the file that was closed unchanged is left, or the one that was replaced is gone")
	}
}

func TestCleanSourceKeepsTheOnlyCopyOfWhatWasNotRead(t *testing.T) {
	for name, c := range map[string]struct {
		source  Source
		content string
		isKept  bool
	}{
		"permissive": {Source{}, "3000000007", true},
		"dropped":    {Source{Mode: "DROPMALFORMED"}, "x", true},
		"corrupt":    {Source{IgnoreCorruptFiles: true}, gzipped(t, "1")[:12], true},
		"quarantine": {Source{BadRecordsPath: t.TempDir()}, "x", false},
		"archived":   {Source{CleanSource: "archive", SourceArchiveDir: t.TempDir()}, "x", false},
	} {
		for _, isKilled := range []bool{false, true} {
			dir := t.TempDir()
			put(t, dir, "good", "1", 0)
			put(t, dir, "bad", c.content, 1)
			c.source.Format, c.source.Path, c.source.Schema, c.source.Header = CSV, dir, "n INT", new(false)
			if c.source.CleanSource == "" {
				c.source.CleanSource = "delete"
			}
			s := start(t, c.source, streaming)
			to := s.plan()
			_, err := s.read(to)
			check.OK(t, err)
			if isKilled {
				s.restart()
			}
			check.OK(t, s.reader.Commit(t.Context(), to))
			if exists(dir, "good") || exists(dir, "bad") != c.isKept {
				t.Errorf("%s, killed %t: good exists: %t, bad exists: %t", name, isKilled, exists(dir, "good"), exists(dir, "bad"))
			}
		}
	}
}

func TestCleanSourceLeavesABatchThatWasNotCommitted(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", "a", 0)
	put(t, dir, "b", "b", 1)
	s := start(t, Source{Format: Text, Path: dir, CleanSource: "delete", MaxFilesPerTrigger: 1}, streaming)
	s.expect("a")
	_, err := s.read(s.plan())
	check.OK(t, err)
	s.restart()
	check.OK(t, s.reader.Commit(t.Context(), s.at))
	s.expect("b", "")
}

// downStore fails every listing, slowly, as a store does after its retries.
type downStore struct{ objstore.Store }

func (downStore) List(context.Context, string) ([]objstore.Entry, error) {
	time.Sleep(slowListing + time.Millisecond)
	return nil, fault.Failed("", "status 503").Transient(true)
}

func TestAFailedListingIsNeverNothingNew(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", "a", 0)
	s := start(t, Source{Format: Text, Path: dir}, streaming)
	folder := s.reader.(*stream).folder
	up := folder.store
	folder.store = downStore{up}
	s.stops("status 503")
	s.stops("status 503")
	folder.store = up
	s.expect("a")
}
