package main

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/sources"
)

// A Counter is a source of the numbers from zero up to End, Step of them in a micro-batch. An offset is the next number.
type Counter struct{ End, Step int64 }

var numbers = arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil)

// Describe gives the name by which the checkpoint knows the source, so the name must not include settings that may change.
func (Counter) Describe(context.Context) (sources.Description, error) {
	return sources.Description{Name: "counter", Schema: numbers}, nil
}

// Open returns a reader for one query.
func (c Counter) Open(_ context.Context, request sources.Request) (sources.Reader, error) {
	if request.Unlimited || !request.Streaming {
		c.Step = c.End
	}
	return counterReader{c, request}, nil
}

type counterReader struct {
	Counter
	request sources.Request
}

func numberAt(offset sources.Offset) (n int64, err error) {
	if offset.Position != nil {
		err = json.Unmarshal(offset.Position, &n)
	}
	return n, err
}

func (r counterReader) Next(_ context.Context, from sources.Offset) (sources.Offset, error) {
	n, err := numberAt(from)
	if err != nil || n >= r.End {
		return from, err
	}
	position, err := json.Marshal(min(n+r.Step, r.End))
	return sources.Offset{Position: position}, err
}

// Splits depends only on the offsets, which is what lets a batch be run again.
func (r counterReader) Splits(_ context.Context, from, to sources.Offset) ([]sources.Split, error) {
	first, firstErr := numberAt(from)
	end, endErr := numberAt(to)
	var splits []sources.Split
	for size := int64(r.request.BatchRows); first < end; first += size {
		splits = append(splits, r.split(first, min(first+size, end)))
	}
	return splits, errors.Join(firstErr, endErr)
}

func (r counterReader) split(first, end int64) sources.Split {
	return func(_ context.Context, emit func(arrow.RecordBatch) error) error {
		if len(r.request.Columns) == 0 { // A query such as count(*) needs only the number of rows.
			return emit(array.NewRecordBatch(arrow.NewSchema(nil, nil), nil, end-first))
		}
		builder := array.NewRecordBuilder(r.request.Allocator, numbers)
		defer builder.Release()
		column := builder.Field(0).(*array.Int64Builder)
		for n := first; n < end; n++ {
			column.Append(n)
		}
		rows := builder.NewRecordBatch()
		defer rows.Release()
		return emit(rows)
	}
}

func (counterReader) Commit(context.Context, sources.Offset) error { return nil }
func (counterReader) Close() error                                 { return nil }
