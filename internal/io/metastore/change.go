package metastore

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// Update commits a change that neither fills nor deletes a folder.
// It first waits until no other process is at work in the given folder, which is empty if the change concerns none.
func (s *Store) Update(ctx context.Context, folder string, change Change) error {
	return ignoreUnchanged(s.commitUnclaimed(ctx, folder, change))
}

// Create makes a table: it claims a vacant folder, calls fill, and then commits the change that adds the table.
// If any step fails, the folder is deleted again. It returns false, without calling fill, if the change returns ErrUnchanged.
func (s *Store) Create(ctx context.Context, folder string, fill func(context.Context) error, add Change) (created bool, err error) {
	claim := Claim{Owner: rand.Text(), Garbage: []string{folder}}
	var occupied bool
	err = s.commitUnclaimed(ctx, folder, func(state *State) (err error) {
		if err := add(state.Clone()); err != nil {
			return err
		}
		// The files may be those of a table that was created after state was read. Only a commit can rule that out.
		vacant, err := s.isVacant(ctx, folder)
		occupied = !vacant
		if vacant {
			state.Claims[folder] = claim
		}
		return err
	})
	if err != nil {
		return false, ignoreUnchanged(err)
	}
	if occupied {
		return false, fault.Invalid(fault.Position{}, "LOCATION_ALREADY_EXISTS", "%s holds files, and is no table of the catalog",
			s.files.Locate(folder)).WithHint("move them away, choose another name, or declare the table with that LOCATION")
	}
	err = s.hold(ctx, folder, claim, func(ctx context.Context) error {
		if err := fill(ctx); err != nil {
			return err
		}
		return s.release(ctx, folder, claim, add)
	})
	if err != nil {
		cleanup, cancel := objstore.Cleanup()
		defer cancel()
		_ = s.takeOver(cleanup, folder, claim) // If this fails, the next process that needs the folder does it.
	}
	return err == nil, ignoreUnchanged(err)
}

// Drop commits a change, and then deletes the folders of the managed tables that it has removed.
// They must lie in the given folder, which is deleted too if that leaves it empty.
func (s *Store) Drop(ctx context.Context, folder string, remove Change) error {
	var claim Claim
	err := s.commitUnclaimed(ctx, folder, func(state *State) error {
		before := state.Clone()
		if err := remove(state); err != nil {
			return err
		}
		claim = Claim{Owner: rand.Text()}
		for name, entry := range before.Relations {
			if _, kept := state.Relations[name]; !kept && entry.IsManaged() {
				claim.Garbage = append(claim.Garbage, name.Folder())
			}
		}
		state.Claims[folder] = claim
		return claim.validate(folder)
	})
	if err != nil {
		return ignoreUnchanged(err)
	}
	return s.sweep(ctx, folder, claim)
}

func (s *Store) isVacant(ctx context.Context, folder string) (bool, error) {
	entries, err := s.files.List(ctx, folder)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return err == nil && len(entries) == 0, s.failed(err)
}

func ignoreUnchanged(err error) error {
	if errors.Is(err, ErrUnchanged) {
		return nil
	}
	return err
}
