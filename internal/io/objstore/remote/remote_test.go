package remote

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// oneObject is a service that counts what it is asked. Any other request panics.
type oneObject struct {
	Service
	data                     []byte
	version                  string
	requests, bytes, largest int
}

func (o *oneObject) count(size int) {
	o.requests, o.bytes, o.largest = o.requests+1, o.bytes+size, max(o.largest, size)
}

func (o *oneObject) Read(_ context.Context, _ string, offset int64, buf []byte) (Info, error) {
	o.count(copy(buf, o.data[offset:]))
	return Info{Size: int64(len(o.data)), Version: o.version}, nil
}

func (o *oneObject) Put(ctx context.Context, _ string, data []byte, _ bool) error {
	return o.Add(ctx, data)
}
func (o *oneObject) Begin(context.Context, string) (Parts, error)          { return o, nil }
func (o *oneObject) Finish(ctx context.Context, data []byte, _ bool) error { return o.Add(ctx, data) }
func (o *oneObject) Abort(context.Context) error                           { return nil }

func (o *oneObject) Add(_ context.Context, data []byte) error {
	o.count(len(data))
	o.data = append(o.data, data...)
	return nil
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}

func TestUploadsTakeARequestForEachPart(t *testing.T) {
	for size, requests := range map[int]int{0: 1, PartBytes: 1, PartBytes + 1: 2, 3 * PartBytes: 3} {
		service, data := &oneObject{}, noise(size)
		err := objstore.Put(t.Context(), Folders(service, "toy://")(""), "name", data)
		if err != nil || service.requests != requests || service.largest > PartBytes || !bytes.Equal(service.data, data) {
			t.Errorf("%d bytes took %d requests of up to %d bytes, %v", size, service.requests, service.largest, err)
		}
	}
}

func TestSmallObjectTakesOneRequest(t *testing.T) {
	service := &oneObject{data: noise(headBytes)}
	data, err := objstore.Get(t.Context(), Folders(service, "toy://")(""), "name")
	if err != nil || service.requests != 1 || !bytes.Equal(data, service.data) {
		t.Errorf("%d requests, %v", service.requests, err)
	}
}

func TestColumnsAreReadManyPagesAtATime(t *testing.T) {
	const page, size = 16 << 10, 80 << 20
	data := noise(size)
	for _, columns := range []int{1, 8, 80} {
		service, buf := &oneObject{data: data}, make([]byte, page)
		opened, err := Folders(service, "toy://")("").Open(t.Context(), "name")
		if err != nil {
			t.Fatal(err)
		}
		for row := 0; row < size/columns; row += page {
			for at := row; at < size; at += size / columns {
				if _, err := opened.ReadAt(buf, int64(at)); err != nil || !bytes.Equal(buf, data[at:at+page]) {
					t.Fatalf("wrong bytes at %d, or %v", at, err)
				}
			}
		}
		held := 0
		for _, w := range opened.(*object).windows {
			held += len(w.data)
		}
		if service.requests > size/page/20 || service.bytes > 2*size || held > windowBudget {
			t.Errorf("%d columns: %d requests for %d bytes, of which %d are held", columns, service.requests, service.bytes, held)
		}
	}
}

func TestReplacedObjectIsNotMixed(t *testing.T) {
	service := &oneObject{data: noise(2 * headBytes)}
	opened, _ := Folders(service, "toy://")("").Open(t.Context(), "name")
	service.version = "new"
	if _, err := opened.ReadAt(make([]byte, 1), headBytes); err == nil || !strings.Contains(err.Error(), "was replaced") {
		t.Errorf("got %v", err)
	}
}

func TestWhichErrorsAreTransient(t *testing.T) {
	sent := func(err error) error { return &url.Error{Op: "Get", URL: "http://host?sig=SECRET", Err: err} }
	for cause, want := range map[error]bool{
		&Refusal{Status: 503}: true, &Refusal{Status: 429}: true, &Refusal{Status: 409, Kind: ErrBusy}: true,
		sent(&net.OpError{Err: syscall.ECONNRESET}): true, sent(io.EOF): true, context.DeadlineExceeded: true, truncated(io.EOF): true,
		&Refusal{Status: 403}: false, &Refusal{Status: 507}: false, &Refusal{Status: 404, Kind: ErrNoBucket}: false,
		sent(&net.DNSError{IsNotFound: true}): false, errors.New("nonsense"): false,
	} {
		err := explain(t.Context(), "read", "toy://name", cause)
		if objstore.IsTransient(err) != want || strings.Contains(err.Error(), "SECRET") ||
			errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
			t.Errorf("%v: passing should be %t", err, want)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := explain(ended, "read", "toy://name", sent(io.EOF)); objstore.IsTransient(err) || !errors.Is(err, context.Canceled) {
		t.Errorf("after the context's end: %v", err)
	}
}
