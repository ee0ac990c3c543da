package postgres

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/sources"
)

// batchBytes is the size of values at which an Arrow batch ends, however few rows it has.
const batchBytes = 32 << 20

type reader struct {
	relation
	request sources.Request
	row     *types.Type
	// isQuery means that the relation is the option query.
	isQuery         bool
	refreshInterval time.Duration
	follower        follower
}

func (r *reader) Splits(context.Context, sources.Offset, sources.Offset) ([]sources.Split, error) {
	return []sources.Split{r.read}, nil
}

func (*reader) Commit(context.Context, sources.Offset) error { return nil }

func (r *reader) read(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	conn, found, err := r.begin(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	statement, decoders, err := r.selectStatement(found, r.row.Fields, r.request.TimeZone)
	if err != nil {
		return err
	}
	const binaryFormat = 1
	result := conn.ExecParams(ctx, statement, nil, nil, nil, []int16{binaryFormat})
	a := column.NewArena(r.request.Allocator)
	schema := r.row.Schema()
	defer a.Reset()
	for ; ; a.Reset() {
		batch, err := r.decode(a, result, decoders)
		if err != nil {
			return err
		}
		if batch.Rows == 0 {
			_, err := result.Close()
			return r.failed(err)
		}
		if err := emit(column.Record(a, schema, batch)); err != nil {
			return err
		}
	}
}

// decode reads the next Arrow batch from a result.
func (r *reader) decode(a *column.Arena, result *pgconn.ResultReader, decoders []decoder) (batch column.Batch, err error) {
	builders := make([]*column.Builder, len(decoders))
	for i, field := range r.row.Fields {
		builders[i] = column.NewBuilder(a, field.Type.Arrow(), r.request.BatchRows)
	}
	for size := 0; batch.Rows < r.request.BatchRows && size < batchBytes && result.NextRow(); batch.Rows++ {
		values := result.Values()
		if len(values) != len(decoders) {
			return batch, r.failed(errMalformed)
		}
		for i, value := range values {
			size += len(value)
			if value == nil {
				builders[i].AppendNull()
			} else if err := decoders[i](builders[i], value); err != nil {
				return batch, fault.Failed("", "cannot read the column %q of %s: %w", r.row.Fields[i].Name, r.name, err).
					WithHint("declare the column as a STRING, or convert it in the option query")
			}
		}
	}
	for _, b := range builders {
		batch.Columns = append(batch.Columns, b.Finish())
	}
	return batch, nil
}
