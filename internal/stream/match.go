package stream

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
)

const stepsDiffer = "STREAMING_STATEFUL_OPERATOR_NOT_MATCH_IN_STATE_METADATA"

const startAnew = "undo the change, or start the changed query with " + fault.FreshStart

// acceptSteps gives each stateful step its state among those that the output had, or refuses the query.
func (p *program) acceptSteps(stored []commitlog.Operator, formerFields []string) (notes []note, err error) {
	m := matcher{ours: p.steps, stored: stored, fits: map[pair]*fit{}, partner: map[*operator]int{}}
	for _, op := range p.steps {
		for i := range stored {
			m.fits[pair{op, i}] = op.fit(stored[i], formerFields)
		}
	}
	m.match()
	if err := m.refusal(p.at); err != nil {
		return nil, err
	}
	for op, i := range m.partner {
		op.Name = stored[i].Name
	}
	for _, op := range p.steps {
		if err := op.checkUpstream(stored[m.partner[op]]); err != nil {
			return nil, err
		}
		f := m.fits[pair{op, m.partner[op]}]
		op.edits, op.drops = f.edits, f.drops
		notes = append(append(notes, note{text: fmt.Sprintf("%s keeps its state: %s", op.Name, op.Operator)}), f.notesOn(op.Name)...)
	}
	return notes, nil
}

// A pair is a step of the query, and the index of one in the checkpoint.
type pair struct {
	op     *operator
	stored int
}

// A matcher finds each step's state by what the step is. Where it would have to guess, it leaves the step alone.
type matcher struct {
	ours    []*operator
	stored  []commitlog.Operator
	fits    map[pair]*fit
	partner map[*operator]int
}

// match pairs steps by ever weaker likeness.
func (m *matcher) match() {
	fits := func(p pair) bool { return m.fits[p].difference == "" }
	inputs := func(alike func(now, then commitlog.Input) bool) func(pair) bool {
		return func(p pair) bool { return fits(p) && slices.EqualFunc(p.op.Inputs, m.stored[p.stored].Inputs, alike) }
	}
	sameRows := inputs(func(now, then commitlog.Input) bool {
		return slices.Equal(now.Sources, then.Sources) && now.Filter == then.Filter
	})
	sharesSource := inputs(func(now, then commitlog.Input) bool { return len(common(now.Sources, then.Sources)) > 0 })
	unchanged := func(p pair) bool { return sameRows(p) && m.fits[p].isIdentical() }
	inPlace := func(p pair) bool { return slices.Index(m.ours, p.op) == p.stored }

	m.pairUp(func(p pair) bool { return unchanged(p) && inPlace(p) })
	m.pairUp(unchanged)
	m.pairUp(func(p pair) bool { return sameRows(p) && m.isOnly(p, sameRows, m.isFree) })
	// Of like steps over one source, one whose filter has changed is known only if it is the last left, and has not moved.
	m.pairUp(func(p pair) bool {
		return sharesSource(p) && (m.isOnly(p, sharesSource, anyPair) || inPlace(p) && m.isOnly(p, sharesSource, m.isFree))
	})
	m.pairUp(func(p pair) bool { return fits(p) && m.isOnly(p, fits, anyPair) })
}

func anyPair(pair) bool { return true }

func (m *matcher) pairUp(belongs func(pair) bool) {
	for _, op := range m.ours {
		for i := range m.stored {
			if p := (pair{op, i}); m.isFree(p) && belongs(p) {
				m.partner[op] = i
			}
		}
	}
}

func (m *matcher) isFree(p pair) bool {
	_, paired := m.partner[p.op]
	return !paired && !m.isTaken(p.stored)
}

func (m *matcher) isTaken(stored int) bool {
	return slices.Contains(slices.Collect(maps.Values(m.partner)), stored)
}

// isOnly reports whether neither of a pair is alike to any other step, among the pairs that count.
func (m *matcher) isOnly(p pair, alike, counts func(pair) bool) bool {
	for rival := range m.fits {
		if (rival.op == p.op) != (rival.stored == p.stored) && counts(rival) && alike(rival) {
			return false
		}
	}
	return true
}

// refusal explains the first step that has no partner.
func (m *matcher) refusal(at fault.Position) error {
	for _, op := range m.ours {
		if _, paired := m.partner[op]; paired {
			continue
		}
		nearest := -1
		for i, stored := range m.stored {
			if !m.isTaken(i) && stored.Kind == op.Kind && (nearest < 0 || m.fits[pair{op, i}].difference == "") {
				nearest = i
			}
		}
		if nearest < 0 {
			return op.refuse(stepsDiffer, "the step is new, and would miss all earlier rows", "no such step", startAnew)
		}
		f, stored := m.fits[pair{op, nearest}], m.stored[nearest].String()
		if f.difference == "" {
			return op.refuse(stepsDiffer, "it cannot be told from a like step, whose state it might be given", stored,
				"keep such steps in their order and on their sources, and change one of them in each run; or "+startAnew)
		}
		return op.refuse(f.condition, f.difference, stored, f.hint)
	}
	for i, stored := range m.stored {
		if !m.isTaken(i) {
			return fault.Invalid(at, stepsDiffer,
				"the query does not fit the state in its checkpoint: a stateful step is gone\n\tcheckpoint: %s\n\tquery:      no such step", stored).WithHint(startAnew)
		}
	}
	return nil
}

// checkUpstream refuses stateful steps that feed each other in another order than before.
func (op *operator) checkUpstream(stored commitlog.Operator) error {
	for i, input := range op.description().Inputs {
		if then := stored.Inputs[i].Steps; !slices.Equal(input.Steps, then) {
			return op.refuse(stepsDiffer,
				fmt.Sprintf("it came after the steps [%s], and now after [%s]", strings.Join(then, ", "), strings.Join(input.Steps, ", ")), stored.String(), startAnew)
		}
	}
	return nil
}

func (op *operator) refuse(condition, difference, stored, hint string) error {
	return fault.Invalid(op.at, condition, "the query's %s step does not fit the state in its checkpoint: %s\n\tcheckpoint: %s\n\tquery:      %s",
		op.Kind, difference, stored, op.Operator).WithHint("%s", hint)
}

func common(these, those []string) []string {
	return slices.DeleteFunc(slices.Clone(these), func(name string) bool { return !slices.Contains(those, name) })
}
