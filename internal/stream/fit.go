package stream

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/state"
)

// A fit says whether a step can take over a stored one's state, and how.
type fit struct {
	op     *operator
	stored commitlog.Operator
	// formerFields are those that the output's input has had, or nil if they are not known.
	formerFields []string
	// terms are those of the whole step, and sides those of each input.
	terms
	sides []terms

	// difference is the first reason why it cannot, with Spark's condition and the way out.
	difference, condition, hint string
	// edits has, for each table, how to convert its blocks, or nil if they are as they should be.
	edits []*state.Edit
	// drops means that a stored table has no heir.
	drops bool
	notes []note
}

const (
	keysDiffer   = "STATE_STORE_KEY_SCHEMA_NOT_COMPATIBLE"
	valuesDiffer = "STATE_STORE_VALUE_SCHEMA_NOT_COMPATIBLE"
)

func (op *operator) fit(stored commitlog.Operator, formerFields []string) *fit {
	f := &fit{op: op, stored: stored, formerFields: formerFields}
	if stored.Kind != op.Kind || len(stored.Inputs) != len(op.Inputs) {
		f.refuse(valuesDiffer, "it was another kind of step")
		return f
	}
	for i, input := range op.Inputs {
		f.sides = append(f.sides, common(input.Sources, stored.Inputs[i].Sources))
		f.terms = append(f.terms, f.sides[i]...)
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
			f.note(harmless, "the state of %s is dropped", table.Name)
			f.drops = true
		}
	}
	return f
}

func (f *fit) refuse(condition, format string, args ...any) {
	if f.difference == "" {
		f.difference, f.condition, f.hint = fmt.Sprintf(format, args...), condition, cmp.Or(f.hint, startAnew)
	}
}

// isIdentical reports whether the step's tables are described just as the stored ones are.
func (f *fit) isIdentical() bool {
	sameColumn := func(now, then commitlog.Column) bool {
		return now.Name == then.Name && now.Type == then.Type && now.Part == then.Part && now.Expr == then.Expr && maps.Equal(now.Except, then.Except)
	}
	return slices.EqualFunc(f.op.Tables, f.stored.Tables, func(now, then commitlog.Table) bool {
		return now.Name == then.Name && now.Expires == then.Expires &&
			slices.EqualFunc(now.Keys, then.Keys, sameColumn) && slices.EqualFunc(now.Values, then.Values, sameColumn)
	})
}

// compareParsing notes the stored expressions that look the same, and whose values are now parsed in another way.
func (f *fit) compareParsing() {
	former := meaningsOf(f.stored)
	for _, now := range meaningsOf(f.op.Operator) {
		var parsings []string
		for _, then := range former {
			if then.Parsing != "" && f.same(now, then) {
				parsings = append(parsings, then.Parsing)
			}
		}
		if parsings != nil && !slices.Contains(parsings, now.Parsing) {
			f.note(lossy, "%s is now parsed with another schema or other options, so new rows may not meet the stored ones that they belong with", now.Expr)
		}
	}
}

// compareKeyTypes notes the keys that look the same, and that now print or hash a value of another type.
func (f *fit) compareKeyTypes() {
	former := keysOf(f.stored)
	for _, now := range keysOf(f.op.Operator) {
		var digests []string
		for _, then := range former {
			if then.Types != "" && f.same(now, then) {
				digests = append(digests, then.Types)
			}
		}
		if digests != nil && !slices.Contains(digests, now.Types) {
			f.note(lossy, "the key %s now prints or hashes another type, so new rows may not meet the stored ones that they belong with", now.Expr)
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

// impactOfNew is that of state which starts empty. It misses nothing if it is NULL for every earlier row, since it needs a field that is new.
func (f *fit) impactOfNew(m commitlog.Meaning) impact {
	if f.formerFields != nil && len(common(m.Needs, f.formerFields)) < len(m.Needs) {
		return harmless
	}
	return lossy
}

func (f *fit) note(impact impact, format string, args ...any) {
	if n := (note{fmt.Sprintf(format, args...), impact}); !slices.Contains(f.notes, n) {
		f.notes = append(f.notes, n)
	}
}

func (f *fit) notesOn(step string) (notes []note) {
	for _, n := range f.notes {
		notes = append(notes, note{step + ": " + n.text, n.impact})
	}
	return notes
}

func (f *fit) compareRules() {
	now, then := f.op.Operator, f.stored
	switch w, was := now.Window, then.Window; {
	case now.Variant != then.Variant:
		f.refuse(valuesDiffer, "its type was %s, and is now %s", cmp.Or(then.Variant, "plain"), cmp.Or(now.Variant, "plain"))
	case (w == nil) != (was == nil) || w != nil && (w.Size != was.Size || w.Slide != was.Slide || w.Offset != was.Offset):
		f.refuse(keysDiffer, "it had %s, and now has %s", was, w)
	case w != nil && w.Whole != was.Whole:
		f.hint = "keep at least one such aggregate, such as first or collect_list, if there was one, and otherwise add none; or " + startAnew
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

func (f *fit) compareInput(i int) {
	now, then := f.op.Inputs[i], f.stored.Inputs[i]
	isJoin := f.op.Kind == commitlog.KindJoin
	switch {
	case isJoin && crossed(now, then, f.stored.Inputs[1-i]):
		f.refuse(keysDiffer, "its %s side reads what its %s side did", sideNames[i], sideNames[1-i])
	case isJoin && (!f.sides[i].same(now.Time, then.Time) || now.Lifetime != then.Lifetime):
		f.refuse(valuesDiffer, "its %s rows were kept %s, and would now be kept %s", sideNames[i], keptUntil(then), keptUntil(now))
	case then.Time.Expr != "" && !f.sides[i].same(now.Time, then.Time):
		f.refuse(valuesDiffer, "its state was kept %s, and would now be kept %s, so what has been evicted could come again", keptUntil(then), keptUntil(now))
	}
}

// crossed reports whether a side of a join now reads the rows that the other did.
func crossed(now, then, other commitlog.Input) bool {
	if slices.Equal(then.Sources, other.Sources) {
		return now.Filter != then.Filter && now.Filter == other.Filter && now.Filter != ""
	}
	return len(common(now.Sources, other.Sources)) > len(common(then.Sources, other.Sources))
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

// terms are the sources that a query read both before and after an edit, by which its meanings are compared.
type terms []string

// same reports whether two meanings are equal, but perhaps for try_ forms.
func (t terms) same(now, then commitlog.Meaning) bool {
	return t.equal(now, then) || t.equal(*cmp.Or(now.Plain, &now), *cmp.Or(then.Plain, &then))
}

func (t terms) equal(now, then commitlog.Meaning) bool {
	if len(t) == 0 {
		return now.Expr == then.Expr
	}
	return !slices.ContainsFunc(t, func(source string) bool {
		return cmp.Or(now.Except[source], now.Expr) != cmp.Or(then.Except[source], then.Expr)
	})
}

// find returns the places in columns of those that mean the same as c, the ones of its spelling and type first.
func (t terms) find(c commitlog.Column, columns []commitlog.Column) (found []int) {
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
