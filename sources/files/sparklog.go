package files

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// sparkLogFolder is where Spark's file sink logs its committed files. Data files
// that it does not list were left by failed tasks.
const sparkLogFolder = "_spark_metadata"

// A sparkLog is the content of that log, as far as it has been read.
type sparkLog struct {
	// sizes is keyed by the files' base names, which are unique and stay valid if the folder is moved.
	sizes map[string]int64
	next  int64
}

// update reads the log entries that have been written since the last call.
func (l *sparkLog) update(ctx context.Context, store objstore.Store) error {
	entries, err := store.List(ctx, sparkLogFolder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.Failed("", "cannot list %s: %w", store.Locate(sparkLogFolder), err)
	}
	names, last := map[int64]string{}, int64(-1)
	for _, e := range entries {
		number, compact := strings.CutSuffix(e.Name, ".compact")
		if batch, err := strconv.ParseInt(number, 10, 64); err == nil {
			names[batch], last = e.Name, max(last, batch)
			if compact {
				// A compact entry includes all the batches before it.
				l.next = max(l.next, batch)
			}
		}
	}
	for ; l.next <= last; l.next++ {
		name := sparkLogFolder + "/" + cmp.Or(names[l.next], strconv.FormatInt(l.next, 10))
		data, err := objstore.Get(ctx, store, name)
		if err == nil {
			err = l.add(data)
		}
		if err != nil {
			return fault.Failed("", "cannot read %s, in which Spark lists the files that it has committed: %w", store.Locate(name), err).
				WithHint("restore it; or to read every file, even those of failed tasks, give a pattern such as %s", store.Locate("part-*"))
		}
	}
	return nil
}

func (l *sparkLog) add(data []byte) error {
	version, lines, _ := bytes.Cut(data, []byte{'\n'})
	if string(version) != "v1" {
		return errors.New("it does not start with v1")
	}
	for line := range bytes.Lines(lines) {
		var file struct {
			Path, Action string
			Size         int64
		}
		if err := json.Unmarshal(line, &file); err != nil {
			return err
		}
		name, err := url.PathUnescape(path.Base(file.Path))
		if err != nil {
			return err
		}
		l.sizes[name] = file.Size
		if file.Action == "delete" {
			delete(l.sizes, name)
		}
	}
	return nil
}
