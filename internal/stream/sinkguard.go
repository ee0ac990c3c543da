package stream

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/origin"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

// A provenance says where the rows that one query has written to a sink came from. The sink stores it as opaque JSON.
type provenance struct {
	// Checkpoint is the id of the query's checkpoint, which all its outputs share.
	Checkpoint string `json:"checkpoint"`
	// Group is the id of the query's group, if it is a task of one.
	Group   string          `json:"group,omitempty"`
	Sources []origin.Origin `json:"sources"`
}

// A sinkGuard is the sinks.Guard of one destination in one run.
type sinkGuard struct {
	runner      *runner
	destination *destination
}

// queryID returns the id under which the sink keeps its marks and transactions. No two destinations share one.
func (d *destination) queryID(checkpointID string) string {
	key := d.program.key + string(d.role)
	if key == "" {
		return checkpointID
	}
	sum := sha256.Sum256([]byte(checkpointID + key))
	return uuid([16]byte(sum[:]))
}

// Admit refuses to write the rows of a source that another query has already written to the sink.
func (g sinkGuard) Admit(ctx context.Context, held map[string]json.RawMessage) (json.RawMessage, error) {
	ours := provenance{Checkpoint: g.runner.log.QueryID, Group: g.runner.job.Group}
	stored, hasWritten := held[g.destination.queryID(ours.Checkpoint)]
	ours.Sources = decodeProvenance(stored).Sources
	for _, s := range g.destination.program.Streams {
		source := s.Scan.Description
		from := originOf(source, g.destination.description.Folder)
		if source.Pushed || slices.ContainsFunc(ours.Sources, from.Equal) {
			continue
		}
		// Without a provenance, the query's rows are from a release that stored none, and it goes on as it did there.
		isNew := !hasWritten || stored != nil && !slices.ContainsFunc(ours.Sources, from.Overlaps)
		if isNew && g.destination.mode() != sinks.Complete {
			if err := g.checkOthers(ctx, held, ours, source); err != nil {
				return nil, err
			}
		}
		ours.Sources = append(ours.Sources, from.Hashed())
	}
	return json.Marshal(ours)
}

// decodeProvenance returns the zero value, which stands for an unknown writer, if the stored one is missing or damaged.
func decodeProvenance(stored json.RawMessage) (p provenance) {
	if json.Unmarshal(stored, &p) != nil {
		return provenance{}
	}
	return p
}

// checkOthers refuses a source whose rows another query may have written to the sink.
func (g sinkGuard) checkOthers(ctx context.Context, held map[string]json.RawMessage, ours provenance, source sources.Description) error {
	from := originOf(source, g.destination.description.Folder)
	for _, id := range slices.Sorted(maps.Keys(held)) {
		theirs := decodeProvenance(held[id])
		problem := "holds rows that a stream with another checkpoint has read from " + source.Name + ", and this one would write them again"
		repeats := slices.ContainsFunc(theirs.Sources, from.Overlaps)
		if theirs.Checkpoint == "" {
			theirs.Checkpoint = id
			problem = "holds the output of a stream with another checkpoint, which left no record of its sources, " +
				"and this one may write the same rows again"
			repeats = g.runner.last.Batch < 0 && !source.Continues
		}
		if !repeats || theirs.Checkpoint == ours.Checkpoint || ours.Group != "" && theirs.Group == ours.Group {
			continue
		}
		isPeer, err := g.runner.job.isPeer(ctx, theirs.Checkpoint)
		if err != nil {
			return err
		}
		if !isPeer {
			return fault.Failed("", "%s %s", g.destination.description.Name, problem).
				WithHint("resume with that stream's checkpoint, whose id is %s; or start with %s; "+
					"or to add to these rows all the same, set the sink's option shared to true", theirs.Checkpoint, fault.FreshStart)
		}
	}
	return nil
}

// isPeer reports whether a checkpoint id is that of a query which the same script runs.
func (job *Job) isPeer(ctx context.Context, checkpointID string) (bool, error) {
	for _, address := range job.Peers {
		store, err := objstore.At(ctx, address)
		if err != nil {
			return false, err
		}
		log, err := commitlog.OpenReadOnly(ctx, store)
		if objstore.IsTransient(err) {
			return false, err
		}
		if err == nil && log.QueryID == checkpointID {
			return true, nil
		}
	}
	return false, nil
}

// AcceptLoss refuses to go on into a sink that has lost the earlier micro-batches, unless the user has accepted that.
func (g sinkGuard) AcceptLoss() error {
	r, d := g.runner, g.destination
	if d.isNew {
		return nil
	}
	if d.mode() == sinks.Complete { // The next micro-batch writes the whole result.
		r.commitSoon.Store(true)
		return nil
	}
	refusal := fault.Failed("", "%s does not hold the batches that this query has written: the output was removed, or is in another place now",
		d.description.Name)
	refusal = refusal.WithHint("put the output back; or to write all its rows again, run: %s", fault.RollbackCommand(r.checkpoint, -1))
	if err := r.unlessAccepted(refusal); err != nil {
		return err
	}
	r.job.Logger.Warn(fmt.Sprintf("%s gets only the batches from now on, as was accepted", d.description.Name))
	return nil
}
