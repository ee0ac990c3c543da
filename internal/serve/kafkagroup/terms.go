package kafkagroup

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/task"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A group's checkpoint holds these, as docs/format.md describes.
const (
	charterName   = "group"
	streamsFolder = "streams"
	tasksFolder   = "tasks"

	version = 1
)

// A charter is written by the first process of a group, and never changes.
type charter struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Name    string `json:"name"`
	Tasks   int32  `json:"tasks"`
	// Topic is the one whose first partitions stand for the tasks before the coordinator.
	Topic string `json:"topic"`
}

// An origin is a stream as the group first saw it. It is apart from the charter since an edit may add a stream.
type origin struct {
	Version    int              `json:"version"`
	Name       string           `json:"name"`
	Partitions map[string]int32 `json:"partitions"`
	Start      json.RawMessage  `json:"start"`
}

func originName(stream string) string {
	digest := sha256.Sum256([]byte(stream))
	return fmt.Sprintf("%s/%x", streamsFolder, digest[:8])
}

// terms are what all the processes of a group go by.
type terms struct {
	charter
	sources map[string]task.Source
	// cluster is where the coordinator is.
	cluster *kafkaclient.Config
}

// agree reads the terms from the checkpoint, and proposes those that it lacks. Nothing is written for a pipeline that is refused.
func agree(ctx context.Context, store objstore.Store, p *proof, options Options) (t terms, err error) {
	chartered, err := readCharter(ctx, store, &t.charter)
	if err != nil {
		return t, err
	}
	var streams surveys
	for _, name := range p.names() {
		s, err := surveyStream(ctx, store, p.streams[name], options)
		if err != nil {
			return t, fault.At(p.streams[name].Position, err)
		}
		streams = append(streams, s)
	}
	if !chartered {
		topic, partitions := streams.widest()
		t.charter = charter{version, strings.ToLower(rand.Text()), options.Name, cmp.Or(options.Tasks, partitions), topic}
	}
	if err := t.settle(store, p, streams, options); err != nil {
		return t, err
	}
	if !chartered {
		err = propose(ctx, store, charterName, &t.charter)
	}
	for _, s := range streams {
		if err == nil && !s.known {
			err = propose(ctx, store, originName(s.Name), &s.origin)
		}
	}
	if err != nil {
		return t, err
	}
	// Another process may have proposed first.
	return t, t.settle(store, p, streams, options)
}

// settle checks the charter against the options and the streams, and fills in the rest of the terms.
func (t *terms) settle(store objstore.Store, p *proof, streams surveys, options Options) error {
	at := fault.Position{File: store.Locate("")}
	lead := slices.IndexFunc(streams, func(s *survey) bool { return s.now[t.Topic] > 0 })
	switch {
	case t.Name != options.Name:
		return refuse(at, "give that name, or give this group a checkpoint of its own", "this is the checkpoint of the group %q", t.Name)
	case options.Tasks != 0 && options.Tasks != t.Tasks:
		return refuse(at, "leave --tasks out, or start a new group with a new checkpoint", "the group has %d tasks, and that cannot change", t.Tasks)
	case lead < 0:
		return refuse(at, "keep reading it, or start a new group with a new checkpoint", "the group's tasks are assigned as partitions of the topic %s, which the pipeline does not read", t.Topic)
	case t.Tasks > streams[lead].now[t.Topic]:
		return refuse(at, "a group cannot have more tasks than partitions", "there are %d tasks for the %d partitions of the topic %s", t.Tasks, streams[lead].now[t.Topic], t.Topic)
	}
	t.cluster, t.sources = streams[lead].cluster, map[string]task.Source{}
	for _, s := range streams {
		t.sources[s.Name] = task.Source{Start: s.Start}
	}
	for _, premise := range p.premises {
		if err := t.check(premise, streams); err != nil {
			return err
		}
	}
	return nil
}

// check compares the partitions as they first were. The tasks see to it that they stay as good.
func (t *terms) check(p premise, streams surveys) error {
	var first string
	var partitions int32
	for _, s := range streams {
		if !slices.Contains(p.streams, s.Name) {
			continue
		}
		for _, topic := range slices.Sorted(maps.Keys(s.Partitions)) {
			if first == "" {
				first, partitions = topic, s.Partitions[topic]
			}
			if task.Spread(s.Partitions[topic], t.Tasks) != task.Spread(partitions, t.Tasks) {
				return refuse(p.at, "give a new group a number of --tasks that divides both; or "+strings.Replace(twoWaysOut, "that key", "as many partitions", 1),
					"the topic %s has %d partitions and %s has %d, so the rows of one key would be in different tasks", first, partitions, topic, s.Partitions[topic])
			}
		}
		t.sources[s.Name] = task.Source{Start: s.Start, Spread: task.Spread(partitions, t.Tasks)}
	}
	return nil
}

// readCharter reports whether there is one, and refuses a folder that is in other use.
func readCharter(ctx context.Context, store objstore.Store, into *charter) (bool, error) {
	// The charter is written before all else, so one that is missing after the listing was missing during it.
	entries, err := store.List(ctx, "")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, unusable(err)
	}
	if found, err := read(ctx, store, charterName, into); found || err != nil {
		return found, err
	}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name, ".") && e.Name != "lost+found" {
			return false, refuse(fault.Position{File: store.Locate("")}, "give the group a new folder; docs/scaling.md says how to go on from a query that ran alone",
				"this is not a group's checkpoint, and holds other files, such as %s", e.Name)
		}
	}
	return false, nil
}

func unusable(err error) error {
	return fault.Failed("", "cannot use the group's checkpoint: %w", err).WithHint("it is a folder that all the processes may read and write")
}

// A record is a charter or an origin.
type record interface{ isWhole() bool }

func (c *charter) isWhole() bool { return c.ID != "" && c.Tasks > 0 }
func (o *origin) isWhole() bool  { return len(o.Partitions) > 0 && o.Start != nil }

func read(ctx context.Context, store objstore.Store, name string, into record) (found bool, err error) {
	data, err := objstore.Get(ctx, store, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, unusable(err)
	}
	var head struct{ Version int }
	malformed := errors.Join(json.Unmarshal(data, &head), json.Unmarshal(data, into))
	if err := fault.CheckFormat(store.Locate(name), head.Version, version); err != nil {
		return false, err
	}
	if malformed != nil || head.Version < 1 || !into.isWhole() {
		return false, fault.Failed("", "%s is damaged, or is not a group's record", store.Locate(name)).WithHint("restore the file from a copy")
	}
	return true, nil
}

// propose stores a record unless another process has, and replaces it with the one that is stored.
func propose[R any, P interface {
	*R
	record
}](ctx context.Context, store objstore.Store, name string, proposal P) error {
	data, err := json.Marshal(proposal)
	if err != nil {
		return err
	}
	if err = objstore.PutNew(ctx, store, name, append(data, '\n')); err == nil {
		return nil
	} else if !errors.Is(err, fs.ErrExist) {
		return unusable(err)
	}
	*proposal = *new(R)
	if found, failure := read(ctx, store, name, proposal); !found {
		return cmp.Or(failure, unusable(err))
	}
	return nil
}
