package delta

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
)

// Vacuum deletes the data files that the table has not used within the retention
// period, and equally old files from failed writes.
func (s Sink) Vacuum(ctx context.Context, options sinks.VacuumOptions) ([]string, error) {
	began := time.Now()
	t, err := s.openExisting(ctx, deltalog.WithTombstones)
	if err != nil {
		return nil, err
	}
	safe, err := t.snapshot.Metadata.FileRetention()
	if err = cmp.Or(err, t.unsupported(t.snapshot.CheckProtocol())); err != nil {
		return nil, err
	}
	retain := max(*cmp.Or(options.Retain, &safe), 0)
	if retain < safe && !options.Force {
		return nil, invalid("DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT",
			"keeping files for %g hours, where the table asks for %g, could delete some that are being read or written",
			retain.Hours(), safe.Hours()).
			WithHint("stop all that use the table, and SET spark.databricks.delta.retentionDurationCheck.enabled = false; in Go, set Force")
	}
	v := vacuum{store: t.log.Store, expiry: began.Add(-retain), dryRun: options.DryRun, needed: map[string]bool{}}
	for _, f := range t.snapshot.Files {
		err = cmp.Or(err, v.keep(f.Path, f.Deletions))
	}
	for _, f := range t.snapshot.Tombstones {
		if f.DeletionTimestamp > v.expiry.UnixMilli() {
			err = cmp.Or(err, v.keep(f.Path, f.Deletions))
		}
	}
	if err == nil {
		err = v.sweep(ctx, "")
	}
	return v.deleted, fanout.Failed(v.store, err)
}

// A vacuum is one run of VACUUM. It deletes files that are not needed and were last modified before expiry.
type vacuum struct {
	store  objstore.Store
	expiry time.Time
	dryRun bool
	// needed holds base names only, since the log may encode a folder's name in several ways.
	needed  map[string]bool
	deleted []string
}

func (v *vacuum) keep(uri string, deletions *deltalog.DeletionVector) (err error) {
	v.needed[path.Base(deltalog.Unescape(uri))] = true
	if deletions != nil {
		uri, err = deletions.URI()
		v.needed[path.Base(deltalog.Unescape(uri))] = true
	}
	return err
}

// changeDataFolder holds the change data feed of other writers, with the rows that they have deleted or updated.
const changeDataFolder = "_change_data"

// sweep deletes the expired files under a folder. It skips other hidden folders,
// nested tables, and files that a table would not have.
func (v *vacuum) sweep(ctx context.Context, folder string) error {
	entries, err := v.store.List(ctx, folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if folder != "" && e.Name == "_delta_log" {
			return nil
		}
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		switch e, name := entries[i], path.Join(folder, entries[i].Name); {
		case e.Folder && (strings.Contains(e.Name, "=") || name == changeDataFolder || !isHidden(e.Name) && folder == ""):
			err = v.sweep(ctx, name)
		case e.Folder || v.needed[e.Name] || !e.Modified.Before(v.expiry) || !isData(e.Name):
		case v.dryRun:
			v.deleted = append(v.deleted, v.store.Locate(name))
		default:
			v.deleted, err = append(v.deleted, v.store.Locate(name)), v.store.Delete(ctx, name)
		}
	}
	return cmp.Or(err, ctx.Err())
}

func isHidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

func isData(name string) bool {
	return objstore.IsUpload(name) || !isHidden(name) && (strings.HasSuffix(name, ".parquet") || strings.HasPrefix(name, "deletion_vector_"))
}
