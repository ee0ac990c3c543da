package metastore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A Claim gives one process the sole right to fill or delete a folder.
//
// While it works, the owner keeps rewriting a heartbeat file. A process that sees no change in that file for a whole lease,
// by its own clock, takes the claim over. No two clocks are ever compared.
type Claim struct {
	Owner string `json:"owner"`
	// Garbage lists the folders that must be deleted before the claim is given up, unless its owner commits a table.
	Garbage []string `json:"garbage,omitempty"`
}

func (c Claim) heartbeatName() string { return Folder + "/heartbeats/" + c.Owner }

func (c Claim) validate(folder string) error {
	if !IsValidName(c.Owner) {
		return fmt.Errorf("%q cannot own a claim", c.Owner)
	}
	for _, path := range append([]string{folder}, c.Garbage...) {
		first, table, nested := strings.Cut(path, "/")
		if !IsValidName(strings.TrimSuffix(first, ".db")) || nested && !IsValidName(table) || !isWithin(path, folder) {
			return fmt.Errorf("%q is not a folder that can be claimed", path)
		}
	}
	return nil
}

func isWithin(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

// maxPollInterval is the longest time between two looks at a claim.
const maxPollInterval = 500 * time.Millisecond

// errClaimed makes commitUnclaimed wait, and then try again.
var errClaimed = errors.New("the folder is claimed")

// commitUnclaimed commits a change to a version in which there is no claim on the folder, inside it or around it.
func (s *Store) commitUnclaimed(ctx context.Context, folder string, change Change) error {
	for {
		var claimed string
		var claim Claim
		err := s.commit(ctx, func(state *State) error {
			for claimed, claim = range state.Claims {
				if isWithin(claimed, folder) || isWithin(folder, claimed) {
					return errClaimed
				}
			}
			return change(state)
		})
		if !errors.Is(err, errClaimed) {
			return err
		}
		if err := s.await(ctx, claimed, claim); err != nil {
			return err
		}
	}
}

// await returns once a claim has ended. If its owner has died, await ends it.
func (s *Store) await(ctx context.Context, folder string, claim Claim) error {
	lastBeat, heard := "", time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, s.lease/20, maxPollInterval) {
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		state, err := s.Load(ctx)
		if err != nil || state.Claims[folder].Owner != claim.Owner {
			return err
		}
		silence := time.Since(heard) // Taken before the read, so that a stall of this process does not count against the owner.
		beat, err := objstore.Get(ctx, s.files, claim.heartbeatName())
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return s.failed(err)
		case string(beat) != lastBeat:
			lastBeat, heard = string(beat), time.Now()
		case silence > s.lease:
			return s.takeOver(ctx, folder, claim)
		}
	}
}

// takeOver ends a claim whose work will never be finished, unless it has ended already.
// It first commits a new owner, so that the old one can no longer commit the table whose files are about to be deleted.
func (s *Store) takeOver(ctx context.Context, folder string, old Claim) error {
	claim := Claim{Owner: rand.Text(), Garbage: old.Garbage}
	err := s.commit(ctx, func(state *State) error {
		if state.Claims[folder].Owner != old.Owner {
			return ErrUnchanged
		}
		state.Claims[folder] = claim
		return nil
	})
	if err != nil {
		return ignoreUnchanged(err)
	}
	_ = s.files.Delete(ctx, old.heartbeatName()) // A leftover is harmless.
	return s.sweep(ctx, folder, claim)
}

// sweep deletes a claim's garbage, and releases the claim.
func (s *Store) sweep(ctx context.Context, folder string, claim Claim) error {
	return s.hold(ctx, folder, claim, func(ctx context.Context) error {
		for _, garbage := range claim.Garbage {
			if err := s.files.Delete(ctx, garbage); err != nil {
				return s.failed(err)
			}
		}
		if vacant, _ := s.isVacant(ctx, folder); vacant {
			_ = s.files.Delete(ctx, folder) // An empty folder is harmless.
		}
		return s.release(ctx, folder, claim, func(*State) error { return nil })
	})
}

// release commits a change together with the end of a claim. It fails if the claim has been taken over.
func (s *Store) release(ctx context.Context, folder string, claim Claim, change Change) error {
	return s.commit(ctx, func(state *State) error {
		if state.Claims[folder].Owner != claim.Owner {
			return s.lost(folder)
		}
		delete(state.Claims, folder)
		return change(state)
	})
}

func (s *Store) lost(folder string) error {
	return fault.Failed("", "another process took %s over, after this one had stalled for %s", s.files.Locate(folder), s.lease).
		WithHint("run the statement again")
}

// hold keeps a claim alive while work runs. It cancels the work if it finds that the claim has been taken over.
func (s *Store) hold(ctx context.Context, folder string, claim Claim, work func(context.Context) error) error {
	working, stop := context.WithCancelCause(ctx)
	var heart sync.WaitGroup
	defer heart.Wait()
	defer stop(nil)
	heart.Go(func() {
		var beaten bool
		for last := time.Now(); sleep(working, s.lease/10) == nil; {
			beaten = true
			began := time.Now()
			err := objstore.Put(working, s.files, claim.heartbeatName(), []byte(rand.Text()))
			if time.Since(last) > s.lease/2 && s.isTakenOver(working, folder, claim) {
				stop(s.lost(folder))
			}
			if err == nil {
				last = began
			}
		}
		if beaten {
			_ = s.files.Delete(ctx, claim.heartbeatName()) // A leftover is harmless.
		}
	})
	return work(working)
}

func (s *Store) isTakenOver(ctx context.Context, folder string, claim Claim) bool {
	state, err := s.Load(ctx)
	return err == nil && state.Claims[folder].Owner != claim.Owner
}
