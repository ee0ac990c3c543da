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

// The names in a group's checkpoint, and the version of its format. See docs/format.md.
const (
	manifestName  = "group"
	streamsFolder = "streams"
	tasksFolder   = "tasks"

	version = 1
)

// A manifest defines a group. The group's first process writes it, and it never changes.
type manifest struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Name    string `json:"name"`
	Tasks   int32  `json:"tasks"`
	// Topic is the topic whose first partitions represent the tasks to the coordinator.
	Topic string `json:"topic"`
}

// An origin is a stream as the group first saw it. It is stored apart from the manifest, since an edit may add a stream.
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

// A groupConfig is the configuration that all the processes of a group share.
type groupConfig struct {
	manifest
	sources map[string]task.Source
	// cluster is the cluster that has the group's coordinator.
	cluster *kafkaclient.Config
}

// loadConfig reads the group's configuration from the checkpoint, and stores the
// parts that are missing. It writes nothing for a pipeline that is refused.
func loadConfig(ctx context.Context, store objstore.Store, p *proof, options Options) (c groupConfig, err error) {
	hasManifest, err := readManifest(ctx, store, &c.manifest)
	if err != nil {
		return c, err
	}
	var streams surveys
	for _, name := range p.names() {
		s, err := surveyStream(ctx, store, p.streams[name], options)
		if err != nil {
			return c, fault.At(p.streams[name].Position, err)
		}
		streams = append(streams, s)
	}
	if !hasManifest {
		topic, partitions := streams.widest()
		c.manifest = manifest{version, strings.ToLower(rand.Text()), options.Name, cmp.Or(options.Tasks, partitions), topic}
	}
	if err := c.resolve(store, p, streams, options); err != nil {
		return c, err
	}
	if !hasManifest {
		err = propose(ctx, store, manifestName, &c.manifest)
	}
	for _, s := range streams {
		if err == nil && !s.known {
			err = propose(ctx, store, originName(s.Name), &s.origin)
		}
	}
	if err != nil {
		return c, err
	}
	// Another process may have stored its proposal first, so check again.
	return c, c.resolve(store, p, streams, options)
}

// resolve checks the manifest against the options and the streams, and fills in the rest of the configuration.
func (c *groupConfig) resolve(store objstore.Store, p *proof, streams surveys, options Options) error {
	at := fault.Position{File: store.Locate("")}
	lead := slices.IndexFunc(streams, func(s *survey) bool { return s.now[c.Topic] > 0 })
	switch {
	case c.Name != options.Name:
		return refuse(at, "give that name, or give this group a checkpoint of its own", "this is the checkpoint of the group %q", c.Name)
	case options.Tasks != 0 && options.Tasks != c.Tasks:
		return refuse(at, "leave --tasks out, or start a new group with a new checkpoint",
			"the group has %d tasks, and that cannot change", c.Tasks)
	case lead < 0:
		return refuse(at, "keep reading it, or start a new group with a new checkpoint",
			"the group's tasks are assigned as partitions of the topic %s, which the pipeline does not read", c.Topic)
	case c.Tasks > streams[lead].now[c.Topic]:
		return refuse(at, "a group cannot have more tasks than partitions",
			"there are %d tasks for the %d partitions of the topic %s", c.Tasks, streams[lead].now[c.Topic], c.Topic)
	}
	c.cluster, c.sources = streams[lead].cluster, map[string]task.Source{}
	for _, s := range streams {
		c.sources[s.Name] = task.Source{Start: s.Start}
	}
	for _, premise := range p.premises {
		if err := c.check(premise, streams); err != nil {
			return err
		}
	}
	return nil
}

// check verifies a premise against the partition counts that the group first saw. Each task checks later changes itself.
func (c *groupConfig) check(p premise, streams surveys) error {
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
			if task.Spread(s.Partitions[topic], c.Tasks) != task.Spread(partitions, c.Tasks) {
				return refuse(p.at,
					"give a new group a number of --tasks that divides both; or "+strings.Replace(repartitionHint, "that key", "as many partitions", 1),
					"the topic %s has %d partitions and %s has %d, so the rows of one key would be in different tasks",
					first, partitions, topic, s.Partitions[topic])
			}
		}
		c.sources[s.Name] = task.Source{Start: s.Start, Spread: task.Spread(partitions, c.Tasks)}
	}
	return nil
}

// readManifest reports whether the folder has a manifest, and refuses a folder that is used for something else.
func readManifest(ctx context.Context, store objstore.Store, into *manifest) (bool, error) {
	// The manifest is written before all other files, so if it is missing after the listing, it was missing during it.
	entries, err := store.List(ctx, "")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, unusable(err)
	}
	if found, err := read(ctx, store, manifestName, into); found || err != nil {
		return found, err
	}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name, ".") && e.Name != "lost+found" {
			return false, refuse(fault.Position{File: store.Locate("")},
				"give the group a new folder; docs/scaling.md says how to go on from a query that ran alone",
				"this is not a group's checkpoint, and holds other files, such as %s", e.Name)
		}
	}
	return false, nil
}

func unusable(err error) error {
	return fault.Failed("", "cannot use the group's checkpoint: %w", err).WithHint("it is a folder that all the processes may read and write")
}

// A record is a manifest or an origin.
type record interface{ isValid() bool }

func (c *manifest) isValid() bool { return c.ID != "" && c.Tasks > 0 }
func (o *origin) isValid() bool   { return len(o.Partitions) > 0 && o.Start != nil }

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
	if malformed != nil || head.Version < 1 || !into.isValid() {
		return false, fault.Failed("", "%s is damaged, or is not a group's record", store.Locate(name)).WithHint("restore the file from a copy")
	}
	return true, nil
}

// propose stores a record unless another process already has, in which case it replaces the proposal with the stored record.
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
