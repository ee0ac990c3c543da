// Package evolve matches the stateful operators of an edited query to the state in its checkpoint.
//
// Operators and their columns are matched by signature, so the query may be reworded, and may gain or lose aggregates and
// widen types. Where a match would be a guess, or the stored state cannot serve the new query, the query is refused.
package evolve

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/state"
)

// OperatorsDiffer is Spark's error condition for a query whose stateful operators are not those of its checkpoint.
const OperatorsDiffer = "STREAMING_STATEFUL_OPERATOR_NOT_MATCH_IN_STATE_METADATA"

// StartAnew is the remedy for an edit that cannot resume.
const StartAnew = "undo the change, or start the changed query with " + fault.FreshStart

// A Note says what becomes of something in the checkpoint when a run starts.
type Note struct {
	Text   string
	Impact Impact
}

// An Impact ranks a note.
type Impact int

const (
	// Harmless is shown only by a dry run.
	Harmless Impact = iota
	// Notable is logged as a warning, and changes no result.
	Notable
	// Lossy means that a result would miss or repeat rows. The run is refused unless the user accepts that.
	Lossy
)

// A Migration says how an operator restores the stored state that it continues. The zero value converts nothing.
type Migration struct {
	Notes []Note
	edits []*state.Edit
	drops bool
}

// Edit returns how to convert the stored blocks of one of the operator's tables, or nil if they need no conversion.
func (m Migration) Edit(table int) *state.Edit {
	if m.edits == nil {
		return nil
	}
	return m.edits[table]
}

// ChangesLayout reports whether any stored table is converted or dropped.
func (m Migration) ChangesLayout() bool {
	return m.drops || slices.ContainsFunc(m.edits, func(edit *state.Edit) bool { return edit != nil })
}

// Match pairs the operators of one output with the stored ones, gives each the name of its pair, and returns the migration of each.
// FormerFields are those that the output's input has had, or nil if they are not known. At is the place of the statement.
func Match(ours []*physical.StatefulOperator, stored []commitlog.Operator, formerFields []string, at fault.Position) ([]Migration, error) {
	m := matcher{ours: ours, stored: stored, comparisons: map[pair]*comparison{}, partner: map[*physical.StatefulOperator]int{}}
	for _, op := range ours {
		for i := range stored {
			m.comparisons[pair{op, i}] = compare(op, stored[i], formerFields)
		}
	}
	m.match()
	if err := m.refusal(at); err != nil {
		return nil, err
	}
	for op, i := range m.partner {
		op.Name = stored[i].Name
	}
	var migrations []Migration
	for _, op := range ours {
		if err := checkUpstream(op, stored[m.partner[op]]); err != nil {
			return nil, err
		}
		c := m.comparisons[pair{op, m.partner[op]}]
		kept := Note{Text: fmt.Sprintf("%s keeps its state: %s", op.Name, op.Operator)}
		migrations = append(migrations, Migration{Notes: append([]Note{kept}, c.notes...), edits: c.edits, drops: c.drops})
	}
	return migrations, nil
}

// IsUnchanged reports whether an operator's state is described exactly as a stored one's.
func IsUnchanged(op *physical.StatefulOperator, stored commitlog.Operator) bool {
	c := compare(op, stored, nil)
	return c.difference == "" && c.isIdentical()
}

// A pair is an operator of the query, and the index of one in the checkpoint.
type pair struct {
	op     *physical.StatefulOperator
	stored int
}

// A matcher finds each operator's state by its signatures. It leaves an operator unpaired where it would have to guess.
type matcher struct {
	ours        []*physical.StatefulOperator
	stored      []commitlog.Operator
	comparisons map[pair]*comparison
	partner     map[*physical.StatefulOperator]int
}

// match pairs operators by a series of rules, the strictest first.
func (m *matcher) match() {
	fits := func(p pair) bool { return m.comparisons[p].difference == "" }
	inputs := func(alike func(now, then commitlog.Input) bool) func(pair) bool {
		return func(p pair) bool { return fits(p) && slices.EqualFunc(p.op.Inputs, m.stored[p.stored].Inputs, alike) }
	}
	sameRows := inputs(func(now, then commitlog.Input) bool {
		return slices.Equal(now.Sources, then.Sources) && now.Filter == then.Filter
	})
	sharesSource := inputs(func(now, then commitlog.Input) bool { return len(names.Common(now.Sources, then.Sources)) > 0 })
	unchanged := func(p pair) bool { return sameRows(p) && m.comparisons[p].isIdentical() }
	inPlace := func(p pair) bool { return slices.Index(m.ours, p.op) == p.stored }

	m.pairUp(func(p pair) bool { return unchanged(p) && inPlace(p) })
	m.pairUp(unchanged)
	m.pairUp(func(p pair) bool { return sameRows(p) && m.isOnly(p, sameRows, m.isFree) })
	// Among similar operators over one source, one whose filter has changed is paired only if it is the last left, and has not moved.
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

// isOnly reports whether a pair is unambiguous: among the pairs that count, no other one with either of its operators is alike.
func (m *matcher) isOnly(p pair, alike, counts func(pair) bool) bool {
	for rival := range m.comparisons {
		if (rival.op == p.op) != (rival.stored == p.stored) && counts(rival) && alike(rival) {
			return false
		}
	}
	return true
}

// refusal explains the first operator that has no partner.
func (m *matcher) refusal(at fault.Position) error {
	for _, op := range m.ours {
		if _, paired := m.partner[op]; paired {
			continue
		}
		nearest := -1
		for i, stored := range m.stored {
			if !m.isTaken(i) && stored.Kind == op.Kind && (nearest < 0 || m.comparisons[pair{op, i}].difference == "") {
				nearest = i
			}
		}
		if nearest < 0 {
			return refuse(op, OperatorsDiffer, "the operator is new, and would miss all earlier rows", "no such operator", StartAnew)
		}
		f, stored := m.comparisons[pair{op, nearest}], m.stored[nearest].String()
		if f.difference == "" {
			return refuse(op, OperatorsDiffer, "it cannot be told from a similar operator, whose state it might be given", stored,
				"keep such operators in their order and on their sources, and change one of them in each run; or "+StartAnew)
		}
		return refuse(op, f.condition, f.difference, stored, f.hint)
	}
	for i, stored := range m.stored {
		if !m.isTaken(i) {
			return fault.Invalid(at, OperatorsDiffer,
				"the query does not fit the state in its checkpoint: a stateful operator is gone\n\tcheckpoint: %s\n\tquery:      no such operator",
				stored).WithHint(StartAnew)
		}
	}
	return nil
}

// checkUpstream refuses stateful operators that feed each other in another order than before.
func checkUpstream(op *physical.StatefulOperator, stored commitlog.Operator) error {
	for i, input := range op.Description().Inputs {
		if then := stored.Inputs[i].Steps; !slices.Equal(input.Steps, then) {
			difference := fmt.Sprintf("it came after the operators [%s], and now after [%s]",
				strings.Join(then, ", "), strings.Join(input.Steps, ", "))
			return refuse(op, OperatorsDiffer, difference, stored.String(), StartAnew)
		}
	}
	return nil
}

func refuse(op *physical.StatefulOperator, condition, difference, stored, hint string) error {
	return fault.Invalid(op.Spec.Position, condition,
		"the query's %s operator does not fit the state in its checkpoint: %s\n\tcheckpoint: %s\n\tquery:      %s",
		op.Kind, difference, stored, op.Operator).WithHint("%s", hint)
}
