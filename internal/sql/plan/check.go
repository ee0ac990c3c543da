package plan

import (
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sinks"
)

// wrongMode is Spark's error condition for a query that its output mode does not allow.
const wrongMode = "STREAMING_OUTPUT_MODE.UNSUPPORTED_OPERATION"

// A streamChecker is a node that can run on a stream, at least in some cases. Other nodes are refused there,
// because a node that needs all its rows at once would silently give one result for each micro-batch.
type streamChecker interface {
	// checkStream returns an error if the node cannot run in the given output mode.
	// It is called only if the node reads a stream and its inputs have passed their own checks.
	checkStream(mode sinks.Mode) error
}

// Check refuses an analyzed plan that cannot run as a stream in the given mode. A batch query always passes.
// Whether a join of two streams can bound its state is known only after optimization, so [CheckJoins] checks that.
func Check(n Node, mode sinks.Mode) error {
	if !IsStreaming(n) {
		return nil
	}
	if mode == sinks.Complete && find(n, aggregatesStream) == nil {
		return fault.Invalid(streamPosition(n), wrongMode, "complete mode needs an aggregation, or it would have to keep every row").
			WithHint("use append mode, or add GROUP BY")
	}
	return check(n, mode)
}

func check(n Node, mode sinks.Mode) error {
	if !IsStreaming(n) {
		return nil
	}
	for _, input := range n.Inputs() {
		if err := check(input, mode); err != nil {
			return err
		}
	}
	if checker, ok := n.(streamChecker); ok {
		return checker.checkStream(mode)
	}
	name, _ := newPrinter(n, mode).summary(n)
	return fault.Invalid(streamPosition(n), "", "%s cannot be used on a stream", name).
		WithHint("write the stream to a table, and read that in a batch query")
}

// streamPosition returns where a streaming plan names its first stream.
func streamPosition(n Node) fault.Position { return find(n, scansStream).(*Scan).Position }

// checkFinalInput refuses a stateful node above an aggregation that updates its rows,
// because the node would treat each update as a new row.
func checkFinalInput(input Node, at fault.Position, mode sinks.Mode) error {
	if mode == sinks.Append || find(input, aggregatesStream) == nil {
		return nil
	}
	return fault.Invalid(at, "",
		"in %s mode the aggregation below this operator emits a group many times, and each would be counted", mode).
		WithHint("use append mode with a watermark, or write the first result to a table and read that in a second query")
}
