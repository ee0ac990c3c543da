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
	grouptask "github.com/arrowstream/arrowstream/internal/base/task"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/origin"
	"github.com/arrowstream/arrowstream/sinks"
)

// A provenance says where the rows that one query has written to a sink came from. The sink stores it as opaque JSON.
type provenance struct {
	// Checkpoint is the id of the query's checkpoint, which all its outputs share.
	Checkpoint string `json:"checkpoint"`
	// Group is the id of the query's group, if it is a task of one.
	Group   string          `json:"group,omitempty"`
	Sources []origin.Origin `json:"sources"`
}

// A sinkGuard is the sinks.Guard of one output in one run.
type sinkGuard struct {
	runner *runner
	output *output
}

// queryID returns the id under which an output's sink keeps its marks and transactions. No two outputs share one.
func (o *output) queryID(checkpointID string) string {
	key := o.program.key + string(o.role)
	if key == "" {
		return checkpointID
	}
	sum := sha256.Sum256([]byte(checkpointID + key))
	return uuid([16]byte(sum[:]))
}

func (g sinkGuard) Admit(ctx context.Context, held map[string]json.RawMessage) (json.RawMessage, error) {
	ours := provenance{Checkpoint: g.runner.log.QueryID}
	if t := grouptask.In(ctx); t != nil {
		ours.Group = t.Group
	}
	stored, hasWritten := held[g.output.queryID(ours.Checkpoint)]
	ours.Sources = decodeProvenance(stored).Sources
	for _, s := range g.output.program.streams {
		source := s.node.Description
		from := originOf(source, g.output.description.Folder)
		if source.Pushed || slices.ContainsFunc(ours.Sources, from.Equal) {
			continue
		}
		// Without a provenance, the query's rows are from a release that stored none, and it goes on as it did there.
		isNew := !hasWritten || stored != nil && !slices.ContainsFunc(ours.Sources, from.Overlaps)
		if isNew && g.output.mode() != sinks.Complete {
			if err := g.checkOthers(ctx, held, ours, s, from); err != nil {
				return nil, err
			}
		}
		ours.Sources = append(ours.Sources, from.Hashed())
	}
	return json.Marshal(ours)
}

// decodeProvenance takes one that is missing or damaged for that of an unknown writer.
func decodeProvenance(stored json.RawMessage) (p provenance) {
	if json.Unmarshal(stored, &p) != nil {
		return provenance{}
	}
	return p
}

// checkOthers refuses a source whose rows another query may have written to the sink.
func (g sinkGuard) checkOthers(ctx context.Context, held map[string]json.RawMessage, ours provenance, s *scan, from origin.Origin) error {
	for _, id := range slices.Sorted(maps.Keys(held)) {
		theirs, source := decodeProvenance(held[id]), s.node.Description
		doubt := "holds rows that a stream with another checkpoint has read from " + source.Name + ", and this one would write them again"
		repeats := slices.ContainsFunc(theirs.Sources, from.Overlaps)
		if theirs.Checkpoint == "" {
			theirs.Checkpoint = id
			doubt = "holds the output of a stream with another checkpoint, which left no record of its sources, and this one may write the same rows again"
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
			return fault.Failed("", "%s %s", g.output.description.Name, doubt).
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
		log, err := commitlog.Look(ctx, store)
		if objstore.IsTemporary(err) {
			return false, err
		}
		if err == nil && log.QueryID == checkpointID {
			return true, nil
		}
	}
	return false, nil
}

func (g sinkGuard) AcceptLoss() error {
	r, o := g.runner, g.output
	if o.isNew {
		return nil
	}
	if o.mode() == sinks.Complete { // the next batch writes the whole result
		r.commitSoon.Store(true)
		return nil
	}
	refusal := fault.Failed("", "%s does not hold the batches that this query has written: the output was removed, or is in another place now", o.description.Name)
	refusal = refusal.WithHint("put the output back; or to write all its rows again, run: %s", fault.RollbackCommand(r.checkpoint, -1))
	if err := r.unlessAccepted(refusal); err != nil {
		return err
	}
	r.job.Logger.Warn(fmt.Sprintf("%s gets only the batches from now on, as was accepted", o.description.Name))
	return nil
}

// redirectNotes marks the outputs that the last commit did not have, and tells of those that have another sink.
// A sink with a folder is left to tell by its marks whether it is the old one under another path.
func (p *program) redirectNotes(last *commitlog.Commit) (notes []note) {
	for _, o := range p.allOutputs() {
		before, now := o.delivery(last).Sink, o.description
		isReplaced := before != now.Name && (now.Folder == "" || kindOf(before) != kindOf(now.Name))
		o.isNew = before == "" || isReplaced
		switch {
		case before == "" || before == now.Name || !now.Durable:
		case o.mode() == sinks.Complete:
			p.commitSoon.Store(true)
		case isReplaced:
			notes = append(notes, note{fmt.Sprintf("%s takes the place of %s, and gets none of the rows that were written there", now.Name, before), lossy})
		default:
			notes = append(notes, note{text: fmt.Sprintf("%s takes the place of %s, and must hold the batches written so far", now.Name, before)})
		}
	}
	return notes
}
