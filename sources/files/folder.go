package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources/internal/arrival"
)

// A folder is the files that a source's path stands for.
type folder struct {
	path  string // as the user wrote it
	store objstore.Store
	// only is the file, if the path names one. Otherwise steps are the patterns
	// that lead from the store's root to files, or to folders of them.
	only      string
	steps     []pattern
	filter    pattern
	recursive bool
	// above is the path from the table's own folder to the store's root.
	above string
	// spark is set once the folder is known to be one that Spark writes.
	spark *sparkLog
	// mayChange means that files are replaced while they are in use.
	mayChange bool
	// watch, unless it is nil, is given each folder that is listed.
	watch *arrival.Folders
}

// An entry is a file as it was listed.
type entry struct {
	Name name  `json:"name"`
	Size int64 `json:"size"`
	// Modified is in microseconds.
	Modified int64 `json:"modified"`
	// Stamp changes whenever the file may have. If it has not, the file need not be looked at.
	Stamp uint64 `json:"stamp,omitempty,string"`
	// Sum is the checksum of a file that a stream has taken. It is zero if that is not known.
	Sum uint64 `json:"sum,omitempty,string"`
}

const fileGone = "FAILED_READ_FILE.FILE_NOT_EXIST"

func (s Source) folder(ctx context.Context) (_ *folder, err error) {
	if s.Path == "" {
		return nil, invalid("the %s source needs a path", s.Format).WithHint("add OPTIONS (path 'folder')")
	}
	f := &folder{path: s.Path, recursive: s.RecursiveFileLookup}
	if f.filter, err = parsePattern("pathGlobFilter", s.PathGlobFilter); err != nil {
		return nil, err
	}
	err = f.locate(ctx, s.Path)
	if i := strings.IndexAny(s.Path, wildcards); i >= 0 && errors.Is(err, fs.ErrNotExist) {
		root, _ := filepath.Split(s.Path[:i])
		for name := range strings.SplitSeq(strings.TrimRight(filepath.ToSlash(s.Path[len(root):]), "/"), "/") {
			step, err := parsePattern("path", name)
			if err != nil {
				return nil, err
			}
			f.steps = append(f.steps, step)
		}
		err = f.locate(ctx, cmp.Or(root, "."))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, options.Blame("path", notFound(ctx, s.Path))
	}
	if objstore.IsTemporary(err) {
		return nil, err // the query is not at fault
	}
	if err != nil {
		return nil, options.Fault("path", err)
	}
	if s.BasePath == "" {
		return f, nil
	}
	var inside bool
	f.above, inside = below(s.BasePath, f.store.Locate(""))
	if !inside {
		return nil, options.Blame("basePath", invalid("%s is not inside %s", s.Path, s.BasePath).WithHint("give the folder in which the table's partitions start"))
	}
	return f, nil
}

// absolute spells an address in one way, with single slashes.
func absolute(address string) string {
	if local, err := filepath.Abs(strings.TrimPrefix(address, "file://")); err == nil && !isRemote(address) {
		address = filepath.ToSlash(local)
	}
	return path.Clean(address)
}

// below returns the path that leads from a folder to an address, if that is inside it.
func below(folder, address string) (rest string, inside bool) {
	return strings.CutPrefix(absolute(address)+"/", strings.TrimSuffix(absolute(folder), "/")+"/")
}

// checkOutside refuses a folder for the source's own output, if that would be read as input.
func (f *folder) checkOutside(option, address string) error {
	rest, inside := below(f.store.Locate(""), address)
	first, _, _ := strings.Cut(rest, "/")
	if address == "" || !inside || f.only != "" || hidden(first) || len(f.steps) > 0 && first != "" && !f.steps[0].matches(first) {
		return nil
	}
	return options.Blame(option, invalid("%s is inside %s, so its files would be read too", address, f.path).WithHint("give a folder elsewhere, or one whose name starts with _"))
}

// locate finds out whether an address is a folder or a file.
func (f *folder) locate(ctx context.Context, address string) (err error) {
	if f.store, err = objstore.At(ctx, address); err != nil {
		return err
	}
	_, listErr := f.store.List(ctx, "")
	if listErr == nil || errors.Is(listErr, fs.ErrNotExist) || errors.Is(listErr, fs.ErrPermission) || f.steps != nil {
		return listErr
	}
	if _, explained := errors.AsType[*fault.Error](listErr); explained {
		return listErr // a remote store has said what is wrong
	}
	parent, base := filepath.Split(address)
	if f.store, err = objstore.At(ctx, cmp.Or(parent, ".")); err != nil || base == "" {
		return listErr
	}
	f.only = base
	if _, err = f.size(ctx, name(base)); err != nil && !errors.Is(listErr, syscall.ENOTDIR) {
		return listErr
	}
	return err
}

// notFound blames the first part of a path that is missing, and suggests what is beside it.
func notFound(ctx context.Context, address string) *fault.Error {
	missing := fault.Invalid(fault.Position{}, "PATH_NOT_FOUND", "the path %s does not exist", address)
	for rest := address; rest != ""; {
		parent, base := filepath.Split(strings.TrimRight(rest, "/"))
		store, err := objstore.At(ctx, cmp.Or(parent, "."))
		if err != nil || base == "" {
			break
		}
		siblings, err := store.List(ctx, "")
		if err != nil {
			rest = parent
			continue
		}
		var names []string
		for _, sibling := range siblings {
			names = append(names, sibling.Name)
		}
		if nearest, ok := fault.Nearest(base, names); ok && nearest != base {
			return missing.WithHint("did you mean %q?", parent+nearest+address[len(parent)+len(base):])
		}
		break
	}
	if isRemote(address) {
		return missing.WithHint("put a file there first; in a bucket, a folder exists only while it holds one")
	}
	return missing.WithHint("create the folder first; a relative path starts at the working directory")
}

func isRemote(address string) bool {
	return strings.Contains(address, "://") && !strings.HasPrefix(address, "file://")
}

func isHDFS(address string) bool { return strings.HasPrefix(strings.ToLower(address), "hdfs://") }

func (f *folder) size(ctx context.Context, file name) (int64, error) {
	object, err := f.store.Open(ctx, string(file))
	if err != nil {
		return 0, err
	}
	return object.Size(), object.Close()
}

// file reads the bytes that an entry had when it was listed, so that a replay gives the same rows.
func (f *folder) file(e entry) format.File {
	file := format.File{Path: f.store.Locate(string(e.Name)), Size: e.Size, Modified: time.UnixMicro(e.Modified)}
	file.Open = func(ctx context.Context) (format.Content, error) {
		object, err := f.store.Open(ctx, string(e.Name))
		switch {
		case f.mayChange && errors.Is(err, fs.ErrNotExist):
			return nil, replaced(file.Path)
		case f.mayChange && err == nil && object.Size() != e.Size:
			return nil, errors.Join(replaced(file.Path), object.Close())
		case errors.Is(err, fs.ErrNotExist):
			gone := fault.Failed(fileGone, "the file was removed before its batch was committed")
			return nil, fault.At(fault.Position{File: file.Path}, gone.WithHint("put it back, or set ignoreMissingFiles to go on without it"))
		case err != nil:
			return nil, file.Unreadable("%w", err)
		case object.Size() < e.Size:
			shrunk := file.Unreadable("the file had %d bytes when it was listed, and now has %d", e.Size, object.Size())
			return nil, errors.Join(shrunk.WithHint("put it back as it was, or start again with a new checkpoint"), object.Close())
		}
		return object, nil
	}
	return file
}

// replaced is a passing fault: the next listing has the file that took its place.
type replaced string

func (r replaced) Error() string { return string(r) + " was replaced while it was being read" }
func (replaced) Temporary() bool { return true }
