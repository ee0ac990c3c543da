package stream

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/state"
)

// A recipe makes a column out of one that is stored, or for a negative index out of any column as long.
type recipe struct {
	from    int
	convert conversion
}

// storedTable returns the stored table that has the name of the step's table t.
func (f *fit) storedTable(t int) (commitlog.Table, bool) {
	at := slices.IndexFunc(f.stored.Tables, func(table commitlog.Table) bool { return table.Name == f.op.Tables[t].Name })
	if at < 0 {
		return commitlog.Table{}, false
	}
	return f.stored.Tables[at], true
}

// table returns the edit of a table, or nil if it needs none.
func (f *fit) table(t int) *state.Edit {
	now := f.op.Tables[t]
	then, found := f.storedTable(t)
	if !found {
		f.note(notable, "%s is new, so it starts empty", now.Name)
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
	layout := f.op.parts[0].Tables()[t].Layout()
	recipes, firstValue := f.keys(now.Keys, then.Keys, layout.Keys, former.Keys), len(then.Keys)
	if then.Expires {
		firstValue++
	}
	if now.Expires && f.difference == "" {
		recipes = append(recipes, f.expiry(now, then, recipes))
	}
	rowsAt := -1
	for i, c := range now.Values {
		if c.Part == commitlog.PartRows {
			rowsAt = len(recipes)
		}
		r := f.value(t, i, then, layout.Values[i], former)
		if r.from >= 0 {
			r.from += firstValue
		}
		recipes = append(recipes, r)
	}
	for _, c := range then.Values {
		if c.Expr != "" && len(f.find(c, now.Values)) == 0 {
			f.note(harmless, "the state of %s is dropped", c.Expr)
		}
	}
	if f.difference != "" {
		return nil
	}
	return &state.Edit{Former: former, Convert: func(a *kernels.Arena, stored column.Batch, columns int) (out column.Batch, err error) {
		out = column.Batch{Columns: make([]arrow.Array, columns), Rows: stored.Rows}
		for i, r := range recipes[:columns] {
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

func (f *fit) isUnchanged(t int, then commitlog.Table) bool {
	now, side := f.op.Tables[t], 0
	if f.op.Kind == commitlog.KindJoin {
		side = sideOf(t)
	}
	same := func(now, then commitlog.Column) bool {
		return now.Type == then.Type && now.Part == then.Part && f.same(now.Meaning, then.Meaning)
	}
	return now.Expires == then.Expires && slices.EqualFunc(now.Keys, then.Keys, same) && slices.EqualFunc(now.Values, then.Values, same) &&
		slices.EqualFunc(f.op.Inputs[side].Stored, f.stored.Inputs[side].Stored, f.sides[side].same)
}

func (f *fit) keys(now, then []commitlog.Column, dts, former []arrow.DataType) (recipes []recipe) {
	used := make([]bool, len(then))
	for i, key := range now {
		found := slices.DeleteFunc(f.find(key, then), func(at int) bool { return used[at] })
		if len(found) == 0 {
			f.refuse(keysDiffer, "the key %s is new", cmp.Or(key.Expr, "for a window's end"))
			return nil
		}
		used[found[0]] = true
		recipes = append(recipes, recipe{found[0], f.widen(keysDiffer, "the key "+key.Expr, sqlType(former[found[0]]), sqlType(dts[i]))})
	}
	if at := slices.Index(used, false); at >= 0 {
		f.refuse(keysDiffer, "the key %s is gone", cmp.Or(then[at].Expr, "for a window's end"))
	}
	return recipes
}

// widen lets a value's structs gain fields. In a key that would split its groups.
func (f *fit) widen(condition, what string, from, to *types.Type) conversion {
	room := moreFields
	if condition == keysDiffer {
		room = sameFields
	} else if f.op.Kind == commitlog.KindProcess {
		room = anyFields
	}
	convert, ok := widening(from, to, room)
	switch {
	case !ok:
		f.refuse(condition, "%s is stored as %s, which cannot become %s", what, from, to)
	case condition == keysDiffer && from.Contains(types.KindFloat) && !from.Equal(to) && !to.Contains(types.KindFloat):
		f.note(lossy, "%s is widened from %s to %s, and a stored 0.1 is not the 0.1 that a new row gives", what, from, to)
	case !from.Equal(to) && room == anyFields:
		f.note(harmless, "%s goes from %s to %s", what, from, to)
	case !from.Equal(to):
		f.note(harmless, "%s is widened from %s to %s", what, from, to)
	}
	return convert
}

// expiry keeps the stored expiries. A table that had none gets them from the key that a new watermark governs.
func (f *fit) expiry(now, then commitlog.Table, keys []recipe) recipe {
	if then.Expires {
		return recipe{len(then.Keys), unconverted}
	}
	at := slices.IndexFunc(now.Keys, func(key commitlog.Column) bool {
		return key.Type == types.Timestamp.DDL() && f.same(key.Meaning, f.op.Inputs[0].Time)
	})
	if at < 0 {
		f.refuse(valuesDiffer, "its state has no time by which a watermark could evict it")
		return recipe{}
	}
	f.note(harmless, "the watermark now evicts its state")
	return recipe{keys[at].from, func(a *kernels.Arena, key arrow.Array) (arrow.Array, error) {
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

// value returns the recipe of value i in table t, whose index counts from the first stored value.
func (f *fit) value(t, i int, then commitlog.Table, dt arrow.DataType, former state.Layout) recipe {
	c, to, stored := f.op.Tables[t].Values[i], sqlType(dt), then.Values
	found := f.find(c, stored)
	switch {
	case len(found) > 0 && c.Part == commitlog.PartRows:
		return recipe{found[0], eachElement(to, f.rows(t, then.Keys, former.Keys, sqlType(former.Values[found[0]]).Elem, to.Elem))}
	case len(found) > 0:
		return recipe{found[0], f.widen(valuesDiffer, c.Expr, sqlType(former.Values[found[0]]), to)}
	case c.Expr == "" || slices.ContainsFunc(stored, func(other commitlog.Column) bool { return f.same(c.Meaning, other.Meaning) }):
		f.refuse(valuesDiffer, "the state of %s has other parts", cmp.Or(c.Expr, f.op.Name))
		return recipe{}
	}
	f.note(f.impactOfNew(c.Meaning), "%s is new, so it starts empty and counts only the rows from now on", c.Expr)
	if f.op.Kind == commitlog.KindSessions {
		starts := slices.IndexFunc(stored, func(c commitlog.Column) bool { return c.Part == commitlog.PartStart })
		return recipe{starts, eachElement(to, repeated(f.op.empty[i]))}
	}
	return recipe{-1, repeated(f.op.empty[i])}
}
