package session

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/shared"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A warehouse is the lasting catalog as one point of a script sees it.
//
// The stored state is read when a name is first needed, and only once for each script. Executing a statement that changes the catalog
// applies the change to a copy in memory, so that the statements after it can be checked and explained. The store itself is
// changed only when that statement's turn comes to run.
type warehouse struct {
	address     string
	environment shared.Environment
	// planned holds the tables and views that earlier statements of the script create or replace.
	planned map[metastore.Name]*plannedRelation

	mu sync.Mutex
	// loaded is nil until the state has been read.
	loaded *metastore.State
}

// reopenWarehouse makes later statements see what has been committed since the catalog was last read. The caller holds s.mu.
func (s *Session) reopenWarehouse() {
	s.catalog.warehouse = &warehouse{address: cmp.Or(s.warehouse, defaultWarehouse), environment: shared.Environment{Values: s.shared}}
}

func (w *warehouse) locate(folder string) string { return joinAddress(w.address, folder) }

func (w *warehouse) files(ctx context.Context) (objstore.Store, error) {
	return objstore.At(shared.With(ctx, w.environment), w.address)
}

func (w *warehouse) store(ctx context.Context) (*metastore.Store, error) {
	files, err := w.files(ctx)
	return metastore.New(files), err
}

// latest reads the state that is stored now.
func (w *warehouse) latest(ctx context.Context) (*metastore.State, error) {
	store, err := w.store(ctx)
	if err != nil {
		return nil, err
	}
	return store.Load(ctx)
}

// state returns the state as the script sees it. It must not be changed.
func (w *warehouse) state(ctx context.Context) (_ *metastore.State, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.loaded == nil {
		w.loaded, err = w.latest(ctx)
	}
	return w.loaded, err
}

// known returns the state if it has been read, and otherwise an empty one.
func (w *warehouse) known() *metastore.State {
	w.mu.Lock()
	defer w.mu.Unlock()
	return cmp.Or(w.loaded, &metastore.State{})
}

// update commits a change. It first waits for any other process that is filling or deleting the folder.
func (w *warehouse) update(ctx context.Context, folder string, change metastore.Change) error {
	store, err := w.store(ctx)
	if err != nil {
		return err
	}
	return store.Update(ctx, folder, change)
}

// drop commits a change, and deletes the data of the managed tables that it removes.
func (w *warehouse) drop(ctx context.Context, folder string, remove metastore.Change) error {
	store, err := w.store(ctx)
	if err != nil {
		return err
	}
	return store.Drop(ctx, folder, remove)
}

// foresee applies a change to the warehouse as the script's later statements see it, and reports whether it changed anything.
func (s *Session) foresee(change metastore.Change) (changed bool, err error) {
	w := s.catalog.warehouse
	state, err := w.state(context.Background())
	if err != nil {
		return false, err
	}
	state = state.Clone()
	err = change(state)
	if errors.Is(err, metastore.ErrUnchanged) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	planned := map[metastore.Name]*plannedRelation{}
	maps.Copy(planned, w.planned)
	s.catalog.warehouse = &warehouse{address: w.address, environment: w.environment, planned: planned, loaded: state}
	return true, nil
}
