package remote

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A Parquet reader scans many columns at once, each sequentially. Each such scan gets its own read-ahead
// window, which grows as the scan continues, so that one request fetches many pages.
const (
	// headBytes are fetched by the request that opens an object, so a small object needs only that request.
	headBytes   = 64 << 10
	firstWindow = 1 << 20
	maxWindow   = 16 << 20
	// windowBudget bounds all the windows of one open object.
	windowBudget = 64 << 20
)

type object struct {
	ctx   context.Context
	store *store
	name  string
	info  Info

	mu      sync.Mutex
	windows []window // the least recently used first
}

// A window is a cached range of an object. Its data is never changed.
type window struct {
	offset int64
	data   []byte
	// consumed is set once a read has reached the window's end, so a sequential scan is likely to continue from there.
	consumed bool
}

func (w window) end() int64 { return w.offset + int64(len(w.data)) }

func (s *store) read(ctx context.Context, name string, offset int64, buf []byte) (info Info, err error) {
	err = s.request(ctx, requestTimeout, "read", name, func(ctx context.Context) error {
		info, err = s.service.Read(ctx, s.key(name), offset, buf)
		return err
	})
	return info, err
}

func (s *store) Open(ctx context.Context, name string) (objstore.Object, error) {
	head := make([]byte, headBytes)
	info, err := s.read(ctx, name, 0, head)
	if err != nil {
		return nil, err
	}
	if info.Folder {
		return nil, &fs.PathError{Op: "open", Path: s.Locate(name), Err: errors.New("is a folder")}
	}
	return &object{ctx: ctx, store: s, name: name, info: info, windows: []window{{data: head[:min(info.Size, headBytes)]}}}, nil
}

func (o *object) Size() int64  { return o.info.Size }
func (o *object) Close() error { return nil }

func (o *object) ReadAt(buf []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, &fs.PathError{Op: "read", Path: o.store.Locate(o.name), Err: fs.ErrInvalid}
	}
	for n < len(buf) {
		at := offset + int64(n)
		if at >= o.info.Size {
			return n, io.EOF
		}
		w, ahead := o.find(at, len(buf)-n)
		if w.data == nil {
			if w, err = o.fetch(at, len(buf)-n, ahead); err != nil {
				return n, err
			}
		}
		n += copy(buf[n:], w.data[at-w.offset:])
	}
	return n, nil
}

// find returns the window that holds an offset or, if there is none, how many bytes to read ahead from there.
func (o *object) find(offset int64, wanted int) (found window, ahead int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.IndexFunc(o.windows, func(w window) bool { return w.offset <= offset && offset < w.end() }); i >= 0 {
		found = o.windows[i]
		found.consumed = offset+int64(wanted) >= found.end()
		o.windows = append(slices.Delete(o.windows, i, i+1), found)
		return found, 0
	}
	ahead = firstWindow
	if i := slices.IndexFunc(o.windows, func(w window) bool { return w.consumed && w.end() == offset }); i >= 0 {
		ahead = max(ahead, 4*len(o.windows[i].data))
		o.windows = slices.Delete(o.windows, i, i+1)
	}
	return window{}, min(ahead, windowBudget/2/(len(o.windows)+1))
}

func (o *object) fetch(offset int64, wanted, ahead int) (window, error) {
	size := min(int64(max(wanted, ahead)), maxWindow, o.info.Size-offset)
	w := window{offset, make([]byte, size), int64(wanted) >= size}
	info, err := o.store.read(o.ctx, o.name, offset, w.data)
	if err != nil {
		return w, err
	}
	if info != o.info {
		return w, fault.Failed("", "%s was replaced while it was being read", o.store.Locate(o.name)).WithHint("give new data a new name")
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.windows = append(o.windows, w)
	held := 0
	for i, w := range slices.Backward(o.windows) {
		held += len(w.data)
		if held > windowBudget {
			o.windows = slices.Delete(o.windows, 0, i+1)
			break
		}
	}
	return w, nil
}
