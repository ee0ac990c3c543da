package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
)

type fileStatus struct {
	PathSuffix, Type                 string
	Length, ModificationTime, FileID int64
}

func (s fileStatus) isFolder() bool { return s.Type == "DIRECTORY" }

func (c *cluster) status(ctx context.Context, key string) (fileStatus, error) {
	var answer struct{ FileStatus fileStatus }
	err := c.call(ctx, http.MethodGet, key, url.Values{"op": {"GETFILESTATUS"}}, nil, &answer)
	return answer.FileStatus, err
}

func (c *cluster) Read(ctx context.Context, key string, offset int64, buf []byte) (remote.Info, error) {
	status, err := c.status(ctx, key)
	info := remote.Info{Size: status.Length, Version: fmt.Sprint(status.FileID), Folder: status.isFolder()}
	if err != nil || offset >= info.Size {
		return info, err
	}
	buf = buf[:min(int64(len(buf)), info.Size-offset)]
	response, err := c.send(ctx, http.MethodGet, key, url.Values{
		"op":     {"OPEN"},
		"offset": {fmt.Sprint(offset)},
		"length": {fmt.Sprint(len(buf))},
	}, nil)
	if err != nil {
		return info, err
	}
	defer response.Body.Close() //nolint:errcheck // nothing was written
	return info, remote.Fill(response.Body, buf)
}

func (c *cluster) List(ctx context.Context, prefix, token string) (entries []objstore.Entry, next string, err error) {
	query := url.Values{"op": {"LISTSTATUS_BATCH"}}
	if token != "" {
		query.Set("startafter", token) // Hadoop 3.5 ignores startAfter, which is the spelling in its manual.
	}
	var answer struct {
		DirectoryListing struct {
			PartialListing struct {
				FileStatuses struct{ FileStatus []fileStatus }
			}
			RemainingEntries int
		}
	}
	if err := c.call(ctx, http.MethodGet, path.Clean("/" + prefix)[1:], query, nil, &answer); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, "", err
	}
	for _, status := range answer.DirectoryListing.PartialListing.FileStatuses.FileStatus {
		if status.PathSuffix == "" {
			continue // Listing a file returns the file itself.
		}
		entries = append(entries, objstore.Entry{
			Name:     prefix + status.PathSuffix,
			Folder:   status.isFolder(),
			Size:     status.Length,
			Modified: time.UnixMilli(status.ModificationTime),
		})
		if answer.DirectoryListing.RemainingEntries > 0 {
			next = status.PathSuffix
		}
	}
	if next != "" && next == token {
		return nil, "", errors.New("the server sent the same page of a listing again")
	}
	return entries, next, nil
}

func (c *cluster) Move(ctx context.Context, from, to string) error {
	if err := c.call(ctx, http.MethodPut, path.Dir("/" + to)[1:], url.Values{"op": {"MKDIRS"}}, nil, nil); err != nil {
		return err
	}
	return c.rename(ctx, from, to, false)
}

// rename is atomic. With renameoptions, a NameNode says why it failed; a gateway that ignores them only returns false.
func (c *cluster) rename(ctx context.Context, from, to string, onlyNew bool) error {
	query := url.Values{"op": {"RENAME"}, "destination": {"/" + to}, "renameoptions": {"OVERWRITE"}}
	if onlyNew {
		query.Set("renameoptions", "NONE")
	}
	answer := struct{ Boolean bool }{true}
	if err := c.call(ctx, http.MethodPut, from, query, nil, &answer); err != nil || answer.Boolean {
		return err
	}
	return errors.New("the server refused a rename without a reason, as an HttpFS gateway does; name a NameNode")
}

func (c *cluster) Delete(ctx context.Context, key string) error {
	return c.call(ctx, http.MethodDelete, key, url.Values{"op": {"DELETE"}}, nil, nil)
}

func (c *cluster) Put(ctx context.Context, key string, data []byte, onlyNew bool) error {
	file := c.hide(key)
	err := file.Finish(ctx, data, onlyNew)
	if err != nil {
		_ = file.Abort(ctx) // If this fails, the file stays hidden from readers.
	}
	return err
}

func (c *cluster) Begin(_ context.Context, key string) (remote.Parts, error) { return c.hide(key), nil }

// A hiddenFile is written under a hidden name and renamed when it is complete, since HDFS shows a file from its first byte.
type hiddenFile struct {
	cluster     *cluster
	key, hidden string
	sent        int64
	inDoubt     bool // An append failed, but may have added some of its data.
	whole       bool
}

func (c *cluster) hide(key string) *hiddenFile {
	return &hiddenFile{cluster: c, key: key, hidden: objstore.UploadBeside(key)}
}

func (f *hiddenFile) Add(ctx context.Context, data []byte) (err error) {
	if f.sent == 0 {
		err = f.cluster.call(ctx, http.MethodPut, f.hidden, url.Values{"op": {"CREATE"}, "overwrite": {"true"}}, data, nil)
	} else {
		err = f.append(ctx, data)
	}
	if err == nil {
		f.sent += int64(len(data))
	}
	return err
}

func (f *hiddenFile) append(ctx context.Context, data []byte) error {
	if f.inDoubt {
		status, err := f.cluster.status(ctx, f.hidden)
		if err != nil {
			return err
		}
		data = data[min(max(status.Length-f.sent, 0), int64(len(data))):]
	}
	err := f.cluster.call(ctx, http.MethodPost, f.hidden, url.Values{"op": {"APPEND"}}, data, nil)
	f.inDoubt = err != nil
	return err
}

func (f *hiddenFile) Finish(ctx context.Context, data []byte, onlyNew bool) error {
	if !f.whole {
		if err := f.Add(ctx, data); err != nil {
			return err
		}
		f.whole = true
	}
	// An append that appeared to fail may have been applied after all, in which case its data is in the file twice.
	if f.sent > int64(len(data)) {
		status, err := f.cluster.status(ctx, f.hidden)
		if err != nil {
			return err
		}
		if status.Length != f.sent {
			return &remote.Refusal{Reason: fmt.Sprintf("the file has %d bytes in place of %d", status.Length, f.sent), Kind: remote.ErrBusy}
		}
	}
	return f.cluster.rename(ctx, f.hidden, f.key, onlyNew)
}

func (f *hiddenFile) Abort(ctx context.Context) error { return f.cluster.Delete(ctx, f.hidden) }
