package commitlog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// An audit reads a whole checkpoint, continuing past damaged files, to find which batches can be restored.
type audit struct {
	*Log
	// deep means that state files and notes are read and verified, and not just checked for existence.
	deep     bool
	found    listing
	journals journals
	// batches are the batches that have a commit, in order. restorable are those of them that can be restored.
	batches    []int64
	restorable []Span

	mu      sync.Mutex
	commits map[int64]*commitRecord
	// faults has the error for each bad file. A missing file counts as damage only if it is in needed.
	faults map[string]error
	needed map[string]bool
	// lastBad has, for each journal, the highest entry that the last batch had consumed and that can no longer be read.
	lastBad map[string]int64
}

func runAudit(ctx context.Context, store objstore.Store, deep bool) (s *audit, err error) {
	if err := requireCheckpoint(ctx, store); err != nil {
		return nil, err
	}
	var failure error
	_ = retryWhileTrimmed(func() error { // damage is a result here, and not a failure
		s = &audit{
			Log:     &Log{store: store},
			deep:    deep,
			commits: map[int64]*commitRecord{},
			faults:  map[string]error{},
			needed:  map[string]bool{},
		}
		failure = s.run(ctx)
		if failure != nil {
			return failure
		}
		for _, err := range s.damage() {
			if isMissing(err) {
				return err
			}
		}
		return nil
	})
	return s, failure
}

func (s *audit) run(ctx context.Context) (err error) {
	if err := s.readHead(ctx); err != nil {
		return err
	}
	s.batches = s.committed(s.found)
	err = inParallel(ctx, s.batches, func(ctx context.Context, batch int64) error {
		record, err := s.readCommit(ctx, batch)
		if err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			record.State, s.commits[batch] = nil, record
			s.retained = max(s.retained, record.Retained)
			return nil
		}
		return s.recordDamage(err, false)
	})
	if err != nil {
		return err
	}
	if err := s.checkFiles(ctx); err != nil {
		return err
	}
	if err := s.checkJournals(ctx); err != nil {
		return err
	}
	s.findRestorable()
	return nil
}

// recordDamage records the error for a damaged file and returns nil. It returns any other error as it is.
func (s *audit) recordDamage(err error, needed bool) error {
	d, ok := errors.AsType[*damage](err)
	if !ok {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[d.name], s.needed[d.name] = err, needed || s.needed[d.name]
	return nil
}

// readHead reads the files that a run reads when it opens the checkpoint.
func (s *audit) readHead(ctx context.Context) (err error) {
	if s.found, err = listAll(ctx, s.store); err != nil {
		return err
	}
	if err := s.readStart(ctx, s.found); err != nil {
		if err := cmp.Or(s.recordDamage(err, true), s.inferLineage(ctx)); err != nil {
			return err
		}
	}
	if s.lineage == nil && len(s.faults) == 0 {
		return s.recordDamage(s.readMetadata(ctx, metadataName), true)
	}
	err = cmp.Or(s.recordDamage(s.readMetadata(ctx, metadataCopyName), true), s.recordDamage(s.readMetadata(ctx, metadataName), true))
	if err != nil || s.lineage == nil {
		return err
	}
	return s.recordDamage(s.readTail(ctx, s.found), true)
}

// inferLineage reconstructs the lineage when the start record is damaged. A run's batches are valid from its first commit up
// to a later run's first.
func (s *audit) inferLineage(ctx context.Context) error {
	first := map[int64]int64{}
	for _, e := range s.found.entries {
		if known, ok := first[e.epoch]; e.kind == commitKind && (!ok || e.batch < known) {
			first[e.epoch] = e.batch
		}
	}
	for _, epoch := range slices.Sorted(maps.Keys(first)) {
		copying, err := s.isCopying(ctx, epoch)
		if err := s.recordDamage(err, false); err != nil {
			return err
		}
		if !copying {
			s.lineage = s.lineage.extend(epochStart{epoch, first[epoch]}, 0)
		}
	}
	return nil
}

// checkFiles checks each file that a commit refers to. A deep audit also checks the claims and the offsets.
func (s *audit) checkFiles(ctx context.Context) error {
	sizes, sealed := map[string]int64{}, map[string]bool{}
	for _, c := range s.commits {
		if c.StateSize > 0 {
			sizes[s.lineage.entry(c.Batch, stateKind).name()] = c.StateSize
		}
		if c.Base.Size > 0 {
			sizes[s.lineage.entry(c.Base.Batch, snapshotKind).name()] = c.Base.Size
		}
		for _, name := range c.notes() {
			sealed[name] = true
		}
	}
	for _, e := range s.found.entries {
		if s.deep && (e.kind == claimKind || e.kind == offsetsKind) {
			sealed[e.name()] = true
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(sizes)), maps.Keys(sealed))
	return inParallel(ctx, names, func(ctx context.Context, name string) (err error) {
		switch {
		case !s.deep:
			err = orMissing(s.store, name, objstore.Probe(ctx, s.store, name))
		case sealed[name]:
			_, err = getChecked(ctx, s.store, name)
		default:
			err = s.readStateFile(ctx, name, sizes[name], func(string, []byte) error { return nil })
		}
		return s.recordDamage(err, false)
	})
}

// checkJournals checks each entry that exists, and that those which a restart needs are there.
func (s *audit) checkJournals(ctx context.Context) (err error) {
	if s.journals, err = listJournals(ctx, s.store); err != nil {
		return err
	}
	good := map[string]bool{}
	for folder, entries := range s.journals {
		names := entryNames(folder, entries)
		if s.deep {
			err = inParallel(ctx, names, func(ctx context.Context, name string) error {
				_, err := getChecked(ctx, s.store, name)
				return s.recordDamage(err, false)
			})
		}
		if err != nil {
			return err
		}
		for _, name := range names {
			good[name] = s.faults[name] == nil
		}
	}
	for _, name := range s.journals.neededAfter(s.Last) {
		if !good[name] {
			_ = s.recordDamage(cmp.Or(s.faults[name], missing(s.store, name)), true)
		}
	}
	s.lastBad = map[string]int64{}
	for folder, read := range s.Last.entriesRead() {
		for read > 0 && good[entryName(folder, read-1)] {
			read--
		}
		s.lastBad[folder] = read - 1
	}
	return nil
}

// findRestorable finds the batches for which every file that a restore reads is intact.
func (s *audit) findRestorable() {
	// broken is the latest batch so far whose own state cannot be read, and cause is the bad file.
	broken, cause, previous, inSpan := int64(-1), "", int64(-1), false
	for _, batch := range s.batches {
		if batch > previous+1 {
			broken, cause = batch-1, s.lineage.entry(batch-1, commitKind).name()
		}
		for _, kind := range []string{stateKind, commitKind} {
			if name := s.lineage.entry(batch, kind).name(); s.faults[name] != nil {
				broken, cause = batch, name
			}
		}
		badFiles := []string{cause}
		if c := s.commits[batch]; c != nil {
			badFiles = s.badFiles(c)
			if broken >= c.firstDelta() {
				badFiles = append(badFiles, cause)
			}
		}
		for _, name := range badFiles {
			_ = s.recordDamage(cmp.Or(s.faults[name], missing(s.store, name)), batch >= s.retained)
		}
		if len(badFiles) == 0 && !inSpan {
			s.restorable = append(s.restorable, Span{First: batch})
		}
		previous, inSpan = batch, len(badFiles) == 0
		if inSpan {
			s.restorable[len(s.restorable)-1].Last = batch
		}
	}
}

// badFiles returns the bad files among a commit's notes, its snapshot, and the journal entries that would be read again after it.
func (s *audit) badFiles(c *commitRecord) []string {
	names := c.notes()
	if c.Base.Size > 0 {
		names = append(names, s.lineage.entry(c.Base.Batch, snapshotKind).name())
	}
	names = slices.DeleteFunc(names, func(name string) bool { return s.faults[name] == nil })
	for folder, read := range c.entriesRead() {
		if bad, ok := s.lastBad[folder]; ok && bad >= read {
			names = append(names, entryName(folder, bad))
		}
	}
	return names
}

// damage returns the errors for the damaged files. Files that are missing because they were trimmed are left out.
func (s *audit) damage() (all []error) {
	for _, name := range slices.Sorted(maps.Keys(s.faults)) {
		if err := s.faults[name]; s.needed[name] || !isMissing(err) {
			all = append(all, err)
		}
	}
	return all
}

// spanOf returns the span of restorable batches that contains batch, if there is one.
func (s *audit) spanOf(batch int64) (Span, bool) {
	for _, span := range s.restorable {
		if span.First <= batch && batch <= span.Last && s.commits[batch] != nil {
			return span, true
		}
	}
	return Span{}, false
}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}
