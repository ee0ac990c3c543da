package stream

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/shared"
	"github.com/arrowstream/arrowstream/internal/io/origin"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream/evolve"
	"github.com/arrowstream/arrowstream/sources"
)

// This file matches a query's sources to those in its checkpoint by what they read, and not by how they are spelled.

// splitName takes a name such as "json[in]" apart.
func splitName(name string) (kind, address string) {
	kind, address, _ = strings.Cut(name, "[")
	return kind, strings.TrimSuffix(address, "]")
}

func kindOf(name string) string {
	kind, _ := splitName(name)
	return kind
}

// originOf returns what a source reads. Anchor is the folder that will store the origin.
func originOf(source sources.Description, anchor string) origin.Origin {
	switch {
	case source.Folder != "":
		return origin.OfFolder(source.Folder, source.Patterns, anchor)
	case source.Patterns != nil:
		return origin.OfNames(kindOf(source.Name), source.Patterns)
	}
	return origin.OfNames(source.Name, nil)
}

// resolveOrigins finds the origin of each stream, by its name.
func (e *execution) resolveOrigins() {
	e.origins = map[string]origin.Origin{}
	for _, s := range e.Streams {
		name, o := s.Scan.Description.Name, originOf(s.Scan.Description, e.checkpoint)
		if other, readTwice := e.origins[name]; readTwice && !other.Equal(o) {
			o.Patterns = nil
		}
		e.origins[name] = o
	}
}

// originsToStore returns the origins for a commit. That of a removed source is kept, as its offset is.
func (e *execution) originsToStore(last *commitlog.Commit) map[string]origin.Origin {
	stored := map[string]origin.Origin{}
	maps.Copy(stored, last.Origins)
	for name, o := range e.origins {
		stored[name] = o.Hashed()
	}
	return stored
}

// formerOrigin returns what a source of the last commit read. Format 1 stored only its name, which holds its address.
func (e *execution) formerOrigin(last *commitlog.Commit, name string, like sources.Description) origin.Origin {
	if stored, ok := last.Origins[name]; ok {
		return stored
	}
	kind, address := splitName(name)
	if like.Folder != "" {
		return origin.OfPath(address, e.checkpoint)
	}
	return origin.OfNames(kind, strings.Split(address, ","))
}

// removedSources returns the sources that have given rows, and that the query no longer names.
func (e *execution) removedSources(last *commitlog.Commit) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(last.Sources)) {
		_, named := e.origins[name]
		_, hasOrigin := last.Origins[name]
		isFirstReading := hasOrigin || strings.HasSuffix(name, "]")
		if !named && isFirstReading && last.Sources[name].Position != nil {
			names = append(names, name)
		}
	}
	return names
}

// newSources returns the streams that the checkpoint does not know, each once.
func (e *execution) newSources(last *commitlog.Commit) (added []sources.Description) {
	for _, s := range e.Streams {
		_, known := last.Sources[s.Name]
		if !known && s.Name == s.Scan.Description.Name {
			added = append(added, s.Scan.Description)
		}
	}
	return added
}

// storedNames maps the names of sources to those that the checkpoint has for the same folders.
// It is returned as an error because the query must be planned again under those names before it can run.
type storedNames map[string]string

func (storedNames) Error() string { return "a source has another name in the checkpoint" }

// findStoredNames returns a storedNames error if a new source reads the same folder, in the same format, as a removed one.
func (e *execution) findStoredNames(last *commitlog.Commit) error {
	found, removed, added := storedNames{}, e.removedSources(last), e.newSources(last)
	for _, matches := range []func(now, then origin.Origin) bool{origin.Origin.Equal, origin.Origin.SameRoot} {
		isPair := func(source sources.Description, name string) bool {
			return source.Folder != "" && found[source.Name] == "" && kindOf(name) == kindOf(source.Name) &&
				matches(e.origins[source.Name], e.formerOrigin(last, name, source))
		}
		for _, source := range added {
			partners := slices.DeleteFunc(slices.Clone(removed), func(name string) bool { return !isPair(source, name) })
			if len(partners) != 1 {
				continue
			}
			isAmbiguous := slices.ContainsFunc(added, func(other sources.Description) bool {
				return other.Name != source.Name && isPair(other, partners[0])
			})
			if !isAmbiguous {
				found[source.Name] = partners[0]
				removed = slices.DeleteFunc(removed, func(name string) bool { return name == partners[0] })
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	return found
}

// replan plans a job again, and gives its sources the names that its checkpoint has for them.
func (names storedNames) replan(ctx context.Context, old Job) (Job, error) {
	stored := func(name string) string {
		if former, ok := names[name]; ok {
			return former
		}
		return name
	}
	env := shared.From(ctx)
	env.NotesOf = func(name string) shared.Notes { return sources.NotesOf(ctx, stored(name)) }
	job, err := old.Replan(shared.With(ctx, env))
	if err != nil {
		return job, err
	}
	renamed := map[*plan.Scan]bool{}
	for _, o := range job.Outputs {
		for scan := range plan.Scans(o.Plan) {
			if scan.Streaming && !renamed[scan] {
				renamed[scan] = true
				scan.Description.Name = stored(scan.Description.Name)
			}
		}
	}
	return job, job.Prepare(ctx)
}

// noteChangedSources notes the sources that were added, removed or moved since the last commit.
func (e *execution) noteChangedSources(last *commitlog.Commit) {
	for _, s := range e.Streams {
		source := s.Scan.Description
		offset, isKnown := last.Sources[s.Name]
		stored, hasOrigin := last.Origins[source.Name]
		switch {
		case !isKnown:
			e.note(evolve.Notable, "the checkpoint does not know the source %s, so it is read from its start", s.Name)
		case hasOrigin && offset.Position != nil && !stored.SameRoot(e.origins[source.Name]):
			e.note(evolve.Lossy, "%s is now the folder %s, which is not the one that was read before, so its files could be taken "+
				"for ones already read; that is right only if the folder was moved, and otherwise give its absolute path",
				source.Name, origin.Resolve(source.Folder))
		}
	}
	for _, name := range e.removedSources(last) {
		e.note(evolve.Harmless, "the source %s is not read any more; its place is kept", name)
		for _, source := range e.newSources(last) {
			e.noteReplacement(last, name, source)
		}
	}
}

// noteReplacement notes if a new source may hold rows that a removed one has already given.
func (e *execution) noteReplacement(last *commitlog.Commit, removed string, source sources.Description) {
	if e.origins[source.Name].Overlaps(e.formerOrigin(last, removed, source)) {
		e.note(evolve.Lossy, "%s does not go on from where %s stopped, though they overlap, so rows may be repeated or missed; "+
			"keep the old source, and add one for the rest", source.Name, removed)
		return
	}
	kind, address := splitName(removed)
	_, wasRead := last.Readings[removed]
	if !wasRead || source.Folder == "" || kind != kindOf(source.Name) || strings.Contains(address, "://") {
		return
	}
	if _, err := os.Stat(origin.OfPath(address, "").Absolute); errors.Is(err, fs.ErrNotExist) {
		e.note(evolve.Lossy, "the folder of %s no longer exists, and if it was renamed to that of %s, its rows are read again; "+
			"to go on from its place, keep the old path, as a symbolic link", removed, source.Name)
	}
}
