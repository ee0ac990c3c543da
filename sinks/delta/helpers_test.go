package delta_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/delta"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	deltasource "github.com/arrowstream/arrowstream/sources/delta"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/stores"
)

// A lake is a folder with the table t, which scripts also know as ${t}. Its store can be hooked.
type lake struct {
	*testing.T
	dir, table string
	log        deltalog.Log
	warnings   strings.Builder
	reports    []progress.Report

	mu   sync.Mutex
	hook storetest.Hook
}

func newLake(t *testing.T) *lake {
	l := &lake{T: t, dir: t.TempDir()}
	l.table = filepath.Join(l.dir, "t")
	l.log = deltalog.Log{Store: objstore.Local(l.table)}
	return l
}

func (l *lake) setHook(hook storetest.Hook) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hook = hook
}

func (l *lake) driver() stores.Driver {
	return objstore.NewDriver(func(context.Context, string, string) (objstore.Folders, error) {
		return func(path string) objstore.Store {
			return storetest.Hooked(answering{objstore.Local(filepath.Join(l.dir, path)), l.runHook}, l.runHook)
		}, nil
	}, "lake")
}

func (l *lake) runHook(call, name string) error {
	l.mu.Lock()
	hook := l.hook
	l.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(call, name)
}

// answering adds the call "created", which can fail a create-if-absent after it has had its effect.
type answering struct {
	objstore.Store
	after storetest.Hook
}

func (s answering) Create(ctx context.Context, name string) (objstore.Upload, error) {
	upload, err := s.Store.Create(ctx, name)
	return answeringUpload{upload, func() error { return s.after("created", name) }}, err
}

type answeringUpload struct {
	objstore.Upload
	answer func() error
}

func (u answeringUpload) CommitNew() error {
	if err := u.Upload.CommitNew(); err != nil {
		return err
	}
	return u.answer()
}

func (l *lake) session() *arrowstream.Session {
	session := arrowstream.NewSession(arrowstream.Options{
		Workers: 2, BatchRows: 7, Allocator: columntest.Allocator(l), Logger: slog.New(slog.NewTextHandler(&l.warnings, nil)),
		Sources: append(files.Connectors(), deltasource.Connector()),
		Sinks:   []sinks.Connector{delta.Connector()},
		Stores:  []stores.Driver{l.driver()},
	})
	check.OK(l, session.Set("t", "lake://here/t"))
	return session
}

// try runs a script, in which t has the given options. A stream in it runs to the end of its input, on a checkpoint named for the script.
func (l *lake) try(options, script string) (string, error) {
	var rows []string
	results := foreach.Batch(func(_ context.Context, _ int64, batch arrow.RecordBatch) error {
		return formattest.Collect(&rows)(batch)
	})
	writers, err := l.session().Script("", "CREATE TABLE t USING delta LOCATION '${t}' "+options+";\n"+script, results)
	for i := 0; i < len(writers) && err == nil; i++ {
		var query *arrowstream.Query
		checkpoint := filepath.Join(l.dir, fmt.Sprintf("checkpoint-%x", crc32.ChecksumIEEE([]byte(script))))
		w := writers[i].Trigger(arrowstream.AvailableNow()).Checkpoint(checkpoint)
		if query, err = w.OnProgress(func(r progress.Report) { l.reports = append(l.reports, r) }).Start(l.Context()); err == nil {
			err = query.Await(l.Context())
		}
	}
	return strings.Join(rows, ""), err
}

func (l *lake) want(options, script, want string) {
	l.Helper()
	if rows, err := l.try(options, script); err != nil || rows != want {
		l.Errorf("%s\ngave %s, %v\nwant %s", script, rows, err, want)
	}
}

func (l *lake) refuses(options, script, want string) {
	l.Helper()
	if rows, err := l.try(options, script); !strings.Contains(fmt.Sprint(err), want) {
		l.Errorf("%s\ngave %s, %v\nwant an error with %s", script, rows, err, want)
	}
}

func (l *lake) snapshot() *deltalog.Snapshot {
	s, err := l.log.Latest(l.Context(), deltalog.WithTombstones)
	check.OK(l, err)
	return s
}

// commit makes a version as another engine would.
func (l *lake) commit(actions ...deltalog.Action) {
	_, err := l.log.Write(l.Context(), l.snapshot().Version+1, actions)
	check.OK(l, err)
}

func (l *lake) alter(change func(*deltalog.Metadata)) {
	metadata := l.snapshot().Metadata
	change(metadata)
	l.commit(deltalog.Action{Metadata: metadata})
}

func (l *lake) set(property, value string) {
	l.alter(func(m *deltalog.Metadata) { m.Configuration[property] = value })
}

func (l *lake) logFile(version int64) string {
	return filepath.Join(l.table, "_delta_log", fmt.Sprintf("%020d.json", version))
}

// input returns the declaration of the stream src, after adding a file with a row for each number.
func (l *lake) input(numbers ...int) string {
	dir := filepath.Join(l.dir, "in")
	check.OK(l, os.MkdirAll(dir, 0o777))
	for _, n := range numbers {
		check.OK(l, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%06d", n)), fmt.Append(nil, n), 0o666))
	}
	return "CREATE TABLE src (id INT) USING csv OPTIONS (path 'lake://here/in', maxFilesPerTrigger 1);\n"
}
