package stream

import (
	"cmp"
	"slices"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/internal/stream/evolve"
	"github.com/arrowstream/arrowstream/sinks"
)

// matchCheckpoint gives each output its offsets and its state in the last commit, or refuses the query.
func (e *execution) matchCheckpoint(last *commitlog.Commit) error {
	if err := e.findStoredNames(last); err != nil {
		return err
	}
	added, removed := e.matchOutputs(last)
	e.notes = nil
	e.noteTimeZone(last)
	for _, p := range e.programs {
		p.noteChangedSinks(last)
		if slices.Contains(added, p) {
			continue
		}
		if err := p.resume(last); err != nil {
			return err
		}
	}
	for _, stored := range removed {
		if err := e.dropOutput(last, stored, added); err != nil {
			return err
		}
	}
	for _, p := range added {
		p.startEmpty(last)
	}
	e.noteChangedSources(last)
	return cmp.Or(e.checkReadings(last), e.checkAccepted())
}

// dropOutput lets go of an output that the query no longer has. It refuses if one of the added outputs may be meant to continue it.
func (e *execution) dropOutput(last *commitlog.Commit, stored commitlog.Output, added []*program) error {
	if operatorsOf(last, stored.Key) != nil {
		if added != nil {
			return fault.Invalid(added[0].at, evolve.OperatorsDiffer,
				"the output to %s is new and that to %s is gone, and it is unclear whether one should have the other's state",
				added[0].result.description.Name, stored.Sink).
				WithHint("add, remove or redirect one output in each run; or %s", evolve.StartAnew)
		}
		e.note(evolve.Notable, "the output to %s is gone, and its state is dropped", stored.Sink)
		e.dropsOutput = true
	}
	e.noteUnpublished(stored.Delivery)
	e.noteUnpublished(stored.Late)
	e.noteUnpublished(stored.Failed)
	return nil
}

// resume matches an output's operators and clauses to those that the last commit has for it.
func (p *program) resume(last *commitlog.Commit) error {
	if err := p.checkRenamings(last); err != nil {
		return err
	}
	e, stored := p.exec, last.Output(p.key)
	migrations, err := evolve.Match(p.Operators, operatorsOf(last, p.key), stored.Fields, p.at)
	if err != nil {
		return err
	}
	for i, op := range p.Operators {
		e.migrations[op] = migrations[i]
		e.notes = append(e.notes, migrations[i].Notes...)
	}
	p.fields = names.SortedSet(slices.Concat(p.fields, stored.Fields))
	if p.late == nil {
		e.noteUnpublished(stored.Late)
	}
	if p.failed == nil {
		e.noteUnpublished(stored.Failed)
	}
	for _, c := range p.clauses {
		c.keepName(stored)
	}
	dropsLateRows := stored.NextWatermark > 0 && p.usesWatermark()
	for _, s := range p.Streams {
		if _, isKnown := last.Sources[s.Name]; dropsLateRows && !isKnown {
			e.note(evolve.Lossy, "the source %s is new, and those of its rows that are behind the watermark are late", s.Name)
		}
	}
	return nil
}

// matchOutputs gives the programs the keys of the stored outputs that they continue. It tries the strictest rule first.
func (e *execution) matchOutputs(last *commitlog.Commit) (added []*program, removed []commitlog.Output) {
	stored := last.Outputs
	added, removed = slices.Clone(e.programs), slices.Clone(stored)
	pairUp := func(matches func(*program, commitlog.Output) bool) {
		added = slices.DeleteFunc(added, func(p *program) bool {
			at := slices.IndexFunc(removed, func(o commitlog.Output) bool { return matches(p, o) })
			if at >= 0 {
				p.setKey(removed[at].Key)
				removed = slices.Delete(removed, at, at+1)
			}
			return at >= 0
		})
	}
	sameSink := func(p *program, o commitlog.Output) bool { return o.Sink == p.result.description.Name }
	sameRows := func(p *program, o commitlog.Output) bool { return sameSink(p, o) && o.Reads == p.reads }
	unchanged := func(p *program, o commitlog.Output) bool {
		return sameRows(p, o) && slices.EqualFunc(p.Operators, operatorsOf(last, o.Key), evolve.IsUnchanged)
	}
	pairUp(func(p *program, o commitlog.Output) bool {
		at := slices.Index(e.programs, p)
		return at < len(stored) && stored[at].Key == o.Key && unchanged(p, o)
	})
	pairUp(unchanged)
	pairUp(sameRows)
	pairUp(sameSink)
	if len(added) == 1 && len(removed) == 1 {
		pairUp(func(*program, commitlog.Output) bool { return true })
	}
	if len(added) == 0 {
		return nil, removed
	}
	for _, p := range added { // Their provisional keys must not count as taken.
		p.setKey("")
	}
	for _, p := range added {
		p.setKey(e.freeKey(p.result.description.Name, stored))
	}
	return added, removed
}

// operatorsOf returns the stateful operators that a commit has for an output.
func operatorsOf(last *commitlog.Commit, key string) (operators []commitlog.Operator) {
	for _, op := range last.Operators {
		if op.Output == key {
			operators = append(operators, op)
		}
	}
	return operators
}

// startEmpty gives the operators of a new output names under which no state is stored.
func (p *program) startEmpty(last *commitlog.Commit) {
	isTaken := func(name string) bool {
		isStored := slices.ContainsFunc(last.Operators, func(stored commitlog.Operator) bool { return stored.Name == name })
		return isStored || p.exec.HasOperator(name)
	}
	for _, op := range p.Operators {
		op.Name = "" // Its provisional name must not count as taken.
		op.Name = names.Unique(op.Kind, isTaken)
	}
	if slices.ContainsFunc(p.Streams, func(s *physical.Source) bool { return last.Sources[s.Name].Position != nil }) {
		p.exec.note(evolve.Lossy, "the output to %s is new, and gets none of the rows that its sources have already given",
			p.result.description.Name)
	}
}

// noteUnpublished warns of a staged micro-batch for a sink that the query no longer has, and so cannot publish.
func (e *execution) noteUnpublished(d commitlog.Delivery) {
	if d.Receipt != nil {
		e.note(evolve.Notable, "%s is not written any more; "+
			"if the last run was cut short, run that once more to be sure that its last batch is published", d.Sink)
	}
}

// noteTimeZone notes if state that was computed in one time zone would be continued in another.
func (e *execution) noteTimeZone(last *commitlog.Commit) {
	zone := e.programs[0].settings.TimeZone.String()
	if len(e.Operators) > 0 && last.TimeZone != "" && last.TimeZone != zone {
		e.note(evolve.Lossy, "the session time zone was %s, and is now %s; stored keys and values stay as they are, "+
			"so new rows may not meet those that came from a date, an hour or a time without a zone", last.TimeZone, zone)
	}
}

// noteChangedSinks marks the destinations that the last commit did not have, and notes those that have another sink.
// If a sink has a folder, it is left to tell by its marks whether it is the old one under another path.
func (p *program) noteChangedSinks(last *commitlog.Commit) {
	for _, d := range p.destinations() {
		before, now := d.delivery(last).Sink, d.description
		isReplaced := before != now.Name && (now.Folder == "" || kindOf(before) != kindOf(now.Name))
		d.isNew = before == "" || isReplaced
		switch {
		case before == "" || before == now.Name || !now.Durable:
		case d.mode() == sinks.Complete:
			p.exec.commitSoon.Store(true)
		case isReplaced:
			p.exec.note(evolve.Lossy, "%s takes the place of %s, and gets none of the rows that were written there", now.Name, before)
		default:
			p.exec.note(evolve.Harmless, "%s takes the place of %s, and must hold the batches written so far", now.Name, before)
		}
	}
}
