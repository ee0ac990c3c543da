// Package storetest holds the contract that every objstore.Store keeps.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
)

// At returns the store at an address that a driver serves.
func At(t *testing.T, driver *objstore.Driver, address string) objstore.Store {
	t.Helper()
	store, err := objstore.At(objstore.WithDrivers(t.Context(), driver), address)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

// Run checks a store that is empty.
func Run(t *testing.T, store objstore.Store) {
	t.Run("put", func(t *testing.T) { contract{t, store}.put() })
	t.Run("race", func(t *testing.T) { contract{t, store}.race() })
	t.Run("large", func(t *testing.T) { contract{t, store}.large() })
	t.Run("folders", func(t *testing.T) { contract{t, store}.folders() })
	t.Run("names", func(t *testing.T) { contract{t, store}.names() })
	t.Run("move", func(t *testing.T) { contract{t, store}.move() })
}

// ListsMany checks a folder of n objects, which should be more than a page holds.
func ListsMany(t *testing.T, store objstore.Store, n int) {
	c := contract{t, store}
	var names []string
	for i := range n {
		names = append(names, fmt.Sprintf("%05d", i))
		c.store("many/"+names[i], "")
	}
	c.lists("many", names...)
}

type contract struct {
	*testing.T
	objstore.Store
}

func (c contract) expect(err, want error) {
	c.Helper()
	if !errors.Is(err, want) || objstore.IsTransient(err) {
		c.Fatalf("got %v, want %v", err, want)
	}
}

func (c contract) store(name, content string) {
	c.Helper()
	c.expect(objstore.Put(c.Context(), c, name, []byte(content)), nil)
}

func (c contract) holds(name, want string) {
	c.Helper()
	if data, err := objstore.Get(c.Context(), c, name); err != nil || string(data) != want {
		c.Fatalf("%s holds %d bytes, %.20q, %v; want %d, %.20q", name, len(data), data, err, len(want), want)
	}
}

func (c contract) lacks(name string) {
	c.Helper()
	_, err := c.Open(c.Context(), name)
	c.expect(err, fs.ErrNotExist)
}

// lists checks the names in a folder. The name of a sub-folder ends in a slash.
func (c contract) lists(folder string, want ...string) []objstore.Entry {
	c.Helper()
	entries, err := c.List(c.Context(), folder)
	c.expect(err, nil)
	var names []string
	for _, entry := range entries {
		if entry.Folder {
			entry.Name += "/"
		}
		names = append(names, entry.Name)
	}
	if !slices.Equal(names, want) {
		c.Fatalf("%s holds %q, want %q", folder, names, want)
	}
	return entries
}

func (c contract) put() {
	ctx := c.Context()
	c.lacks("put/one")
	c.expect(objstore.PutNew(ctx, c, "put/one", []byte("first")), nil)
	c.expect(objstore.PutNew(ctx, c, "put/one", []byte("other")), fs.ErrExist)
	c.holds("put/one", "first")
	c.store("put/one", "")
	c.holds("put/one", "")

	upload, err := c.Create(ctx, "put/two")
	c.expect(err, nil)
	_, err = upload.Write([]byte("unfinished"))
	c.expect(err, nil)
	c.lacks("put/two")
	upload.Abort()
	c.lists("put", "one")
}

func (c contract) race() {
	errs := make([]error, 8)
	var racing sync.WaitGroup
	for i := range errs {
		racing.Go(func() { errs[i] = objstore.PutNew(c.Context(), c, "race/prize", fmt.Append(nil, i)) })
	}
	racing.Wait()
	winner := slices.Index(errs, nil)
	for i, err := range errs {
		if i != winner {
			c.expect(err, fs.ErrExist)
		}
	}
	c.holds("race/prize", fmt.Sprint(winner))
}

func (c contract) large() {
	ctx, data := c.Context(), make([]byte, 2*remote.PartBytes+12345)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	begin := func(name string, data []byte) objstore.Upload {
		upload, err := c.Create(ctx, name)
		c.expect(err, nil)
		for piece := range slices.Chunk(data, 3_000_001) {
			_, err = upload.Write(piece)
			c.expect(err, nil)
		}
		return upload
	}
	upload := begin("large/one", data)
	c.lacks("large/one")
	c.expect(upload.CommitNew(), nil)
	c.expect(begin("large/one", data[remote.PartBytes:]).CommitNew(), fs.ErrExist)
	begin("large/two", data[remote.PartBytes:]).Abort()
	c.lists("large", "one")
	c.holds("large/one", string(data))

	object, err := c.Open(ctx, "large/one")
	c.expect(err, nil)
	var reading sync.WaitGroup
	for _, offset := range []int{0, 65_000, remote.PartBytes - 1, len(data) - 1000, len(data) - 1, len(data)} {
		reading.Go(func() {
			buf, want := make([]byte, 1000), data[offset:min(offset+1000, len(data))]
			n, err := object.ReadAt(buf, int64(offset))
			if !bytes.Equal(buf[:n], want) || n < len(buf) && !errors.Is(err, io.EOF) {
				c.Errorf("at %d: %d bytes that are not those written, or %v", offset, n, err)
			}
		})
	}
	reading.Wait()
	c.expect(object.Close(), nil)
}

func (c contract) folders() {
	ctx := c.Context()
	for _, name := range []string{"a/b/c/deep", "a/b-", "a/.hidden", "ab"} {
		c.store("folders/"+name, name)
	}
	if entries := c.lists("folders/a", ".hidden", "b/", "b-"); entries[2].Size != 4 {
		c.Errorf("the entry of four bytes is %+v", entries[2])
	}
	c.expect(c.Delete(ctx, "folders/a/b-"), nil)
	c.lists("folders/a", ".hidden", "b/")
	c.expect(c.Delete(ctx, "folders/a"), nil)
	c.expect(c.Delete(ctx, "folders/a"), nil)
	c.lists("folders", "ab")
	_, err := c.List(ctx, "folders/a")
	c.expect(err, fs.ErrNotExist)
}

func (c contract) names() {
	const odd = "day=1 a+b%20&c#d;é"
	c.store("names/"+odd, "odd")
	c.expect(c.Move(c.Context(), objstore.Move{From: "names/" + odd, To: "names/" + odd + "2/" + odd}), nil)
	c.lists("names", odd+"2/")
	c.lists("names/"+odd+"2", odd)
	c.holds("names/"+odd+"2/"+odd, "odd")
	if address := c.Locate(odd); !strings.HasSuffix(address, odd) {
		c.Errorf("the address is %s", address)
	}
}

func (c contract) move() {
	ctx, moves := c.Context(), []objstore.Move{{From: "move/from/1", To: "move/to/1"}, {From: "move/from/2", To: "move/2"}}
	c.store("move/from/1", "one")
	c.store("move/from/2", "two")
	c.store("move/2", "two") // as a move that was cut short leaves it
	c.expect(c.Move(ctx), nil)
	c.expect(c.Move(ctx, moves...), nil)
	c.holds("move/to/1", "one")
	c.holds("move/2", "two")
	c.lacks("move/from/1")
	c.lacks("move/from/2")
	c.expect(c.Move(ctx, objstore.Move{From: "move/from/3", To: "move/3"}), fs.ErrNotExist)
}
