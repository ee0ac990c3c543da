package stream

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/parallel"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/state"
)

// describeOperators returns what a commit stores of the stateful operators.
func (e *execution) describeOperators() (descriptions []commitlog.Operator) {
	for _, op := range e.Operators {
		descriptions = append(descriptions, op.Description())
	}
	return descriptions
}

// changesLayout reports whether the query's state tables are laid out otherwise than those in the checkpoint.
func (e *execution) changesLayout() bool {
	return e.dropsOutput || slices.ContainsFunc(e.Operators, func(op *physical.StatefulOperator) bool {
		return e.migrations[op].ChangesLayout()
	})
}

func shareOf(op *physical.StatefulOperator, part int) state.Share {
	return state.Share{Part: part, Parts: len(op.Parts)}
}

// A storedBlock is a block of the checkpoint, and the table of an operator that it belongs to.
type storedBlock struct {
	op    *physical.StatefulOperator
	table int
	data  []byte
}

// restore loads the last commit's state. One goroutine reads the blocks, and each worker takes its own keys from every block.
func (e *execution) restore(ctx context.Context, log *commitlog.Log) error {
	if log.Last == nil {
		return nil
	}
	queues := make([]chan storedBlock, e.Workers)
	for worker := range queues {
		queues[worker] = make(chan storedBlock, 2*e.Workers)
	}
	return parallel.Each(ctx, len(queues)+1, func(ctx context.Context, worker int) error {
		if worker == len(queues) {
			return e.readBlocks(ctx, log, queues)
		}
		for block := range queues[worker] {
			if err := e.restoreBlock(block, worker); err != nil {
				return fmt.Errorf("restoring the state of %s: %w", block.op.Name, err)
			}
		}
		return nil
	})
}

// readBlocks sends each block that an operator wants to the queues of the workers that run it, and then closes the queues.
func (e *execution) readBlocks(ctx context.Context, log *commitlog.Log, queues []chan storedBlock) error {
	for _, queue := range queues {
		defer close(queue)
	}
	owners := map[string]storedBlock{}
	for _, op := range e.Operators {
		for table := range op.Tables {
			owners[op.BlockName(table)] = storedBlock{op: op, table: table}
		}
	}
	return log.ReadState(ctx, log.Last, func(name string, data []byte) error {
		block, isWanted := owners[name]
		if !isWanted {
			return nil
		}
		block.data = data
		for _, queue := range queues[:len(block.op.Parts)] {
			select {
			case queue <- block:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return nil
	})
}

func (e *execution) restoreBlock(block storedBlock, part int) error {
	table, share := block.op.Parts[part].Tables()[block.table], shareOf(block.op, part)
	if edit := e.migrations[block.op].Edit(block.table); edit != nil {
		return table.RestoreEdited(share, block.data, edit)
	}
	return table.RestoreShare(share, block.data)
}

// save writes the state of all operators: all of it for a snapshot, and otherwise what has changed. The writer is nil
// if the query has no checkpoint. Save adds to each operator's report the time that it took, and the memory then held.
func (e *execution) save(ctx context.Context, to *commitlog.StateWriter, isSnapshot bool, reports []progress.StateOperator) error {
	for i, op := range e.Operators {
		var nanos atomic.Int64
		err := parallel.Each(ctx, len(op.Parts), func(_ context.Context, part int) error {
			began := time.Now()
			err := savePart(op, part, to, isSnapshot)
			nanos.Add(int64(time.Since(began)))
			return err
		})
		if err != nil {
			return err
		}
		spent := time.Duration(nanos.Load())
		e.Meter(op.Spec.Logical).AddTime(spent)
		reports[i].CommitTimeMs = spent.Milliseconds()
		for _, table := range op.AllTables() {
			reports[i].MemoryUsedBytes += table.Bytes()
		}
	}
	return nil
}

func savePart(op *physical.StatefulOperator, part int, to *commitlog.StateWriter, isSnapshot bool) error {
	for i, table := range op.Parts[part].Tables() {
		var err error
		if to == nil {
			err = table.Settle()
		} else {
			err = table.SaveShare(shareOf(op, part), isSnapshot, func(block []byte) error { return to.Write(op.BlockName(i), block) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}
