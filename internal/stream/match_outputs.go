package stream

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// accept gives each output its place and its state in the last commit, or refuses the query.
func (a *assembly) accept(last *commitlog.Commit) error {
	if err := a.findRespelled(last); err != nil {
		return err
	}
	added, gone := a.matchOutputs(last)
	a.notes = a.zoneNotes(last)
	for _, p := range a.programs {
		a.notes = append(a.notes, p.redirectNotes(last)...)
		if slices.Contains(added, p) {
			continue
		}
		if err := p.resume(last); err != nil {
			return err
		}
	}
	for _, o := range gone {
		steps := stepsOf(last, o.Key)
		if steps != nil && added != nil {
			return fault.Invalid(added[0].at, stepsDiffer, "the output to %s is new and that to %s is gone, and it is unclear whether one should have the other's state",
				added[0].output.description.Name, o.Sink).WithHint("add, remove or redirect one output in each run; or %s", startAnew)
		}
		if steps != nil {
			a.notes, a.drops = append(a.notes, note{fmt.Sprintf("the output to %s is gone, and its state is dropped", o.Sink), notable}), true
		}
		a.noteUnpublished(o.Delivery)
		a.noteUnpublished(o.Late)
		a.noteUnpublished(o.Failed)
	}
	for _, p := range added {
		p.startEmpty(last)
	}
	a.notes = append(a.notes, a.sourceNotes(last)...)
	return cmp.Or(a.checkReadings(last), a.checkAccepted())
}

// resume fits an output to what the last commit has of it.
func (p *program) resume(last *commitlog.Commit) error {
	stored := last.Output(p.key)
	notes, err := p.acceptSteps(stepsOf(last, p.key), stored.Fields)
	if err != nil {
		return err
	}
	p.notes, p.fields = append(p.notes, notes...), sortedSet(slices.Concat(p.fields, stored.Fields))
	if p.late == nil {
		p.noteUnpublished(stored.Late)
	}
	if p.failed == nil {
		p.noteUnpublished(stored.Failed)
	}
	for _, c := range p.clauses {
		c.keepName(stored)
	}
	dropsLateRows := stored.NextWatermark > 0 && slices.ContainsFunc(p.steps, func(op *operator) bool { return op.watches })
	for _, s := range p.streams {
		if _, known := last.Sources[s.name]; dropsLateRows && !known {
			p.notes = append(p.notes, note{fmt.Sprintf("the source %s is new, and those of its rows that are behind the watermark are late", s.name), lossy})
		}
	}
	return nil
}

// matchOutputs gives the programs the keys of the stored outputs that they continue, found by ever weaker likeness.
func (a *assembly) matchOutputs(last *commitlog.Commit) (added []*program, gone []commitlog.Output) {
	stored := last.Outputs
	added, gone = slices.Clone(a.programs), slices.Clone(stored)
	pairUp := func(alike func(*program, commitlog.Output) bool) {
		added = slices.DeleteFunc(added, func(p *program) bool {
			at := slices.IndexFunc(gone, func(o commitlog.Output) bool { return alike(p, o) })
			if at >= 0 {
				p.rekey(gone[at].Key)
				gone = slices.Delete(gone, at, at+1)
			}
			return at >= 0
		})
	}
	sameRows := func(p *program, o commitlog.Output) bool {
		return o.Sink == p.output.description.Name && o.Reads == p.reads
	}
	unchanged := func(p *program, o commitlog.Output) bool {
		return sameRows(p, o) && slices.EqualFunc(p.steps, stepsOf(last, o.Key), func(op *operator, then commitlog.Operator) bool {
			f := op.fit(then, nil)
			return f.difference == "" && f.isIdentical()
		})
	}
	pairUp(func(p *program, o commitlog.Output) bool {
		at := slices.Index(a.programs, p)
		return at < len(stored) && stored[at].Key == o.Key && unchanged(p, o)
	})
	pairUp(unchanged)
	pairUp(sameRows)
	pairUp(func(p *program, o commitlog.Output) bool { return o.Sink == p.output.description.Name })
	if len(added) == 1 && len(gone) == 1 {
		pairUp(func(*program, commitlog.Output) bool { return true })
	}
	if len(added) == 0 {
		return nil, gone
	}
	for _, p := range added {
		p.rekey("")
	}
	for _, p := range added {
		p.rekey(a.freeKey(p.output.description.Name, stored))
	}
	return added, gone
}

func (p *program) rekey(key string) {
	p.key = key
	for _, op := range p.steps {
		op.Output = key
	}
}

func stepsOf(last *commitlog.Commit, key string) (steps []commitlog.Operator) {
	for _, op := range last.Operators {
		if op.Output == key {
			steps = append(steps, op)
		}
	}
	return steps
}

// startEmpty names the steps of a new output so that they meet no stored state.
func (p *program) startEmpty(last *commitlog.Commit) {
	for _, op := range p.steps {
		op.Name = ""
		op.Name = unique(op.Kind, func(name string) bool {
			return p.hasOperator(name) || slices.ContainsFunc(last.Operators, func(stored commitlog.Operator) bool { return stored.Name == name })
		})
	}
	if slices.ContainsFunc(p.streams, func(s *scan) bool { return last.Sources[s.name].Position != nil }) {
		text := fmt.Sprintf("the output to %s is new, and gets none of the rows that its sources have already given", p.output.description.Name)
		p.notes = append(p.notes, note{text, lossy})
	}
}

// noteUnpublished warns of a delivery that nothing is left to publish.
func (a *assembly) noteUnpublished(d commitlog.Delivery) {
	if d.Receipt != nil {
		a.notes = append(a.notes, note{fmt.Sprintf("%s is not written any more; if the last run was cut short, run that once more to be sure that its last batch is published", d.Sink), notable})
	}
}
