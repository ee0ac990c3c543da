package session

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sources"
)

// tableChanges is table_changes(name, start[, end]) and table_changes_by_path(path, start[, end]),
// which read a Delta table's change data feed.
func tableChanges(_ context.Context, c Catalog, call plan.TableCall) (sources.Source, error) {
	if len(call.Args) < 2 || len(call.Args) > 3 || call.Options != nil || call.Args[0].T.Kind != types.KindString || call.Args[0].IsNull() {
		return nil, fault.Invalid(call.Pos(), "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
			"%s takes a table in quotes, a start and perhaps an end", call.Name).
			WithHint("write it as in %s('orders', 2, 5)", call.Name)
	}
	name := &sql.Table{At: call.At, Name: []string{"delta", call.Args[0].Text()}}
	if call.Name == "table_changes" {
		parsed, _ := sql.ParseName(call.Args[0].Text()) // Its error would speak of a column.
		parts, ok := parsed.(*sql.Name)
		if !ok {
			return nil, fault.Invalid(call.Pos(), "", "%q is not the name of a table", call.Args[0].Text()).
				WithHint("for a folder, use table_changes_by_path")
		}
		name.Name = parts.Parts
	}
	r, err := c.resolveTable(name)
	if err != nil {
		return nil, err
	}
	t := r.data()
	const option = "readChangeFeed"
	if t == nil || !containsFold(options.Names(t.source), option) {
		return nil, fault.Invalid(call.Pos(), "DELTA_ONLY_OPERATION", "only a Delta table has a change data feed").
			WithHint("name one that is declared USING delta, or use table_changes_by_path")
	}
	t, err = t.withOption(sql.Option{At: call.At, Name: option, Value: "true"})
	for i := 1; i < len(call.Args) && err == nil; i++ {
		var bound sql.Option
		if bound, err = changeBound(call, []string{"starting", "ending"}[i-1], call.Args[i]); err == nil {
			t, err = t.withOption(bound)
		}
	}
	if err != nil {
		return nil, err
	}
	if r.dataset != nil {
		return datasetChanges{t, r.dataset}, nil
	}
	return t, nil
}

// datasetChanges is the change data feed of a dataset.
type datasetChanges struct {
	*table
	of *dataset
}

// checkReadable refuses a flow that reads the changes of its own pipeline's dataset, which the graph could not put in order.
func (c datasetChanges) checkReadable(pipeline []*dataset) error {
	if !slices.Contains(pipeline, c.of) {
		return nil
	}
	return fault.Invalid(fault.Position{}, "", "a flow or a materialized view cannot read the changes of %q, which is in the same pipeline",
		c.of.name()).WithHint("read the table itself, or read its changes in another script")
}

// changeBound returns the option for one end of a range of changes, such as startingVersion.
func changeBound(call plan.TableCall, end string, value *expr.Literal) (sql.Option, error) {
	micros, isTime := int64(0), false
	switch kind := value.T.Kind; {
	case value.IsNull():
	case types.KindByte <= kind && kind <= types.KindLong:
		return sql.Option{At: call.At, Name: end + "Version", Value: strconv.FormatInt(value.Int(), 10)}, nil
	case kind == types.KindTimestamp:
		micros, isTime = column.Values[int64](value.Value)[0], true
	case kind == types.KindString:
		micros, isTime = text.ParseTimestamp(text.Trim(value.Text()), call.TimeZone)
	}
	if !isTime {
		return sql.Option{}, fault.Invalid(call.Pos(), "UNEXPECTED_INPUT_TYPE",
			"the %s point of %s is neither a version nor a timestamp", end, call.Name).
			WithHint("give a number without quotes, or a time such as '2024-01-31 12:00:00'")
	}
	return sql.Option{At: call.At, Name: end + "Timestamp", Value: time.UnixMicro(micros).UTC().Format(time.RFC3339Nano)}, nil
}
