package evolve

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/internal/sql/widen"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/state"
)

// A columnMapping makes a column by converting the stored one with the index from.
// If that is negative, the conversion needs only the number of rows.
type columnMapping struct {
	from    int
	convert widen.Conversion
}

// storedTable returns the stored table that has the name of the operator's table t.
func (f *comparison) storedTable(t int) (commitlog.Table, bool) {
	at := slices.IndexFunc(f.stored.Tables, func(table commitlog.Table) bool { return table.Name == f.op.Tables[t].Name })
	if at < 0 {
		return commitlog.Table{}, false
	}
	return f.stored.Tables[at], true
}

// table returns the edit of a table, or nil if it needs none.
func (f *comparison) table(t int) *state.Edit {
	now := f.op.Tables[t]
	then, found := f.storedTable(t)
	if !found {
		f.note(Notable, "%s is new, so it starts empty", now.Name)
		return nil
	}
	if f.isUnchanged(t, then) {
		return nil
	}
	former, err := then.Layout()
	if err != nil {
		f.refuse(valuesDiffer, "%v", err)
		return nil
	}
	layout := f.op.Parts[0].Tables()[t].Layout()
	mappings, firstValue := f.keys(now.Keys, then.Keys, layout.Keys, former.Keys), len(then.Keys)
	if then.Expires {
		firstValue++
	}
	if now.Expires && f.difference == "" {
		mappings = append(mappings, f.expiry(now, then, mappings))
	}
	rowsAt := -1
	for i, c := range now.Values {
		if c.Part == commitlog.PartRows {
			rowsAt = len(mappings)
		}
		r := f.value(t, i, then, layout.Values[i], former)
		if r.from >= 0 {
			r.from += firstValue
		}
		mappings = append(mappings, r)
	}
	for _, c := range then.Values {
		if c.Expr != "" && len(f.find(c, now.Values)) == 0 {
			f.note(Harmless, "the state of %s is dropped", c.Expr)
		}
	}
	if f.difference != "" {
		return nil
	}
	return &state.Edit{Former: former, Convert: func(a *kernels.Arena, stored column.Batch, columns int) (out column.Batch, err error) {
		out = column.Batch{Columns: make([]arrow.Array, columns), Rows: stored.Rows}
		for i, r := range mappings[:columns] {
			var from arrow.Array
			if r.from >= 0 {
				from = stored.Columns[r.from]
			} else {
				_, from = column.NewBools(a, stored.Rows, nil)
			}
			if i == rowsAt {
				from = withKeys(a, from, stored.Columns[:len(then.Keys)])
			}
			if out.Columns[i], err = r.convert(a, from); err != nil {
				break
			}
		}
		return out, err
	}}
}

func (f *comparison) isUnchanged(t int, then commitlog.Table) bool {
	now, side := f.op.Tables[t], 0
	if f.op.Kind == commitlog.KindJoin {
		side = physical.SideOfTable(t)
	}
	same := func(now, then commitlog.Column) bool {
		return now.Type == then.Type && now.Part == then.Part && f.same(now.Meaning, then.Meaning)
	}
	return now.Expires == then.Expires && slices.EqualFunc(now.Keys, then.Keys, same) && slices.EqualFunc(now.Values, then.Values, same) &&
		slices.EqualFunc(f.op.Inputs[side].Stored, f.stored.Inputs[side].Stored, f.sides[side].same)
}

// keys maps each key to the stored one with the same signature. No key may be added or removed.
func (f *comparison) keys(now, then []commitlog.Column, dts, former []arrow.DataType) (mappings []columnMapping) {
	used := make([]bool, len(then))
	for i, key := range now {
		found := slices.DeleteFunc(f.find(key, then), func(at int) bool { return used[at] })
		if len(found) == 0 {
			f.refuse(keysDiffer, "the key %s is new", cmp.Or(key.Expr, "for a window's end"))
			return nil
		}
		used[found[0]] = true
		convert := f.widenType(keysDiffer, "the key "+key.Expr, types.Of(former[found[0]]), types.Of(dts[i]))
		mappings = append(mappings, columnMapping{found[0], convert})
	}
	if at := slices.Index(used, false); at >= 0 {
		f.refuse(keysDiffer, "the key %s is gone", cmp.Or(then[at].Expr, "for a window's end"))
	}
	return mappings
}

// widenType returns the conversion of a stored key or value, or records why there is none.
// The structs of a value may gain fields. Those of a key may not, because that would split its groups.
func (f *comparison) widenType(condition, what string, from, to *types.Type) widen.Conversion {
	rule := widen.MoreFields
	if condition == keysDiffer {
		rule = widen.SameFields
	} else if f.op.Kind == commitlog.KindProcess {
		rule = widen.AnyFields
	}
	convert, ok := widen.Between(from, to, rule)
	switch {
	case !ok:
		f.refuse(condition, "%s is stored as %s, which cannot become %s", what, from, to)
	case condition == keysDiffer && from.Contains(types.KindFloat) && !from.Equal(to) && !to.Contains(types.KindFloat):
		f.note(Lossy, "%s is widened from %s to %s, and a stored 0.1 is not the 0.1 that a new row gives", what, from, to)
	case !from.Equal(to) && rule == widen.AnyFields:
		f.note(Harmless, "%s goes from %s to %s", what, from, to)
	case !from.Equal(to):
		f.note(Harmless, "%s is widened from %s to %s", what, from, to)
	}
	return convert
}

// expiry maps the times at which entries expire. A table that had none gets them from the key that a new watermark governs.
func (f *comparison) expiry(now, then commitlog.Table, keys []columnMapping) columnMapping {
	if then.Expires {
		return columnMapping{len(then.Keys), widen.Unchanged}
	}
	at := slices.IndexFunc(now.Keys, func(key commitlog.Column) bool {
		return key.Type == types.Timestamp.DDL() && f.same(key.Meaning, f.op.Inputs[0].Time)
	})
	if at < 0 {
		f.refuse(valuesDiffer, "its state has no time by which a watermark could evict it")
		return columnMapping{}
	}
	f.note(Harmless, "the watermark now evicts its state")
	return columnMapping{keys[at].from, func(a *kernels.Arena, key arrow.Array) (arrow.Array, error) {
		due, expiries := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, key.Len(), nil)
		valid := column.Valid(key)
		for row, t := range column.Values[int64](key) {
			due[row] = t
			if valid.Null(row) {
				due[row] = state.Never
			}
		}
		return expiries, nil
	}}
}

// value returns the columnMapping of value i in table t, whose index counts from the first stored value.
func (f *comparison) value(t, i int, then commitlog.Table, dt arrow.DataType, former state.Layout) columnMapping {
	c, to, stored := f.op.Tables[t].Values[i], types.Of(dt), then.Values
	found := f.find(c, stored)
	switch {
	case len(found) > 0 && c.Part == commitlog.PartRows:
		rows := f.rows(t, then.Keys, former.Keys, types.Of(former.Values[found[0]]).Elem, to.Elem)
		return columnMapping{found[0], widen.EachElement(to, rows)}
	case len(found) > 0:
		return columnMapping{found[0], f.widenType(valuesDiffer, c.Expr, types.Of(former.Values[found[0]]), to)}
	case c.Expr == "" || slices.ContainsFunc(stored, func(other commitlog.Column) bool { return f.same(c.Meaning, other.Meaning) }):
		f.refuse(valuesDiffer, "the state of %s has other parts", cmp.Or(c.Expr, f.op.Name))
		return columnMapping{}
	}
	f.note(f.impactOfNew(c.Meaning), "%s is new, so it starts empty and counts only the rows from now on", c.Expr)
	if f.op.Kind == commitlog.KindSessions {
		starts := slices.IndexFunc(stored, func(c commitlog.Column) bool { return c.Part == commitlog.PartStart })
		return columnMapping{starts, widen.EachElement(to, widen.Repeated(f.op.Empty[i]))}
	}
	return columnMapping{-1, widen.Repeated(f.op.Empty[i])}
}
