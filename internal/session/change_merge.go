package session

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/sinks/rowedit"
)

// merge reads the source into memory, once, and then runs a query for each kind of clause. The target streams through them.
func (c *changer) merge(ctx context.Context) error {
	if strings.EqualFold(c.Alias, c.SourceAlias) {
		return fault.Invalid(c.Source.Pos(), "AMBIGUOUS_REFERENCE", "the source and the target are both called %q", c.Alias).
			WithHint("give one of them another alias")
	}
	analyzed, err := c.analyze(ctx, c.Source)
	if err != nil {
		return err
	}
	source := &heldSource{columns: stream.SchemaOf(analyzed)}
	matched := c.unqualified(c.Matched)
	notMatched := c.unqualified(c.NotMatched)
	bySource := c.unqualified(c.NotMatchedBySource)
	after := c.before
	if c.evolves {
		after = evolve(c.before, source.columns, slices.Concat(matched, notMatched))
	}
	if err := c.begin(after); err != nil {
		return err
	}
	for _, actions := range [][]sql.Action{matched, notMatched} {
		if err := c.expandStars(actions, source.columns); err != nil {
			return err
		}
	}

	sourceRows := &sql.Alias{At: c.At, Name: c.SourceAlias, Input: &sql.Source{At: c.At, Source: source}}
	join := func(kind sql.JoinKind, keys []rowedit.Key) sql.Query {
		return &sql.Join{At: sql.At(c.Condition.Pos()), Left: c.target(keys), Right: sourceRows, Kind: kind, On: c.Condition}
	}
	pairs, err := c.analyze(ctx, join(sql.Inner, nil))
	if refusal, ok := fault.Copy(err); ok && refusal.Condition == "INVALID_NON_DETERMINISTIC_EXPRESSIONS" {
		refusal.Condition = "DELTA_NON_DETERMINISTIC_FUNCTION_NOT_SUPPORTED"
		return refusal
	}
	if err != nil {
		return err
	}
	insertion := c.editQuery(sourceRows, notMatched)
	withoutSource := c.editQuery(takenBy(bySource, join(sql.LeftAnti, nil)), bySource, c.Alias)
	// Every mistake in the statement is found before any row is read.
	for _, query := range []sql.Query{c.editQuery(join(sql.Inner, nil), matched, c.Alias), insertion, withoutSource} {
		if _, err := c.analyze(ctx, query); err != nil {
			return err
		}
	}

	held := column.NewBuffer(source.columns.Schema())
	err = c.execute(ctx, c.Source, callbackSink{write: func(_ int, rows arrow.RecordBatch) error {
		held.Append(column.BatchOf(rows))
		return nil
	}})
	if err != nil {
		return err
	}
	source.rows = held.Finish()
	if bySource != nil {
		if err := c.execute(ctx, withoutSource, c.applier(bySource, nil)); err != nil {
			return err
		}
	}
	if matched == nil && notMatched == nil {
		return nil
	}
	found := c.newMatches(source.rows.Rows)
	query := c.editQuery(join(sql.Inner, c.joinKeys(pairs, source.rows)), matched, c.Alias, c.SourceAlias)
	if err := c.execute(ctx, query, c.applier(matched, found)); err != nil || notMatched == nil {
		return err
	}
	source.rows = found.unmatched(source.rows)
	return c.execute(ctx, insertion, c.applier(notMatched, nil))
}

// takenBy keeps the rows that meet the condition of some action, which lets the scan skip files.
func takenBy(actions []sql.Action, rows sql.Query) sql.Query {
	var condition sql.Expr
	for _, action := range actions {
		switch {
		case action.Condition == nil:
			return rows
		case condition == nil:
			condition = action.Condition
		default:
			condition = &sql.Call{At: action.At, Name: "or", BuiltIn: true, Args: []sql.Expr{condition, action.Condition}}
		}
	}
	if condition == nil {
		return rows
	}
	return &sql.Filter{At: sql.At(condition.Pos()), Input: rows, Condition: condition}
}

// joinKeys returns the values that the source has for each column of the target which ON equates with it.
func (c *changer) joinKeys(pairs plan.Node, source column.Batch) (keys []rowedit.Key) {
	output := pairs.Output()
	targetColumns, sourceColumns := output[:len(c.before.Fields)], output[len(c.before.Fields):]
	top := plan.Optimize(pairs)
	for project, ok := top.(*plan.Project); ok; project, ok = top.(*plan.Project) {
		top = project.Input
	}
	join, ok := top.(*plan.Join)
	if !ok || join.Kind != plan.Inner {
		return nil
	}
	isForeign := func(read *expr.Column) bool { return !slices.Contains(sourceColumns, read) }
	for _, key := range join.Keys {
		target, value := withoutWidening(key.Left, key.Right)
		at := slices.Index(targetColumns, target)
		if at < 0 || slices.ContainsFunc(expr.Columns(value), isForeign) {
			continue
		}
		run := &expr.Run{BatchInfo: expr.BatchInfo{Clock: c.now.UnixMicro()}, Malformed: func(int64, error) {}}
		a := column.Heap()
		// If a value cannot be computed, no file is skipped, and the join reports the error if it needs that value.
		if values, err := expr.Compile(value, sourceColumns, run).Eval(a, source); err == nil {
			keys = append(keys, rowedit.Key{Column: at, Values: kernels.Decode(a, values), NullSafe: key.NullSafe})
		}
	}
	return keys
}

// withoutWidening restates left = right as column = value, if left is a column or an integer column that is cast to BIGINT.
// Otherwise the column is nil.
func withoutWidening(left, right expr.Expr) (*expr.Column, expr.Expr) {
	if cast, ok := left.(*expr.Call); ok && cast.Name == "cast" && cast.T.Kind == types.KindLong && cast.Args[0].Type().IsIntegral() {
		narrowed, err := functions.Binder{Settings: DefaultSettings().Settings}.TryCast(right, cast.Args[0].Type())
		if err == nil {
			left, right = cast.Args[0], narrowed
		}
	}
	target, _ := left.(*expr.Column)
	return target, right
}

// matches records which rows of the source and of the target have been paired. It is safe for concurrent use.
type matches struct {
	at fault.Position
	// allowsRepeats means that it does not matter which of several source rows a target row is paired with.
	allowsRepeats bool

	mu     sync.Mutex
	source column.Bitmap
	target roaring64.Bitmap
}

// newMatches applies Delta's rules for when two source rows may match one target row.
func (c *changer) newMatches(sourceRows int) *matches {
	alwaysDeletes := len(c.Matched) == 1 && c.Matched[0].Kind == sql.DeleteRow && c.Matched[0].Condition == nil
	return &matches{
		at:            c.Condition.Pos(),
		allowsRepeats: c.Matched == nil || alwaysDeletes,
		source:        column.NewBitmap(column.Heap(), sourceRows),
	}
}

// add records pairs of rows.
func (m *matches) add(targetIDs, sourceIDs []int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, id := range sourceIDs {
		m.source.Set(int(id))
		if m.allowsRepeats || m.target.CheckedAdd(uint64(targetIDs[i])) {
			continue
		}
		return fault.At(m.at, fault.Failed("DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE",
			"several rows of the source match one row of the target, so it is not clear which should change it").
			WithHint("keep one source row for each key, as with max_by or row_number; nothing was changed"))
	}
	return nil
}

// unmatched returns the rows of the source that have not been paired.
func (m *matches) unmatched(source column.Batch) column.Batch {
	a := column.Heap()
	return gather.Selected(a, source, kernels.SelectBits(a, column.Invert(a, m.source, source.Rows), source.Rows))
}
