package deltalog

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"maps"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// Commits iterates over the commits from first to last. It fetches them concurrently, and ends with an error at one that is missing.
func (l Log) Commits(ctx context.Context, first, last int64) iter.Seq2[*Commit, error] {
	return func(yield func(*Commit, error) bool) {
		for from := first; from <= last; from += readAhead {
			commits := make([]*Commit, min(last-from+1, readAhead))
			var group errgroup.Group
			for i := range commits {
				group.Go(func() (err error) {
					commits[i], err = l.Read(ctx, from+int64(i))
					return err
				})
			}
			err := cmp.Or(group.Wait(), ctx.Err())
			for i, c := range commits {
				if c == nil && err == nil {
					err = l.Missing(from + int64(i))
				}
				if !yield(c, err) || err != nil {
					return
				}
			}
		}
	}
}

// TextOf returns a value in a commit's information as text: a string as it is, and anything else as JSON.
func TextOf(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	data, _ := json.Marshal(value) // The value came from JSON.
	return string(data)
}

// TextsOf returns the entries of an object in a commit's information as text, without those that are null.
// It returns nil for anything but an object.
func TextsOf(value any) map[string]string {
	switch entries := value.(type) {
	case map[string]string:
		return entries
	case object:
		texts := map[string]string{}
		for key, entry := range entries {
			if entry != nil {
				texts[key] = TextOf(entry)
			}
		}
		return texts
	}
	return nil
}

// Revert returns the actions that give the table the definition that it had at a past version.
func (s *Snapshot) Revert(past *Snapshot) (actions []Action) {
	if protocol := s.Protocol.supporting(past.Protocol.Features()); protocol != s.Protocol {
		actions = append(actions, Action{Protocol: protocol})
	}
	metadata := *past.Metadata
	if metadata.MapsColumns() {
		// The ids of the columns that go away must never be used again.
		metadata.Configuration = maps.Clone(metadata.Configuration)
		metadata.Configuration[maxColumnID] = strconv.Itoa(int(max(metadata.lastColumnID(), s.Metadata.lastColumnID())))
	}
	return append(actions, Action{Metadata: &metadata})
}

// Probe returns an error that matches fs.ErrNotExist if a data file or its deletion vector is missing.
func (l Log) Probe(ctx context.Context, add *Add) (err error) {
	vector := ""
	if add.Deletions != nil {
		if vector, err = add.Deletions.URI(); err != nil {
			return err
		}
	}
	for _, uri := range []string{add.Path, vector} {
		if uri == "" {
			continue
		}
		store, name, err := l.resolve(ctx, uri)
		if err != nil {
			return err
		}
		if err := objstore.Probe(ctx, store, name); err != nil {
			return err
		}
	}
	return nil
}

// ClusteringColumns returns the names of the columns by which another engine clusters the table.
func (s *Snapshot) ClusteringColumns() []string {
	var clustering struct{ ClusteringColumns [][]string }
	if domain := s.domains["delta.clustering"]; domain != nil {
		_ = json.Unmarshal([]byte(domain.Configuration), &clustering) // The names only inform, so damaged ones are left out.
	}
	logical := map[string]string{}
	for f := range s.Schema.structFields {
		logical[f.StoredName()] = f.Name
	}
	names := []string{}
	for _, path := range clustering.ClusteringColumns {
		for i, stored := range path {
			path[i] = cmp.Or(logical[stored], stored)
		}
		names = append(names, strings.Join(path, "."))
	}
	return names
}
