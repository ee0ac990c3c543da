package evolve

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/state"
)

// A comparison says whether an operator can take over the state of a stored one, and how.
type comparison struct {
	op     *physical.StatefulOperator
	stored commitlog.Operator
	// formerFields are those that the output's input has had, or nil if they are not known.
	formerFields []string
	// sharedSources are those of the whole operator, and sides has those of each input.
	sharedSources
	sides []sharedSources

	// difference is the first reason why it cannot, with Spark's error condition and a remedy.
	difference, condition, hint string
	// edits has, for each table, how to convert its blocks, or nil if they need no conversion.
	edits []*state.Edit
	// drops means that a stored table is no longer wanted.
	drops bool
	notes []Note
}

const (
	keysDiffer   = "STATE_STORE_KEY_SCHEMA_NOT_COMPATIBLE"
	valuesDiffer = "STATE_STORE_VALUE_SCHEMA_NOT_COMPATIBLE"
)

func compare(op *physical.StatefulOperator, stored commitlog.Operator, formerFields []string) *comparison {
	f := &comparison{op: op, stored: stored, formerFields: formerFields}
	if stored.Kind != op.Kind || len(stored.Inputs) != len(op.Inputs) {
		f.refuse(valuesDiffer, "it was another kind of operator")
		return f
	}
	for i, input := range op.Inputs {
		f.sides = append(f.sides, names.Common(input.Sources, stored.Inputs[i].Sources))
		f.sharedSources = append(f.sharedSources, f.sides[i]...)
	}
	f.compareRules()
	for i := range op.Inputs {
		f.compareInput(i)
	}
	f.compareParsing()
	f.compareKeyTypes()
	for i := 0; i < len(op.Tables) && f.difference == ""; i++ {
		f.edits = append(f.edits, f.table(i))
	}
	for _, table := range stored.Tables {
		if !slices.ContainsFunc(op.Tables, func(ours commitlog.Table) bool { return ours.Name == table.Name }) {
			f.note(Harmless, "the state of %s is dropped", table.Name)
			f.drops = true
		}
	}
	return f
}

func (f *comparison) refuse(condition, format string, args ...any) {
	if f.difference == "" {
		f.difference = fmt.Sprintf(format, args...)
		f.condition = condition
		f.hint = cmp.Or(f.hint, StartAnew)
	}
}

// isIdentical reports whether the operator's tables are described just as the stored ones are.
func (f *comparison) isIdentical() bool {
	sameColumn := func(now, then commitlog.Column) bool {
		return now.Name == then.Name && now.Type == then.Type && now.Part == then.Part &&
			now.Expr == then.Expr && maps.Equal(now.Except, then.Except)
	}
	return slices.EqualFunc(f.op.Tables, f.stored.Tables, func(now, then commitlog.Table) bool {
		return now.Name == then.Name && now.Expires == then.Expires &&
			slices.EqualFunc(now.Keys, then.Keys, sameColumn) && slices.EqualFunc(now.Values, then.Values, sameColumn)
	})
}

// compareParsing notes the stored expressions that look the same, and whose values are now parsed in another way.
func (f *comparison) compareParsing() {
	former := meaningsOf(f.stored)
	for _, now := range meaningsOf(f.op.Operator) {
		var parsings []string
		for _, then := range former {
			if then.Parsing != "" && f.same(now, then) {
				parsings = append(parsings, then.Parsing)
			}
		}
		if parsings != nil && !slices.Contains(parsings, now.Parsing) {
			f.note(Lossy, "%s is now parsed with another schema or other options, "+
				"so new rows may not meet the stored ones that they belong with", now.Expr)
		}
	}
}

// compareKeyTypes notes the keys that look the same, and that now print or hash a value of another type.
func (f *comparison) compareKeyTypes() {
	former := keysOf(f.stored)
	for _, now := range keysOf(f.op.Operator) {
		var digests []string
		for _, then := range former {
			if then.Types != "" && f.same(now, then) {
				digests = append(digests, then.Types)
			}
		}
		if digests != nil && !slices.Contains(digests, now.Types) {
			f.note(Lossy, "the key %s now prints or hashes another type, so new rows may not meet the stored ones that they belong with", now.Expr)
		}
	}
}

func keysOf(op commitlog.Operator) (keys []commitlog.Meaning) {
	for _, table := range op.Tables {
		for _, key := range table.Keys {
			keys = append(keys, key.Meaning)
		}
	}
	return keys
}

func meaningsOf(op commitlog.Operator) []commitlog.Meaning {
	meanings := []commitlog.Meaning{op.Session}
	for _, input := range op.Inputs {
		meanings = append(append(meanings, input.Time), input.Stored...)
	}
	for _, table := range op.Tables {
		for _, c := range slices.Concat(table.Keys, table.Values) {
			meanings = append(meanings, c.Meaning)
		}
	}
	return meanings
}

// impactOfNew returns the impact of state that starts empty. That misses nothing if it
// needs a field that is new, since it would then have been NULL for every earlier row.
func (f *comparison) impactOfNew(m commitlog.Meaning) Impact {
	if f.formerFields != nil && len(names.Common(m.Needs, f.formerFields)) < len(m.Needs) {
		return Harmless
	}
	return Lossy
}

func (f *comparison) note(impact Impact, format string, args ...any) {
	note := Note{Text: f.stored.Name + ": " + fmt.Sprintf(format, args...), Impact: impact}
	if !slices.Contains(f.notes, note) {
		f.notes = append(f.notes, note)
	}
}

// compareRules compares what decides how the state is kept: the variant, the windows, the sessions and the mode.
func (f *comparison) compareRules() {
	now, then := f.op.Operator, f.stored
	switch w, was := now.Window, then.Window; {
	case now.Variant != then.Variant:
		f.refuse(valuesDiffer, "its type was %s, and is now %s", cmp.Or(then.Variant, "plain"), cmp.Or(now.Variant, "plain"))
	case (w == nil) != (was == nil) || w != nil && (w.Size != was.Size || w.Slide != was.Slide || w.Offset != was.Offset):
		f.refuse(keysDiffer, "it had %s, and now has %s", was, w)
	case w != nil && w.Whole != was.Whole:
		f.hint = "keep at least one such aggregate, such as first or collect_list, if there was one, and otherwise add none; or " + StartAnew
		f.refuse(keysDiffer, "sliding windows are stored in another way if an aggregate depends on the order of rows")
	case !f.same(now.Session, then.Session):
		f.refuse(keysDiffer, "its sessions have another time or gap")
	case now.Mode == then.Mode, now.Kind == commitlog.KindProcess && then.Mode == "":
	case now.Kind == commitlog.KindProcess:
		f.refuse(valuesDiffer, "its timers went by %s", then.Mode)
	case now.Kind == commitlog.KindSessions || now.Mode == string(sinks.Append) || then.Mode == string(sinks.Append):
		f.refuse(valuesDiffer, "going from %s to %s mode would lose or repeat rows", then.Mode, now.Mode)
	case then.Inputs[0].Time.Expr != "":
		f.refuse(valuesDiffer, "%s mode would lack the groups that %s mode has evicted", now.Mode, then.Mode)
	}
}

func (f *comparison) compareInput(i int) {
	now, then := f.op.Inputs[i], f.stored.Inputs[i]
	isJoin := f.op.Kind == commitlog.KindJoin
	switch {
	case isJoin && isSwapped(now, then, f.stored.Inputs[1-i]):
		f.refuse(keysDiffer, "its %s side reads what its %s side did", physical.SideNames[i], physical.SideNames[1-i])
	case isJoin && (!f.sides[i].same(now.Time, then.Time) || now.Lifetime != then.Lifetime):
		f.refuse(valuesDiffer, "its %s rows were kept %s, and would now be kept %s",
			physical.SideNames[i], keptUntil(then), keptUntil(now))
	case then.Time.Expr != "" && !f.sides[i].same(now.Time, then.Time):
		f.refuse(valuesDiffer, "its state was kept %s, and would now be kept %s, so what has been evicted could come again",
			keptUntil(then), keptUntil(now))
	}
}

// isSwapped reports whether a side of a join now reads the rows that the other did.
func isSwapped(now, then, other commitlog.Input) bool {
	if slices.Equal(then.Sources, other.Sources) {
		return now.Filter != then.Filter && now.Filter == other.Filter && now.Filter != ""
	}
	return len(names.Common(now.Sources, other.Sources)) > len(names.Common(then.Sources, other.Sources))
}

func keptUntil(input commitlog.Input) string {
	switch {
	case input.Time.Expr == "":
		return "for good"
	case input.Lifetime == 0:
		return "until the watermark passes " + input.Time.Expr
	}
	return fmt.Sprintf("until the watermark is %s past %s", time.Duration(input.Lifetime)*time.Microsecond, input.Time.Expr)
}

// sharedSources are the sources that a query read both before and after an edit. Signatures are compared in the terms of those.
type sharedSources []string

// same reports whether two signatures are equal, if try_ functions count as the functions that they stand in for.
func (t sharedSources) same(now, then commitlog.Meaning) bool {
	return t.equal(now, then) || t.equal(*cmp.Or(now.Plain, &now), *cmp.Or(then.Plain, &then))
}

func (t sharedSources) equal(now, then commitlog.Meaning) bool {
	if len(t) == 0 {
		return now.Expr == then.Expr
	}
	return !slices.ContainsFunc(t, func(source string) bool {
		return cmp.Or(now.Except[source], now.Expr) != cmp.Or(then.Except[source], then.Expr)
	})
}

// find returns the indexes of the columns that mean the same as c. Those with its exact signature and type come first.
func (t sharedSources) find(c commitlog.Column, columns []commitlog.Column) (found []int) {
	var others []int
	for i, other := range columns {
		switch {
		case other.Part != c.Part || !t.same(c.Meaning, other.Meaning):
		case other.Type == c.Type && t.equal(c.Meaning, other.Meaning):
			found = append(found, i)
		default:
			others = append(others, i)
		}
	}
	return append(found, others...)
}
