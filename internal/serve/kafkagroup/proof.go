package kafkagroup

import (
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
)

// A proof shows that a job is safe to divide into tasks: no stateful operator needs rows that different tasks read.
type proof struct {
	// streams holds the Kafka scans, by source name.
	streams map[string]*plan.Scan
	// premises are assumptions that must still be checked against the cluster.
	premises []premise
	anchors  map[*expr.Column]anchor
}

// A premise is the assumption that the topics of some streams are co-partitioned,
// so that an operator finds each key in one task.
type premise struct {
	at      fault.Position
	streams []string
}

// An anchor says that rows with equal values in a column are read by the same task. The zero anchor promises nothing.
type anchor struct {
	// to is the Kafka column that the value determines: key or partition.
	to      string
	streams []string
}

const (
	kafkaKey       = "key"
	kafkaPartition = "partition"

	useTheKey       = "if the records have that key already, use CAST(key AS STRING) for it; otherwise "
	repartitionHint = "run a first pipeline that writes a topic with that key, as examples/repartition does; " +
		"or run this one on Spark with arrowstream submit"
	runAlone = "run the pipeline without --group, or on Spark with arrowstream submit"
)

func refuse(at fault.Position, remedy, format string, args ...any) error {
	return fault.Invalid(at, "", format, args...).WithHint("%s", remedy)
}

// prove returns the proof for a prepared job, or an error if a group cannot run the job.
func prove(job *stream.Job) (*proof, error) {
	p := &proof{streams: map[string]*plan.Scan{}, anchors: map[*expr.Column]anchor{}}
	for _, o := range job.Outputs {
		switch {
		case !plan.IsStreaming(o.Plan):
			return nil, refuse(o.Position, "run it beforehand, from a file of its own",
				"this query reads no stream, so each process of a group would repeat it")
		case job.Trigger.Bounded:
			return nil, refuse(o.Position, "leave the trigger out or give an interval, and stop the processes with SIGTERM",
				"a group cannot have a trigger that ends")
		case job.Checkpoint == nil:
			return nil, refuse(o.Position, "give all its processes the same: --checkpoint s3://bucket/folder",
				"a group needs a checkpoint, through which it hands its tasks over")
		case o.Mode == sinks.Complete:
			return nil, refuse(o.Position, "use update or append mode; or "+runAlone,
				"in complete mode, each task of a group would replace the others' rows")
		case strings.HasPrefix(o.Description.Name, "flight["):
			return nil, refuse(o.Position, "write to a topic, and serve that from one process",
				"a subscriber of a Flight sink would get only the rows of one task")
		}
		if err := p.follow(o.Plan); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// follow finds the anchors of a node's columns, from the scans up, and checks each stateful operator.
func (p *proof) follow(n plan.Node) error {
	if !plan.IsStreaming(n) {
		return nil // Every task reads the whole of a static table.
	}
	for _, input := range n.Inputs() {
		if err := p.follow(input); err != nil {
			return err
		}
	}
	switch n := n.(type) {
	case *plan.Scan:
		return p.scan(n)
	case *plan.Project:
		p.define(n.Items)
	case *plan.Union:
		p.unite(n)
	case *plan.Aggregate:
		return p.require(n.Position, "aggregation", p.define(n.Keys))
	case *plan.Process:
		return p.require(n.Position, "step", p.define(n.Keys))
	case *plan.Deduplicate:
		var keys []anchor
		for _, key := range n.Keys {
			keys = append(keys, p.anchors[key])
		}
		return p.require(n.Position, "deduplication", keys)
	case *plan.Join:
		return p.join(n)
	case *plan.Limit:
		return refuse(n.Position, runAlone, "each task of a group would count its own LIMIT")
	}
	return nil
}

func (p *proof) scan(n *plan.Scan) error {
	name := n.Description.Name
	if !strings.HasPrefix(name, "kafka[") {
		return refuse(n.Position, "have a first pipeline write it to a topic; or "+runAlone,
			"a group shares out only Kafka's partitions, and this stream is %s", name)
	}
	if other := p.streams[name]; other != nil && other.Source != n.Source {
		return refuse(n.Position, "declare it once, and read that table twice", "a group cannot tell two tables of %s apart", name)
	}
	p.streams[name] = n
	for i, c := range n.Columns {
		if field := n.Description.Schema.Field(n.Fields[i]).Name; field == kafkaKey || field == kafkaPartition {
			p.anchors[c] = anchor{field, []string{name}}
		}
	}
	return nil
}

// anchorOf returns an expression's anchor. It looks through casts that keep distinct values distinct.
func (p *proof) anchorOf(e expr.Expr) anchor {
	switch e := e.(type) {
	case *expr.Column:
		return p.anchors[e]
	case *expr.Call:
		if e.Name == "cast" && keepsApart(e.Args[0].Type(), e.T) {
			return p.anchorOf(e.Args[0])
		}
	}
	return anchor{}
}

func keepsApart(from, to *types.Type) bool {
	return to.Equal(types.String) || to.Equal(types.Binary) || to.Equal(types.Long) && from.Equal(types.Int)
}

func (p *proof) define(items []plan.Named) (anchors []anchor) {
	for _, item := range items {
		p.anchors[item.Column] = p.anchorOf(item.Expr)
		anchors = append(anchors, p.anchors[item.Column])
	}
	return anchors
}

// both returns the anchor of a value that may come from either of two columns.
func both(a, b anchor) anchor {
	if a.to != b.to {
		return anchor{}
	}
	return anchor{a.to, slices.Concat(a.streams, b.streams)}
}

func (p *proof) unite(u *plan.Union) {
	for i, c := range u.Columns {
		p.anchors[c] = p.anchors[u.Parts[0].Output()[i]]
		for _, part := range u.Parts[1:] {
			p.anchors[c] = both(p.anchors[c], p.anchors[part.Output()[i]])
		}
	}
}

func (p *proof) join(j *plan.Join) error {
	var keys []anchor
	for _, key := range j.Keys {
		keys = append(keys, both(p.anchorOf(key.Left), p.anchorOf(key.Right)))
	}
	// An outer join produces NULLs for unmatched rows in every task, so the padded side loses its anchors.
	for _, c := range j.Left.Output() {
		if j.Kind == plan.RightOuter || j.Kind == plan.FullOuter {
			delete(p.anchors, c)
		}
	}
	for _, c := range j.Right.Output() {
		if j.Kind == plan.LeftOuter || j.Kind == plan.FullOuter {
			delete(p.anchors, c)
		}
	}
	if !plan.IsStreaming(j.Left) || !plan.IsStreaming(j.Right) {
		return nil
	}
	return p.require(j.Position, "join", keys)
}

// require checks that one of an operator's keys is anchored. It prefers an anchor to the partition, which needs no premise.
func (p *proof) require(at fault.Position, operator string, keys []anchor) error {
	if slices.ContainsFunc(keys, func(a anchor) bool { return a.to == kafkaPartition }) {
		return nil
	}
	for _, a := range keys {
		if a.to == kafkaKey {
			p.premises = append(p.premises, premise{at, a.streams})
			return nil
		}
	}
	return refuse(at, useTheKey+repartitionHint,
		"this %s is not keyed by Kafka's key or partition, so rows that belong together would be in different tasks", operator)
}

func (p *proof) names() []string { return slices.Sorted(maps.Keys(p.streams)) }
