package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math/bits"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/format/partition"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// list returns the wanted files, oldest first. A nil function selects all files.
func (f *folder) list(ctx context.Context, wanted func(entry) bool) (files []entry, err error) {
	take := func(full string, listed objstore.Entry) {
		e := entry{Name: name(full), Size: listed.Size, Modified: listed.Modified.UnixMicro()}
		committed := true
		e.Stamp = uint64(e.Modified) ^ bits.RotateLeft64(listed.Revision, 32)
		if f.spark != nil {
			// Use the committed size, since the file may have been listed while it was being written.
			e.Size, committed = f.spark.sizes[listed.Name]
		}
		if committed && (wanted == nil || wanted(e)) {
			files = append(files, e)
		}
	}
	if f.only != "" {
		err = f.findOnly(ctx, take)
	} else {
		err = f.walk(ctx, "", f.steps, take)
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, func(a, b entry) int { return cmp.Or(cmp.Compare(a.Modified, b.Modified), cmp.Compare(a.Name, b.Name)) })
	return files, nil
}

// findOnly lists a path that names a single file. The modification time comes from the parent folder, if that can be listed.
func (f *folder) findOnly(ctx context.Context, take func(string, objstore.Entry)) (err error) {
	siblings, err := f.store.List(ctx, "")
	if objstore.IsTransient(err) {
		return err
	}
	file := objstore.Entry{Modified: time.UnixMicro(0)}
	if i := slices.IndexFunc(siblings, func(e objstore.Entry) bool { return e.Name == f.only }); i >= 0 {
		file = siblings[i]
	}
	if file.Size, err = f.size(ctx, name(f.only)); err == nil {
		take(f.only, file)
	}
	return err
}

// walk lists dir recursively, and calls take for each file that the patterns and options select.
func (f *folder) walk(ctx context.Context, dir string, steps []pattern, take func(string, objstore.Entry)) error {
	f.watch.Add(f.store.Locate(dir))
	listed, err := f.store.List(ctx, dir)
	// A sub-folder may be deleted at any time, and in a bucket every folder disappears with its last file.
	if mayGo := dir != "" || isRemote(f.path); err != nil && (!mayGo || !errors.Is(err, fs.ErrNotExist)) {
		return fault.Failed("", "cannot list %s: %w", f.store.Locate(dir), err)
	}
	hasLog := func(name string) bool {
		return dir == "" && steps == nil && slices.ContainsFunc(listed, func(e objstore.Entry) bool { return e.Name == name })
	}
	if hasLog("_delta_log") {
		return fault.Failed("DELTA_INVALID_FORMAT", "%s is a Delta table, whose files also hold rows that were removed or rewritten", f.path).
			WithHint("read it with the format delta; or to read every file all the same, give a pattern such as %q", f.store.Locate("*"))
	}
	if hasLog(sparkLogFolder) {
		f.spark = cmp.Or(f.spark, &sparkLog{sizes: map[string]int64{}})
		if err := f.spark.update(ctx, f.store); err != nil {
			return err
		}
	}
	for _, e := range listed {
		_, _, isPartition := partition.Parse(e.Name)
		if hidden(e.Name) && (!e.Folder || !isPartition || e.Name[0] == '.') || len(steps) > 0 && !steps[0].matches(e.Name) {
			continue
		}
		full := path.Join(dir, e.Name)
		switch {
		case !e.Folder:
			if len(steps) <= 1 && f.filter.matches(e.Name) {
				take(full, e)
			}
		case len(steps) == 0 && !f.recursive && !isPartition:
			return fault.Failed("", "%s is a sub-folder, whose files would be left out", f.store.Locate(full)).
				WithHint("set recursiveFileLookup to read it, or choose files with a pattern such as %q", f.store.Locate(path.Join(dir, "*.*")))
		default:
			if err := f.walk(ctx, full, steps[min(1, len(steps)):], take); err != nil {
				return err
			}
		}
	}
	return nil
}

// hidden reports whether a name is that of an unfinished file, or of another program's metadata.
func hidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasSuffix(name, "._COPYING_")
}

// A folderValue is the value of a partition column, parsed from a folder's name. A nil value is NULL.
type folderValue struct {
	column string
	value  *string
}

type folderValues []folderValue

// partitions returns a file's partition values. As in Spark, there are none with recursiveFileLookup.
func (f *folder) partitions(file name) (values folderValues) {
	for folder := range strings.SplitSeq(path.Dir(f.above+string(file)), "/") {
		if column, value, ok := partition.Parse(folder); ok && !f.recursive {
			values = append(values, folderValue{column, value})
		}
	}
	return values
}

func (values folderValues) find(column string) *folderValue {
	if i := slices.IndexFunc(values, func(v folderValue) bool { return strings.EqualFold(v.column, column) }); i >= 0 {
		return &values[i]
	}
	return nil
}
