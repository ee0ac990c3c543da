package streamtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/sources"
)

// CheckSource tests that a source keeps the promises of package sources, on which exactly-once
// output depends. The source must have rows ready, ideally for several micro-batches, and must not change during the test.
func CheckSource(t testing.TB, source sources.Source) {
	t.Helper()
	c := sourceCheck{TB: t, source: source, mem: memory.NewCheckedAllocator(memory.DefaultAllocator)}
	var err error
	c.description, err = source.Describe(t.Context())
	must(t, "Describe", err)
	c.row, err = types.FromSchema(c.description.Schema)
	must(t, "the schema", err)
	if c.description.Name == "" {
		t.Error("the source has no name")
	}
	c.log, err = commitlog.Open(t.Context(), &objstore.Memory{}, commitlog.Options{QueryID: "query"})
	must(t, "a checkpoint", err)
	all := make([]int, len(c.row.Fields))
	for i := range all {
		all[i] = i
	}

	first := c.open(all)
	offsets := c.planBatches(first)
	var batches [][]string
	for i := range offsets[1:] {
		batches = append(batches, c.read(first, all, offsets[i], offsets[i+1]))
	}
	must(t, "Close", first.Close())
	if len(slices.Concat(batches...)) == 0 {
		t.Fatal("the source gave no rows, so nothing could be checked")
	}
	for i, rows := range batches {
		c.checkReplay(all, offsets[i], offsets[i+1], rows)
	}
	c.checkCommit(all, offsets, batches)
	c.mem.AssertSize(t, 0)
}

func must(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

type sourceCheck struct {
	testing.TB
	source      sources.Source
	description sources.Description
	row         *types.Type
	mem         *memory.CheckedAllocator
	log         *commitlog.Log
}

func (c *sourceCheck) open(columns []int) sources.Reader {
	reader, err := c.source.Open(c.Context(), sources.Request{
		Streaming: true, Schema: c.description.Schema, Columns: columns, BatchRows: 3, Allocator: c.mem,
		Notes: c.log.Notes(c.description.Name), Journal: c.log.Journal(c.description.Name),
		TimeZone: time.UTC, Retain: 100, Malformed: func(error) {}, Warn: func(error) {},
	})
	must(c, "Open", err)
	return reader
}

// planBatches returns the boundaries of the first few micro-batches, after a round trip through JSON as in a checkpoint.
func (c *sourceCheck) planBatches(reader sources.Reader) []sources.Offset {
	offsets := []sources.Offset{{}}
	for range 5 {
		from := offsets[len(offsets)-1]
		to, err := reader.Next(c.Context(), from)
		must(c, "Next", err)
		if bytes.Equal(to.Position, from.Position) {
			break
		}
		var stored sources.Offset
		data, err := json.Marshal(to)
		must(c, "an offset as JSON", errors.Join(err, json.Unmarshal(data, &stored)))
		if !bytes.Equal(stored.Position, to.Position) {
			c.Errorf("the position %s comes back from a checkpoint as %s: write it as json.Marshal would", to.Position, stored.Position)
		}
		offsets = append(offsets, stored)
	}
	return offsets
}

func (c *sourceCheck) splits(reader sources.Reader, from, to sources.Offset) []sources.Split {
	splits, err := reader.Splits(c.Context(), from, to)
	must(c, "Splits", err)
	return splits
}

// read runs the splits in reverse order, since workers may run them in any order, and returns their rows in order.
func (c *sourceCheck) read(reader sources.Reader, columns []int, from, to sources.Offset) (lines []string) {
	var fields []types.Field
	for _, i := range columns {
		fields = append(fields, c.row.Fields[i])
	}
	want := types.Struct(fields...)
	for _, split := range slices.Backward(c.splits(reader, from, to)) {
		var own []string
		must(c, "a split", split(c.Context(), func(rows arrow.RecordBatch) error {
			if got, err := types.FromSchema(rows.Schema()); err != nil || !got.Equal(want) {
				return errors.Join(err, errors.New("it gave "+rows.Schema().String()+" when asked for "+want.String()))
			}
			a := column.NewArena(c.mem)
			defer a.Reset()
			var plain []arrow.Array
			for _, col := range rows.Columns() {
				plain = append(plain, kernels.Decode(a, col))
			}
			own = append(own, asJSON(column.NewStruct(a, want.Arrow(), int(rows.NumRows()), plain, nil), want)...)
			return nil
		}))
		lines = append(own, lines...)
	}
	return lines
}

// checkReplay reads a micro-batch again with new readers, as runs after a crash would.
func (c *sourceCheck) checkReplay(all []int, from, to sources.Offset, rows []string) {
	for _, columns := range [][]int{all, all[len(all)-1:], nil} {
		reader := c.open(columns)
		if again := c.read(reader, columns, from, to); len(again) != len(rows) || len(columns) == len(all) && !slices.Equal(again, rows) {
			c.Errorf("up to %s it gave %v, and after a restart the columns %v were %v", to.Position, rows, columns, again)
		}
		refusal := errors.New("refused")
		for _, split := range c.splits(reader, from, to) {
			calls := 0
			err := split(c.Context(), func(arrow.RecordBatch) error {
				calls++
				return refusal
			})
			if calls > 1 || calls == 1 && !errors.Is(err, refusal) {
				c.Errorf("a split must stop at emit's first error and return it; it emitted %d times and returned %v", calls, err)
			}
		}
		must(c, "Close", reader.Close())
	}
}

// checkCommit resumes from each committed offset with a new reader, which may choose other batch boundaries.
func (c *sourceCheck) checkCommit(all []int, offsets []sources.Offset, batches [][]string) {
	for i, from := range offsets[1:] {
		reader := c.open(all)
		must(c, "Commit", errors.Join(reader.Commit(c.Context(), from), reader.Commit(c.Context(), from)))
		to, err := reader.Next(c.Context(), from)
		must(c, "Next after a restart", err)
		var got []string
		advanced := !bytes.Equal(to.Position, from.Position)
		if advanced {
			got = c.read(reader, all, from, to)
		}
		want := slices.Concat(batches[i+1:]...)
		if n := min(len(got), len(want)); !slices.Equal(got[:n], want[:n]) || len(want) > 0 && !advanced {
			c.Errorf("after %s it gave %v, and after a restart %v", from.Position, want, got)
		}
		must(c, "Close", reader.Close())
	}
}
