package arrowexec_test

import (
	"cmp"
	"fmt"
	"log"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/arrowexec"
)

// This counts and adds up each user's paid orders, and shows what each micro-batch changes.
func Example() {
	const user, amount, paid = 0, 1, 2
	text, number, truth := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64, arrow.FixedWidthTypes.Boolean
	microBatches := []arrowexec.Batch{
		{Rows: 3, Columns: []arrow.Array{
			parse(text, `["ann", "bob", "ann"]`), parse(number, `[5, 7, 1]`), parse(truth, `[true, true, false]`),
		}},
		{Rows: 1, Columns: []arrow.Array{parse(text, `["ann"]`), parse(number, `[9]`), parse(truth, `[true]`)}},
	}

	var env arrowexec.Env
	filter := arrowexec.NewFilter(env, []arrowexec.Expr{arrowexec.Column(paid)}, []int{user, amount})
	totals := arrowexec.NewAggregate(env, arrowexec.AggregateOptions{
		Keys:     []arrow.DataType{text},
		Measures: []arrowexec.Measure{arrowexec.Count(), arrowexec.Sum(amount, number), arrowexec.Min(amount, number)},
		Output:   arrowexec.ChangedGroups,
	})
	for _, in := range microBatches {
		err := cmp.Or(
			filter.Push(in, func(kept arrowexec.Batch) error { return totals.Push(kept, show) }),
			totals.EndBatch(arrowexec.Watermark{Late: arrowexec.NoTime, Current: arrowexec.NoTime}, show),
			totals.Tables()[0].Settle(),
		)
		if err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// [["ann" "bob"] [1 1] [5 7] [5 7]]
	// [["ann"] [2] [14] [5]]
}

func show(out arrowexec.Batch) error {
	fmt.Println(out.Columns)
	return nil
}

// parse makes a column from JSON.
func parse(dt arrow.DataType, list string) arrow.Array {
	col, _, err := array.FromJSON(memory.DefaultAllocator, dt, strings.NewReader(list))
	if err != nil {
		log.Fatal(err)
	}
	return col
}
