package files

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
)

func TestMain(m *testing.M) { formattest.Main(m) }

type memoryNotes map[string][]byte

func (n memoryNotes) Put(_ context.Context, name string, data []byte) error {
	n[name] = data
	return nil
}

func (n memoryNotes) Get(_ context.Context, name string) ([]byte, error) {
	if data, ok := n[name]; ok {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

func (n memoryNotes) Delete(_ context.Context, name string) error {
	delete(n, name)
	return nil
}

// put writes a file whose modification time is so many seconds into 2020.
func put(t testing.TB, dir, name, content string, second int) {
	path, at := filepath.Join(dir, name), time.Date(2020, 1, 1, 0, 0, second, 0, time.UTC)
	check.OK(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check.OK(t, os.WriteFile(path, []byte(content), 0o666))
	check.OK(t, os.Chtimes(path, at, at))
}

// A driver uses a source as the engine does.
type driver struct {
	*testing.T
	source            Source
	request           sources.Request
	reader            sources.Reader
	at                sources.Offset
	warnings, notices []error
}

func start(t *testing.T, source Source, request sources.Request) *driver {
	s := &driver{T: t, source: source, request: request}
	description, err := source.Describe(t.Context())
	check.OK(t, err)
	for i := range description.Schema.NumFields() {
		s.request.Columns = append(s.request.Columns, i)
	}
	s.request.BatchRows, s.request.Allocator = 2, columntest.Allocator(t)
	s.request.Schema, s.request.Warn = description.Schema, func(err error) { s.warnings = append(s.warnings, err) }
	s.request.Malformed, s.request.Notice = s.request.Warn, func(err error) { s.notices = append(s.notices, err) }
	if request.Streaming {
		s.request.Notes = memoryNotes{}
	}
	s.restart()
	return s
}

func (s *driver) restart() {
	var err error
	s.reader, err = s.source.Open(s.Context(), s.request)
	check.OK(s, err)
}

// plan returns the next offset as it would come back from the log.
func (s *driver) plan() (logged sources.Offset) {
	to, err := s.reader.Next(s.Context(), s.at)
	check.OK(s, err)
	data, err := json.Marshal(to)
	check.OK(s, err)
	check.OK(s, json.Unmarshal(data, &logged))
	return logged
}

func (s *driver) read(to sources.Offset) (string, error) {
	var rows []string
	splits, err := s.reader.Splits(s.Context(), s.at, to)
	for i := 0; i < len(splits) && err == nil; i++ {
		err = splits[i](s.Context(), formattest.Collect(&rows))
	}
	return strings.NewReplacer(`["`, "", `"]`, "").Replace(strings.Join(rows, " ")), err
}

func (s *driver) run(to sources.Offset) string {
	rows, err := s.read(to)
	check.OK(s, err)
	check.OK(s, s.reader.Commit(s.Context(), to))
	s.at = to
	return rows
}

func (s *driver) expect(batches ...string) {
	s.Helper()
	for _, want := range batches {
		if got := s.run(s.plan()); got != want {
			s.Errorf("got the batch %q, want %q", got, want)
		}
	}
}

var streaming = sources.Request{Streaming: true}

func TestOldestFirst(t *testing.T) {
	dir := t.TempDir()
	for name, second := range map[string]int{"c": 1, "a": 2, "b": 2, "d": 3, "e": 4, ".hidden": 0, "_SUCCESS": 0, "_temporary/x": 0} {
		put(t, dir, name, name, second)
	}
	s := start(t, Source{Format: Text, Path: dir, MaxFilesPerTrigger: 2}, streaming)
	s.expect("c a", "b d", "e", "")
	put(t, dir, "old", "old", -1000)
	s.expect("old", "")
	if got := string(s.at.Position); got != `{"logOffset":3}` {
		t.Errorf("the position is %s", got)
	}
	start(t, Source{Format: Text, Path: dir, MaxBytesPerTrigger: 3, LatestFirst: true}, streaming).expect("e d b", "a c", "old", "")
	start(t, s.source, sources.Request{Streaming: true, Unlimited: true}).expect("old c a b d e")
	start(t, s.source, sources.Request{}).expect("old c a b d e")
}

func TestBoundedStreamEndsAtItsFirstListing(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", "a", 1)
	put(t, dir, "b", "b", 2)
	put(t, dir, "c", "c", 3)
	s := start(t, Source{Format: Text, Path: dir, MaxFilesPerTrigger: 1}, sources.Request{Streaming: true, Bounded: true})
	put(t, dir, "late", "late", 0)
	s.expect("a")
	check.OK(t, os.Remove(filepath.Join(dir, "b")))
	s.expect("c", "", "")
	s.restart()
	s.expect("late", "")
}

func TestReplayReadsWhatWasLogged(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", "one\n", 1)
	s := start(t, Source{Format: Text, Path: dir}, streaming)
	logged := s.plan()
	s.restart()

	check.OK(t, os.Remove(filepath.Join(dir, "a")))
	_, err := s.read(logged)
	check.Error(t, err, filepath.Join(dir, "a")+": [FAILED_READ_FILE.FILE_NOT_EXIST]")
	put(t, dir, "a", "1\n", 1)
	_, err = s.read(logged)
	check.Error(t, err, "had 4 bytes")

	put(t, dir, "a", "one\nmore\n", 1)
	put(t, dir, "b", "two", 0)
	if got := s.run(logged); got != "one" {
		t.Errorf("the replay gives %q", got)
	}
	_, err = s.reader.Next(t.Context(), s.at)
	check.Error(t, err, "has grown", "tail -c +5")
	check.OK(t, os.Remove(filepath.Join(dir, "a")))
	s.expect("two", "")
}

func TestEachFileOnceWhateverTheCrashes(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		dir := t.TempDir()
		s := start(t, Source{Format: Text, Path: dir, MaxFilesPerTrigger: rapid.IntRange(0, 9).Draw(r, "limit")}, streaming)
		var got, want []string
		run := func(to sources.Offset) { got = append(got, strings.Fields(s.run(to))...) }
		r.Repeat(map[string]func(*rapid.T){
			"arrive": func(r *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(r, "files") {
					id := fmt.Sprint(len(want))
					put(t, dir, strings.Repeat("%é", 40)+id, id, -len(want))
					want = append(want, id)
				}
			},
			"run":          func(*rapid.T) { run(s.plan()) },
			"plan in vain": func(*rapid.T) { s.plan() },
			"crash before logging": func(*rapid.T) {
				s.plan()
				s.restart()
			},
			"crash after logging": func(*rapid.T) {
				to := s.plan()
				s.restart()
				run(to)
			},
		})
		for to := s.plan(); string(to.Position) != string(s.at.Position); to = s.plan() {
			run(to)
		}
		slices.Sort(got)
		if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			r.Fatalf("read %v of %d files", got, len(want))
		}
	})
}

func TestHistoryStaysSmallAndRecentOffsetsStayReadable(t *testing.T) {
	const retain = 100
	notes, h := memoryNotes{}, history{last: -1}
	var offsets []sources.Offset
	for i := range 5000 {
		var err error
		h, err = h.withBatch(t.Context(), notes, retain, []entry{{Name: name(fmt.Sprintf("part-\xff%030d.json", i))}})
		check.OK(t, err)
		check.OK(t, h.deleteRetired(t.Context(), notes))
		offset, err := h.offset()
		check.OK(t, err)
		offsets = append(offsets, offset)
		if len(offset.Memo) > 6000 || len(notes) > 12 {
			t.Fatalf("batch %d has a memo of %d bytes and %d notes", i, len(offset.Memo), len(notes))
		}
	}
	old, err := parseHistory(offsets[len(offsets)-retain])
	check.OK(t, err)
	taken, err := old.seen(t.Context(), notes, nil)
	check.OK(t, err)
	for i := range offsets {
		if _, known := taken.find(entry{Name: name(fmt.Sprintf("part-\xff%030d.json", i))}); known != (i <= len(offsets)-retain) {
			t.Fatalf("file %d is known: %t", i, known)
		}
	}

	first := h.Notes[0].Name
	notes[first] = []byte("[]")
	_, err = h.seen(t.Context(), notes, nil)
	check.Error(t, err, "checksum")
	delete(notes, first)
	_, err = h.seen(t.Context(), notes, nil)
	check.Error(t, err, "cannot read the checkpoint's note")
	_, err = parseHistory(sources.Offset{Position: []byte(`{"logOffset":1}`)})
	check.Error(t, err, "damaged")
}

func TestNotesLastAsLongAsTheCheckpointRetains(t *testing.T) {
	dir := t.TempDir()
	const batches = 300
	for i := range batches + 2*retentionMargin {
		put(t, dir, fmt.Sprintf("%0200d", i), "row", i)
	}
	s := start(t, Source{
		Format:             Text,
		Path:               dir,
		Schema:             "line STRING",
		MaxFilesPerTrigger: 1,
	}, sources.Request{Streaming: true, Retain: batches})
	var offsets []sources.Offset
	for range batches {
		s.expect("row")
		offsets = append(offsets, s.at)
	}
	for _, offset := range offsets {
		h, err := parseHistory(offset)
		check.OK(t, err)
		_, err = h.seen(t.Context(), s.request.Notes, nil)
		check.OK(t, err)
	}

	s.request.Retain = 1
	s.restart()
	s.expect(slices.Repeat([]string{"row"}, 2*retentionMargin)...)
	h, err := parseHistory(s.at)
	check.OK(t, err)
	if stored := len(s.request.Notes.(memoryNotes)); stored > len(h.Notes)+len(h.Retired) || stored > 6 {
		t.Errorf("%d notes are left after the retention was lowered", stored)
	}
}

func TestPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	for i, name := range []string{"events/a.txt", "events/b.log", "events/day=1/c.txt", "events/day=2/d.txt", "odd[1]/e.txt"} {
		put(t, ".", name, filepath.Base(name)[:1], i)
	}
	for want, source := range map[string]Source{
		"a":       {Path: "events/a.txt"},
		"b":       {Path: "events/*.log"},
		"c d":     {Path: "ev*/day=?/", Schema: "value STRING"},
		"a d":     {Path: "events/{day=2,a.{txt,x}}", Schema: "value STRING"},
		"e":       {Path: "odd[1]"},
		"a b c d": {Path: "events", RecursiveFileLookup: true},
		"a c d":   {Path: "events", RecursiveFileLookup: true, PathGlobFilter: "*.txt"},
	} {
		source.Format = Text
		start(t, source, sources.Request{}).expect(want)
	}
	_, err := start(t, Source{Format: Text, Path: ".", Schema: "value STRING"}, streaming).reader.Next(t.Context(), sources.Offset{})
	check.Error(t, err, "events is a sub-folder")
}

// fromSQL makes a source as CREATE TABLE does. The options are on successive lines, from the first.
func fromSQL(format Format, schema string, pairs ...string) (sources.Source, []options.Option, error) {
	var given []options.Option
	for pair := range slices.Chunk(pairs, 2) {
		given = append(given, options.Option{Name: pair[0], Value: pair[1], Position: fault.Position{Line: len(given) + 1}})
	}
	source := Connectors()[slices.Index(formats, format)].New(schema)
	return source, given, options.Decode(source, given)
}

func TestOptions(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", "n\tts\n'1'\t02/01/2024 03:00\nNA\tsoon\n", 0)
	source, _, err := fromSQL(CSV, "n INT, ts TIMESTAMP, raw STRING", "path", dir, "header", "true", "delimiter", `\t`, "quote", "'",
		"nullValue", "NA", "timestampFormat", "dd/MM/yyyy HH:mm", "timeZone", "+01:00", "columnNameOfCorruptRecord", "raw")
	check.OK(t, err)
	start(t, *source.(*Source), sources.Request{}).expect(`[1,"2024-01-02T02:00:00.000Z",null] [null,null,"NA\tsoon`)
}

func TestInfersColumns(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", `{"n":1}`, 0)
	put(t, dir, "b", `{"m":[true]}`, 1)
	source, _, err := fromSQL(JSON, "", "path", dir)
	check.OK(t, err)
	s := start(t, *source.(*Source), streaming)
	s.expect(`[null,1] [[true],null]`)
	put(t, dir, "c", `{"a":"new","n":2}`, 2)
	s.restart()
	s.expect(`[null,2]`)
}

func TestOpenKeepsThePlannedColumns(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", `{"n":1}`, 0)
	s := start(t, Source{Format: JSON, Path: dir}, streaming)
	put(t, dir, "b", `{"a":"new","n":2}`, 1)
	s.restart()
	s.expect(`[1] [2]`)
}

func TestErrorsGiveTheirPosition(t *testing.T) {
	t.Chdir(t.TempDir())
	check.OK(t, os.MkdirAll("data/events", 0o777))
	type table struct {
		format  Format
		schema  string
		options []string
	}
	with := func(name, value string) table {
		return table{CSV, "a INT", []string{"path", "data/events", name, value}}
	}
	cases := map[string]table{
		"1: [PATH_NOT_FOUND] the path dta/events does not exist\n\thint: did you mean \"data/events\"?": {JSON,
			"a INT", []string{"path", "dta/events"}},

		"1: [UNABLE_TO_INFER_SCHEMA]":          {Parquet, "", []string{"path", "data/events"}},
		`1: "{a,b" is not a pattern`:           {JSON, "a INT", []string{"path", "data/{a,b"}},
		"needs a path":                         {JSON, "a INT", nil},
		`2: `:                                  {JSON, "a INT", []string{"path", "data/events", "header", "true"}},
		"[UNSUPPORTED_DATA_TYPE_FOR_DATASOURC": {CSV, "a ARRAY<INT>", []string{"path", "data/events"}},
		"[INVALID_CORRUPT_RECORD_TYPE]":        {JSON, "_corrupt_record INT", []string{"path", "data/events"}},
		"text has one column":                  {Text, "a INT", []string{"path", "data/events"}},
		`did you mean "FAILFAST"?`:             with("mode", "failfst"),
		"2: quote must be one":                 with("quote", "<<"),
		"2: the separator cannot":              with("sep", `"`),
		`the encoding "Shift_XYZ" is not`:      with("encoding", "Shift_XYZ"),
		"2: there is no folder to archive":     with("cleanSource", "archive"),
		"2: data/events/bad is inside":         with("badRecordsPath", "data/events/bad"),
		"2: data/events is not inside":         with("basePath", "dat"),
		"2: no columns can be added":           with("schemaEvolutionMode", "addNewColumns"),
		"2: dialect cannot be":                 with("dialect", "excel"),
		"2: maxFilesPerTrigger must be":        with("maxFilesPerTrigger", "-1"),
		"Mars":                                 with("timeZone", "Mars/Olympus"),
	}
	for _, want := range slices.Sorted(maps.Keys(cases)) {
		c := cases[want]
		source, given, err := fromSQL(c.format, c.schema, c.options...)
		if err == nil {
			_, err = source.Describe(t.Context())
		}
		check.Error(t, options.Locate(err, given, fault.Position{}), want)
		if !fault.IsInvalid(err) {
			t.Errorf("%v does not blame the query", err)
		}
	}
}
