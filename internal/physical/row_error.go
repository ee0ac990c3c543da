package physical

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/kernels"
)

// A rowError is the failure of an expression for one row.
type rowError struct {
	cause error
	// place is where the row came from, if that is known, and values are its columns as JSON.
	place, values string
	// probes can find the place.
	probes []*probe
	// suggestsTable means that the query has no table for failed rows, and that one would have taken this row.
	suggestsTable bool
}

func (e *rowError) Error() string { return e.explain().Error() }
func (e *rowError) Unwrap() error { return e.explain() }

// explain returns the cause, with the row after its message.
func (e *rowError) explain() error {
	explained, _ := fault.Copy(e.cause) // isRowError has checked its type.
	if e.place != "" {
		explained.Message += "\n\trow: " + e.place
	}
	// The columns that encryption reads may be its key, or the text that it is meant to hide.
	if e.values != "{}" && !strings.Contains(explained.Condition, ".AES_") {
		explained.Message += "\n\tvalues: " + e.values
	}
	if e.suggestsTable && canSetAside(e.cause) {
		const setAside = "to set such rows aside, name a table for them in the sink's option failedRowsTable"
		explained.Hint = strings.TrimPrefix(explained.Hint+"; or "+setAside, "; or ")
	}
	return explained
}

// maxShownBytes bounds a row in an error.
const maxShownBytes = 1000

// showRow prints a row for an error. Binary columns are shown as text, since that is what Kafka's values mostly are.
func showRow(env arrowexec.Env, b arrowexec.Batch, row *types.Type, zone *time.Location) string {
	fields := slices.Clone(row.Fields)
	for i, f := range fields {
		if f.Type.Kind == types.KindBinary {
			fields[i].Type = types.String
		}
	}
	text := rowJSON(env, b, types.Struct(fields...), zone)
	if len(text) > maxShownBytes {
		text = fmt.Sprintf("%s... (%d bytes)", text[:maxShownBytes], len(text))
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// rowJSON prints the only row of a batch. Columns without a name, which the engine has computed, are left out.
func rowJSON(env arrowexec.Env, b arrowexec.Batch, row *types.Type, zone *time.Location) string {
	a := env.NewArena()
	defer a.Reset()
	var named arrowexec.Batch
	var fields []types.Field
	for i, f := range row.Fields {
		if f.Name != "" {
			named = named.With(kernels.Decode(a, b.Columns[i]))
			fields = append(fields, f)
		}
	}
	options := render.JSONOptions{TimeZone: zone, KeepNulls: true, Exact: true}
	return string(render.Objects(named.Columns, types.Struct(fields...), options)(nil, 0))
}

// locateFailure gives the error of a row the place that the row came from. Any other error is returned as it is.
func locateFailure(ctx context.Context, err error) error {
	failed, ok := errors.AsType[*rowError](err)
	if !ok {
		return err
	}
	for _, pr := range failed.probes {
		if first, found := pr.firstFailure(ctx); found {
			failed = &rowError{cause: first.cause, place: first.place, values: first.values, suggestsTable: failed.suggestsTable}
			break
		}
	}
	return failed.explain()
}
