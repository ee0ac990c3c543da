package memory

import (
	"fmt"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/sourcetest"
)

type sale struct {
	ID   int64
	Item string
}

func open(t *testing.T, source sources.Source, bounded bool, columns ...int) sources.Reader {
	request := sources.Request{Streaming: true, Bounded: bounded, Columns: columns, BatchRows: 2, Allocator: columntest.Allocator(t)}
	r, err := source.Open(t.Context(), request)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, r.Close()) })
	return r
}

func TestAStreamReadsEachRowOnceAndCanReplay(t *testing.T) {
	source := Of(sale{1, "a"}, sale{2, "b"}, sale{3, "c"})
	r := open(t, source, false, 0, 1)
	first := sourcetest.WantNext(t, r, sources.Offset{}, `[1,"a"][2,"b"][3,"c"]`)
	sourcetest.WantNext(t, r, first, "")
	check.OK(t, source.Add(sale{4, "d"}))
	second := sourcetest.WantNext(t, r, first, `[4,"d"]`)
	if got := sourcetest.Read(t, open(t, source, false, 1), first, second); got != `["d"]` {
		t.Errorf("another reader replayed %s", got)
	}
}

func TestALargeBatchIsSplitInOrder(t *testing.T) {
	var values []int64
	var want strings.Builder
	for n := range int64(101) {
		values = append(values, n)
		fmt.Fprintf(&want, "[%d]", n)
	}
	sourcetest.WantNext(t, open(t, Of(values...), false, 0), sources.Offset{}, want.String())
}

func TestABoundedStreamReportsLaterRowsButDoesNotReadThem(t *testing.T) {
	source := Of[int64](1)
	r := open(t, source, true, 0)
	check.OK(t, source.Add(2, 3))
	end := sourcetest.WantNext(t, r, sources.Offset{}, "[1]")
	sourcetest.WantNext(t, r, end, "")
	if backlog := r.(sources.Reporter).Report(end).Backlog; !backlog.Waiting || backlog.Rows != 2 {
		t.Errorf("the backlog is %+v", backlog)
	}
	if len(r.(sources.Notifier).Arrivals()) != 1 {
		t.Error("the reader was not notified")
	}
}

func TestRowsOfAnotherSchemaAreRefusedWithAllThatCameWithThem(t *testing.T) {
	ints, texts := formattest.Schema(t, "n INT"), formattest.Schema(t, "n STRING")
	source := New(ints.Schema())
	check.Error(t, source.Add(sourcetest.Column(t, ints, "[1]"), sourcetest.Column(t, texts, `["a"]`)), "but the source holds")
	sourcetest.WantNext(t, open(t, source, false, 0), sources.Offset{}, "")
}

func TestTheOffsetOfAnotherSourceIsRefused(t *testing.T) {
	_, err := open(t, Of[int64](1), false, 0).Next(t.Context(), sources.Offset{Position: []byte("5")})
	check.Error(t, err, "at batch 5 of a memory source that has 1")
}
