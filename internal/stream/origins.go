package stream

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/shared"
	"github.com/arrowstream/arrowstream/internal/io/origin"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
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
func (a *assembly) resolveOrigins() {
	a.origins = map[string]origin.Origin{}
	for _, s := range a.scans {
		name, o := s.node.Description.Name, originOf(s.node.Description, a.checkpoint)
		if other, readTwice := a.origins[name]; readTwice && !other.Equal(o) {
			o.Patterns = nil
		}
		a.origins[name] = o
	}
}

// originsToStore returns the origins for a commit. Like its position, that of a source which is gone is kept.
func (a *assembly) originsToStore(last *commitlog.Commit) map[string]origin.Origin {
	stored := map[string]origin.Origin{}
	maps.Copy(stored, last.Origins)
	for name, o := range a.origins {
		stored[name] = o.Hashed()
	}
	return stored
}

// formerOrigin returns what a source of the last commit read. Format 1 stored only its name, which holds its address.
func (a *assembly) formerOrigin(last *commitlog.Commit, name string, like sources.Description) origin.Origin {
	if stored, ok := last.Origins[name]; ok {
		return stored
	}
	kind, address := splitName(name)
	if like.Folder != "" {
		return origin.OfPath(address, a.checkpoint)
	}
	return origin.OfNames(kind, strings.Split(address, ","))
}

// goneSources returns the sources that have given rows, and that the query no longer names.
func (a *assembly) goneSources(last *commitlog.Commit) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(last.Sources)) {
		_, named := a.origins[name]
		_, located := last.Origins[name]
		isFirstReading := located || strings.HasSuffix(name, "]")
		if !named && isFirstReading && last.Sources[name].Position != nil {
			names = append(names, name)
		}
	}
	return names
}

// newSources returns the streams that the checkpoint does not know, each once.
func (a *assembly) newSources(last *commitlog.Commit) (added []sources.Description) {
	for _, s := range a.scans {
		_, known := last.Sources[s.name]
		if !known && s.name == s.node.Description.Name {
			added = append(added, s.node.Description)
		}
	}
	return added
}

// A respelling maps the names of sources to those that the checkpoint has for the same folders.
// It is an error because the query must be planned again under those names before it can run.
type respelling map[string]string

func (respelling) Error() string { return "a source has another name in the checkpoint" }

// findRespelled returns a respelling if a new source reads the same folder, in the same format, as one that is gone.
func (a *assembly) findRespelled(last *commitlog.Commit) error {
	found, gone, added := respelling{}, a.goneSources(last), a.newSources(last)
	for _, alike := range []func(now, then origin.Origin) bool{origin.Origin.Equal, origin.Origin.SameRoot} {
		isPair := func(source sources.Description, name string) bool {
			return source.Folder != "" && found[source.Name] == "" && kindOf(name) == kindOf(source.Name) &&
				alike(a.origins[source.Name], a.formerOrigin(last, name, source))
		}
		for _, source := range added {
			partners := slices.DeleteFunc(slices.Clone(gone), func(name string) bool { return !isPair(source, name) })
			if len(partners) != 1 {
				continue
			}
			hasRival := slices.ContainsFunc(added, func(other sources.Description) bool {
				return other.Name != source.Name && isPair(other, partners[0])
			})
			if !hasRival {
				found[source.Name] = partners[0]
				gone = slices.DeleteFunc(gone, func(name string) bool { return name == partners[0] })
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	return found
}

// replan plans a job again, and gives its sources the names that its checkpoint has for them.
func (names respelling) replan(ctx context.Context, old Job) (Job, error) {
	stored := func(name string) string {
		if former, ok := names[name]; ok {
			return former
		}
		return name
	}
	notesOf := func(name string) sources.Notes { return sources.NotesOf(ctx, stored(name)) }
	job, err := old.Replan(context.WithValue(ctx, shared.NotesKey{}, notesOf))
	if err != nil {
		return job, err
	}
	var streams []*plan.Scan
	for _, o := range job.Outputs {
		walk(o.Plan, func(n plan.Node) {
			if scan, ok := n.(*plan.Scan); ok && scan.Streaming && !slices.Contains(streams, scan) {
				streams = append(streams, scan)
			}
		})
	}
	for _, scan := range streams {
		scan.Description.Name = stored(scan.Description.Name)
	}
	return job, job.Prepare(ctx)
}

// sourceNotes tells of the sources that have come, gone or moved since the last commit.
func (a *assembly) sourceNotes(last *commitlog.Commit) (notes []note) {
	for _, s := range a.scans {
		source := s.node.Description
		offset, known := last.Sources[s.name]
		stored, located := last.Origins[source.Name]
		switch {
		case !known:
			notes = append(notes, note{fmt.Sprintf("the checkpoint does not know the source %s, so it is read from its start", s.name), notable})
		case located && offset.Position != nil && !stored.SameRoot(a.origins[source.Name]):
			notes = append(notes, note{fmt.Sprintf("%s is now the folder %s, which is not the one that was read before, so its files could be taken "+
				"for ones already read; that is right only if the folder was moved, and otherwise give its absolute path",
				source.Name, origin.Resolve(source.Folder)), lossy})
		}
	}
	for _, name := range a.goneSources(last) {
		notes = append(notes, note{text: fmt.Sprintf("the source %s is not read any more; its place is kept", name)})
		for _, source := range a.newSources(last) {
			notes = append(notes, a.replacementNotes(last, name, source)...)
		}
	}
	return notes
}

// replacementNotes tells if a new source may hold rows that one which is gone has given.
func (a *assembly) replacementNotes(last *commitlog.Commit, gone string, source sources.Description) []note {
	if a.origins[source.Name].Overlaps(a.formerOrigin(last, gone, source)) {
		return []note{{fmt.Sprintf("%s does not go on from where %s stopped, though they overlap, so rows may be repeated or missed; "+
			"keep the old source, and add one for the rest", source.Name, gone), lossy}}
	}
	kind, address := splitName(gone)
	if _, wasRead := last.Readings[gone]; !wasRead || source.Folder == "" || kind != kindOf(source.Name) || strings.Contains(address, "://") {
		return nil
	}
	_, err := os.Stat(origin.OfPath(address, "").Absolute)
	if !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return []note{{fmt.Sprintf("the folder of %s no longer exists, and if it was renamed to that of %s, its rows are read again; "+
		"to go on from its place, keep the old path, as a symbolic link", gone, source.Name), lossy}}
}

// checkLoops refuses a job that would read its own output or its own checkpoint, and so never run out of input.
func (job *Job) checkLoops() error {
	for _, o := range job.Outputs {
		if source, found := job.feedback(o, o, map[*Output]bool{}); found {
			return fault.Invalid(o.Position, "", "the rows that this query writes would come back to it through its source %s, without end", source).
				WithHint("write to a folder outside the source's, or to one whose name starts with _")
		}
		if job.Checkpoint == nil {
			continue
		}
		checkpoint := origin.OfFolder(job.Checkpoint.Locate(""), []string{"log/*.commit"}, "")
		if source, found := readerOf(o, checkpoint); found {
			return fault.Invalid(o.Position, "", "the checkpoint and the source %s share a folder, so the checkpoint's files would be read as input", source).
				WithHint("give the checkpoint a folder outside the source's, or one whose name starts with _")
		}
	}
	return nil
}

// feedback returns the source by which the rows that one output writes reach another, be it through further outputs.
func (job *Job) feedback(from, to *Output, visited map[*Output]bool) (source string, found bool) {
	visited[from] = true
	for _, t := range from.targets() {
		if t.Description.Folder == "" {
			continue
		}
		written := origin.OfFolder(t.Description.Folder, t.Description.Patterns, "")
		if source, found := readerOf(to, written); found {
			return source, true
		}
		for _, next := range job.Outputs {
			if _, reads := readerOf(next, written); !reads || visited[next] {
				continue
			}
			if source, found := job.feedback(next, to, visited); found {
				return source, true
			}
		}
	}
	return "", false
}

// readerOf returns a stream of an output that would take files which are written to a place.
func readerOf(o *Output, written origin.Origin) (source string, found bool) {
	walk(o.Plan, func(n plan.Node) {
		scan, ok := n.(*plan.Scan)
		if !ok || !scan.Streaming || scan.Description.Folder == "" {
			return
		}
		read := originOf(scan.Description, "")
		isInside := strings.HasPrefix(written.Absolute+"/", strings.TrimSuffix(read.Absolute, "/")+"/")
		if (isInside || written.Patterns != nil) && read.Overlaps(written) {
			source, found = scan.Description.Name, true
		}
	})
	return source, found
}
