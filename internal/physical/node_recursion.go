package physical

import (
	"context"
	"errors"
	"maps"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A Recursion gives the levels of a recursive query one after another, in a single partition. It holds two levels in memory.
// Each level is passed on before the next is computed, so a LIMIT can end a recursion that has no end of its own.
type Recursion struct {
	Properties
	Logical *plan.Recursion
	// Anchor and Step each give their rows in order, in a single partition.
	Anchor, Step Node
}

// Inputs returns the anchor and the step.
func (n *Recursion) Inputs() []Node { return []Node{n.Anchor, n.Step} }

func (p *planner) lowerRecursion(n *plan.Recursion) Node {
	inOrder := func(part plan.Node) Node {
		return p.pick(p.gather(p.lower(part, requirement{columns: part.Output(), order: true})), part.Output())
	}
	r := &Recursion{Properties: p.source(n.Columns).Properties, Logical: n, Anchor: inOrder(n.Anchor), Step: inOrder(n.Step)}
	r.Partitioning = Single
	return r
}

func (n *Recursion) describe(notation plan.Notation) string {
	return "Recursion " + n.Logical.Loop.Name + ": " + notation.Columns(n.Columns)
}

func (n *Recursion) build(b *builder) pipeline {
	return pipeline{flow: func(ctx context.Context, lanes []lane) error {
		rows, err := n.level(ctx, b, n.Anchor, arrowexec.Batch{}, 0)
		total := 0
		for levels := 1; err == nil && rows.Rows > 0; levels++ {
			if limit := n.Logical.MaxLevels; limit >= 0 && levels > limit {
				return n.exceeds("RECURSION_LEVEL_LIMIT_EXCEEDED", limit, "levels", "spark.sql.cteRecursionLevelLimit")
			}
			total += rows.Rows
			if err := emitInChunks(b.env, rows, lanes[0].emit); err != nil || n.hasEnough(total) {
				return err
			}
			rows, err = n.level(ctx, b, n.Step, rows, total)
		}
		return err
	}}
}

// level runs the anchor or the step with new operators, and returns its rows. Earlier is the number of rows in the levels so far.
func (n *Recursion) level(ctx context.Context, outer *builder, part Node, previous arrowexec.Batch, earlier int) (arrowexec.Batch, error) {
	levels := map[*plan.Loop]arrowexec.Batch{}
	maps.Copy(levels, outer.previousLevels)
	levels[n.Logical.Loop] = previous

	errEnough := errors.New("no more rows are wanted")
	rows, total := column.NewBuffer(SchemaOf(n.Columns).Schema()), earlier
	err := outer.program.runOnce(ctx, part, levels, func(batch arrowexec.Batch) error {
		total += batch.Rows
		if limit := n.Logical.MaxRows; limit >= 0 && total >= limit && n.Logical.Wanted == 0 {
			return n.exceeds("RECURSION_ROW_LIMIT_EXCEEDED", limit-1, "rows", "spark.sql.cteRecursionRowLimit")
		}
		rows.Append(batch)
		if n.hasEnough(total) {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return rows.Finish(), err
}

func (n *Recursion) hasEnough(rows int) bool {
	return n.Logical.Wanted > 0 && int64(rows) >= n.Logical.Wanted
}

func (n *Recursion) exceeds(condition string, limit int, units, setting string) error {
	err := fault.Failed(condition, "the recursive query %q has more than %d %s", n.Logical.Loop.Name, limit, units)
	return fault.At(n.Logical.Position, err.WithHint("check that its WHERE ends it, or raise %s", setting))
}

// emitInChunks passes on rows in batches of the usual size.
func emitInChunks(env arrowexec.Env, rows arrowexec.Batch, emit arrowexec.Emit) error {
	a := env.NewArena()
	return env.Chunks(a, rows.Rows, func(from, to int) error {
		chunk, indexes := arrowexec.Batch{Rows: to - from}, vector.Sequence(a, from, to-from)
		for _, values := range rows.Columns {
			chunk.Columns = append(chunk.Columns, kernels.Take(a, values, indexes))
		}
		return emit(chunk)
	})
}

// A PreviousLevel gives the rows that the step of a Recursion is applied to.
type PreviousLevel struct {
	leaf
	Loop *plan.Loop
}

func (n *PreviousLevel) describe(notation plan.Notation) string {
	return "PreviousLevel of " + n.Loop.Name + ": " + notation.Columns(n.Columns)
}

func (n *PreviousLevel) build(b *builder) pipeline {
	read := func(_ context.Context, _, _ int, emit arrowexec.Emit) error {
		return emitInChunks(b.env, b.previousLevels[n.Loop], emit)
	}
	return pipeline{flow: func(ctx context.Context, lanes []lane) error { return readSplits(ctx, lanes, 1, read) }}
}
