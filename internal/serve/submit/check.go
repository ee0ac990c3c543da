package submit

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/session"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
)

// Check plans a script's queries locally, and inspects the folders that their streams will write. It adds to the warnings, and
// returns an error for whatever Spark could not run. Anything that cannot be checked from this machine is left to Spark.
func (t *Translation) Check(ctx context.Context, writers []arrowstream.Writer) error {
	for _, w := range writers {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		session.SpecOf(&w).Review = func(_ context.Context, job *stream.Job) error {
			t.checkPlan(job.Outputs[0].Plan)
			return nil
		}
		_, err := w.Explain(ctx)
		cancel()
		t.Unchecked(err)
	}
	for _, p := range t.places {
		t.checkPlace(ctx, p)
	}
	return errors.Join(t.refusals...)
}

// checkTimeout is how long a check waits for a store or a server, which perhaps only the cluster can reach.
const checkTimeout = 15 * time.Second

// clusterConditions are the errors about things that may exist on the cluster, or that an earlier statement may create.
var clusterConditions = []string{"PATH_NOT_FOUND", "UNABLE_TO_INFER_SCHEMA", "DELTA_MISSING_DELTA_TABLE", "UNRESOLVED_VARIABLE"}

// Unchecked records an error from planning a script or a query locally, as a refusal or as a warning. It ignores nil.
func (t *Translation) Unchecked(err error) {
	failure, _ := fault.Copy(err)
	switch {
	case err == nil:
	case failure == nil:
		t.warn(fault.Position{}, "a query is left for Spark to check, since on this machine: %v", err)
	case failure.Invalid && !slices.Contains(clusterConditions, failure.Condition):
		note(&t.refusals, err)
	default:
		t.warn(failure.Position, "this is left for Spark to check, since on this machine: %s", failure.Message)
	}
}

const unordered = "on Spark, %s depends on how the rows fall into partitions, and not on their order in the source"

// checkPlan refuses the operators that only arrowstream runs on a stream, and
// warns of those whose results are less predictable on Spark.
func (f *findings) checkPlan(n plan.Node) {
	for _, input := range n.Inputs() {
		f.checkPlan(input)
	}
	streaming := plan.IsStreaming(n)
	switch n := n.(type) {
	case *plan.Aggregate:
		if streaming && n.Session != nil && len(n.Keys) == 0 {
			f.refuse(n.Position, "a stream's session_window without another key", "also group by a column")
		}
		for _, m := range n.Measures {
			if streaming && m.Aggregate.Distinct {
				f.refuse(m.Aggregate.Position, "a DISTINCT aggregate on a stream", "use approx_count_distinct, or size(collect_set(...))")
			} else if m.Aggregate.Ordered {
				f.warn(m.Aggregate.Position, unordered, "the result of "+m.Aggregate.Name)
			}
		}
	case *plan.Deduplicate:
		f.warn(n.Position, unordered, "which row of a key is kept")
	case *plan.Limit:
		if _, sorted := n.Input.(*plan.Sort); streaming && !sorted {
			f.warn(n.Position, unordered, "which rows a LIMIT keeps")
		}
	case *plan.Join:
		if !plan.IsStreaming(n.Left) || !plan.IsStreaming(n.Right) {
			break
		}
		if slices.ContainsFunc(n.Inputs(), hasTwoEventTimes) {
			f.refuse(n.Position, "a join whose input has two event times", "select only one of them in a subquery")
		} else if n.Kind == plan.FullOuter {
			f.warn(n.Position, "on Spark, NULL keys match each other in a full join of two streams")
		}
	}
}

func hasTwoEventTimes(n plan.Node) bool {
	count := 0
	for _, column := range n.Output() {
		if column.EventTime != nil {
			count++
		}
	}
	return count > 1
}

// A place is a folder that a stream on Spark needs for itself.
type place struct {
	at      fault.Position
	address string
	use     *use
}

// A use is a role of a folder. signs lists the files which show that arrowstream
// has used a folder in that role, and trouble says why Spark cannot share it.
type use struct{ signs, trouble, remedy string }

var (
	checkpointFolder = &use{"group log/metadata", "is a checkpoint of arrowstream's, which Spark cannot read",
		"give Spark a new one; docs/submit.md says how to carry the sources' positions over"}
	outputFolder = &use{".arrowstream-*", "holds the output of arrowstream, which Spark's log would hide from the folder's readers",
		"write to a new folder, or to a Delta table"}
)

func (f *findings) checkPlace(ctx context.Context, p place) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	store, err := objstore.At(ctx, p.address)
	if err != nil {
		return
	}
	for prefix, folder := range map[string]string{"": "", "log/": "log"} {
		entries, _ := store.List(ctx, folder) // An error is ignored, since Spark may have other credentials.
		if slices.ContainsFunc(entries, func(e objstore.Entry) bool { return !e.Folder && listed(p.use.signs, prefix+e.Name) }) {
			f.fail(p.at, p.use.remedy, "%s %s", store.Locate(""), p.use.trouble)
		}
	}
}
