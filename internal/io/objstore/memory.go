package objstore

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Memory is a store that lasts as long as the process. The zero value is empty.
type Memory struct {
	mu      sync.Mutex
	objects map[string][]byte
}

// Locate returns the name itself.
func (m *Memory) Locate(name string) string { return name }

// Open returns an object.
func (m *Memory) Open(_ context.Context, name string) (Object, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, ok := m.objects[name]
	if !ok {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return memoryObject{bytes.NewReader(data)}, nil
}

type memoryObject struct{ *bytes.Reader }

func (memoryObject) Close() error { return nil }

// Create starts an object.
func (m *Memory) Create(_ context.Context, name string) (Upload, error) {
	return &memoryUpload{store: m, name: name}, nil
}

type memoryUpload struct {
	bytes.Buffer
	store *Memory
	name  string
}

func (u *memoryUpload) Commit() error    { return u.commit(true) }
func (u *memoryUpload) CommitNew() error { return u.commit(false) }
func (u *memoryUpload) Abort()           {}

func (u *memoryUpload) commit(replace bool) error {
	m := u.store
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, taken := m.objects[u.name]; taken && !replace {
		return &fs.PathError{Op: "create", Path: u.name, Err: fs.ErrExist}
	}
	if m.objects == nil {
		m.objects = map[string][]byte{}
	}
	m.objects[u.name] = u.Bytes()
	return nil
}

// List returns what is in a folder. A folder exists only while it holds an object.
func (m *Memory) List(_ context.Context, folder string) ([]Entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found := map[string]Entry{}
	for name, data := range m.objects {
		if below, ok := strings.CutPrefix(name, strings.TrimPrefix(folder+"/", "/")); ok {
			first, _, deeper := strings.Cut(below, "/")
			found[first] = Entry{Name: first, Folder: deeper, Size: int64(len(data))}
		}
	}
	if len(found) == 0 {
		return nil, &fs.PathError{Op: "list", Path: folder, Err: fs.ErrNotExist}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Entry) int { return strings.Compare(a.Name, b.Name) }), nil
}

// Move renames objects.
func (m *Memory) Move(_ context.Context, moves ...Move) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, move := range moves {
		data, ok := m.objects[move.From]
		if !ok {
			return &fs.PathError{Op: "move", Path: move.From, Err: fs.ErrNotExist}
		}
		delete(m.objects, move.From)
		m.objects[move.To] = data
	}
	return nil
}

// Delete removes an object or a folder.
func (m *Memory) Delete(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.objects, func(held string, _ []byte) bool { return held == name || strings.HasPrefix(held, name+"/") })
	return nil
}
