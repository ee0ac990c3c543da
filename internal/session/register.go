package session

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
)

// chooseLasting decides which datasets the warehouse will list. Those with a LOCATION are listed only if the script
// uses a warehouse anyway, and never with a location that comes from the environment.
func (ds *definitions) chooseLasting() {
	s := ds.session
	usesWarehouse := s.warehouse != "" || slices.ContainsFunc(ds.datasets, func(d *dataset) bool {
		return d.isManaged || d.storedName.Database != metastore.DefaultDatabase
	})
	for _, d := range ds.datasets {
		if !d.isManaged && (!usesWarehouse || s.secrets.Hide(d.location) != d.location) {
			d.warehouse = nil
		}
	}
}

// register lists the pipeline's datasets in the warehouse, so that other processes find them by name. A later run writes nothing.
func (g *graph) register(ctx context.Context) error {
	for _, n := range g.nodes {
		if n.warehouse == nil {
			continue
		}
		err := n.warehouse.update(ctx, n.storedName.Folder(), n.putEntry)
		if err != nil && n.isManaged {
			return fault.At(n.Pos(), err)
		}
		if err != nil {
			g.pipeline.session.warn(fault.Invalid(n.Pos(), "", "other processes will not find %q by name: %w", n.name(), err))
		}
	}
	return nil
}

// putEntry is the change that lists a dataset. It may take the place of another dataset, but of no table or view.
func (d *dataset) putEntry(state *metastore.State) error {
	if err := checkDatabase(state, d.Table.At, d.storedName.Database); err != nil {
		return err
	}
	entry := metastore.Entry{Kind: d.kind(), Created: time.Now().UTC(), Format: "delta"}
	if !d.isManaged {
		entry.Location = absoluteAddress(d.location)
	}
	switch old, exists := state.Relations[d.storedName]; {
	case exists && (old.Kind == metastore.Table || old.Kind == metastore.View):
		return fault.Invalid(d.Table.Pos(), "TABLE_OR_VIEW_ALREADY_EXISTS", "the warehouse has a %s %q already", old.Kind, d.name()).
			WithHint("give the %s another name, or DROP the %s first", d.kind(), old.Kind)
	case exists && old.Kind == entry.Kind && old.Location == entry.Location:
		return metastore.ErrUnchanged
	}
	state.Relations[d.storedName] = entry
	return nil
}

// absoluteAddress returns an address that means the same in any working directory.
func absoluteAddress(address string) string {
	if strings.Contains(address, "://") && !strings.HasPrefix(strings.ToLower(address), "file://") {
		return address
	}
	return filepath.Clean(canonicalFolder(address))
}
