package stream

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/window/eventtime"
)

// A clause is one WATERMARK of the query. Its input is made of parts that each vouch
// for a time: by Spark's rule a single one with the empty name, or else each partition.
type clause struct {
	program *program
	number  int
	at      fault.Position
	// watches is its time and sources, and variant tells it from other clauses that watch the same.
	watches, variant string
	// spelled is watches with any try_ function as it is written, which is how format 1 named a clause.
	spelled string
	delay   int64
	// observers and scans are those of every use, and the observers of every worker.
	observers []*eventtime.Observer
	scans     []*scan
	// strides holds how far each part's time moved when it was last read.
	strides map[string]int64

	mu sync.Mutex
	// heard holds each part's event times in the batch in hand, and beyond those that are too far ahead to count.
	heard  map[string]eventtime.Times
	beyond eventtime.Times
}

func (p *program) newClause(n *plan.Watermark) *clause {
	delay, watched, of := n.Column.EventTime.Delay, meaningOf(n, n.Column), " of "+strings.Join(sourcesOf(n), ", ")
	return &clause{
		program: p, number: n.Clause, at: n.Position, delay: delay, variant: digest(fmt.Sprint(filterOf(n), " ", delay)),
		watches: cmp.Or(watched.Plain, &watched).Expr + of, spelled: watched.Expr + of,
		strides: map[string]int64{}, heard: map[string]eventtime.Times{},
	}
}

// keepName has the clause go on under the name that a commit has for it.
func (c *clause) keepName(stored commitlog.Output) {
	for name := range stored.Clauses {
		if strings.HasPrefix(name, c.spelled) {
			c.watches = c.spelled
		}
	}
}

func (c *clause) options() WatermarkOptions { return c.program.settings.Watermark }

// clauseNames names the clauses in the checkpoint. One that is not found there vouches
// for nothing until it has seen rows, which holds the watermark where it is.
func (p *program) clauseNames() (names []string) {
	for _, c := range p.clauses {
		name := c.watches
		if slices.ContainsFunc(p.clauses, func(other *clause) bool { return other != c && other.watches == c.watches }) {
			name += " #" + c.variant
		}
		names = append(names, unique(name, func(name string) bool { return slices.Contains(names, name) }))
	}
	return names
}

func (p *program) observe(in stream, n *plan.Watermark) (stream, error) {
	if !plan.IsStreaming(n) {
		return in, nil
	}
	if err := p.settings.Watermark.check(n); err != nil {
		return in, err
	}
	at := slices.IndexFunc(p.clauses, func(c *clause) bool { return c.number == n.Clause })
	if at < 0 {
		at, p.clauses = len(p.clauses), append(p.clauses, p.newClause(n))
	}
	c := p.clauses[at]
	var observers []*eventtime.Observer
	out := p.through(in, in.columns, func() arrowexec.Operator {
		observers = append(observers, eventtime.NewObserver(p.env, slices.Index(in.columns, n.Column)))
		return observers[len(observers)-1]
	})
	c.observers = append(c.observers, observers...)
	for _, s := range p.scansBelow(n) {
		s.watermarked = true
		c.scans = append(c.scans, s)
		if c.options().PerPartition {
			s.afterSplit = append(s.afterSplit, func(worker, split int) { c.hear(c.partName(s, s.partitionOf(split)), observers[worker]) })
		}
	}
	out.watermark = func(query int64) int64 { return query }
	return out, nil
}

// check refuses options that cannot be followed for a clause.
func (o WatermarkOptions) check(n *plan.Watermark) error {
	switch {
	case o.AdvanceWhenIdle && o.IdleTimeout == 0:
		return fault.Invalid(n.Position, "", "the watermark is to advance when the input is idle, but no input ever is").
			WithHint("also set arrowstream.watermark.idleTimeout")
	case o.PerPartition && !keepsLanes(n):
		return fault.Invalid(n.Position, "", "this watermark cannot be kept by partition, as the rows of all partitions are mixed before they reach it").
			WithHint("declare it before any step that keeps state or draws random values")
	}
	return nil
}

// keepsLanes reports whether each row of n's streams reaches it on the worker that read it, before that takes another split.
func keepsLanes(n plan.Node) bool {
	if !plan.IsStreaming(n) {
		return true
	}
	switch n := n.(type) {
	case *plan.Scan, *plan.Project, *plan.Filter, *plan.Generate, *plan.Window, *plan.Watermark, *plan.Union:
	case *plan.Observe:
		if needsOrder(n) {
			return false
		}
	case *plan.Join:
		if plan.IsStreaming(n.Left) && plan.IsStreaming(n.Right) {
			return false
		}
	default:
		return false
	}
	return !plan.IsVolatile(n) && !slices.ContainsFunc(n.Inputs(), func(input plan.Node) bool { return !keepsLanes(input) })
}

func (p *program) scansBelow(n plan.Node) (scans []*scan) {
	walk(n, func(n plan.Node) {
		if use, ok := n.(*plan.Scan); ok && use.Streaming {
			scans = append(scans, p.scans[slices.IndexFunc(p.scans, func(s *scan) bool { return slices.Contains(s.uses, use) })])
		}
	})
	return scans
}

func (c *clause) partName(s *scan, partition string) string {
	if !c.options().PerPartition {
		return ""
	}
	return strings.TrimSuffix(s.name+" "+partition, " ")
}

// backlogs returns the clause's parts, and whether rows waited in each beyond a batch. Where that was not logged, they may have.
func (c *clause) backlogs(batch *commitlog.Offsets) map[string]bool {
	parts := map[string]bool{}
	for _, s := range c.scans {
		if len(batch.Backlogs[s.name]) == 0 {
			parts[c.partName(s, "")] = true
		}
		for partition, waiting := range batch.Backlogs[s.name] {
			name := c.partName(s, partition)
			parts[name] = parts[name] || waiting
		}
	}
	return parts
}

func (c *clause) setHorizon(clock int64) {
	most := cmp.Or(c.options().MaxAhead, defaultMaxAhead)
	if most < 0 {
		return
	}
	for _, observer := range c.observers {
		observer.SetHorizon(clock + most.Microseconds())
	}
}

// hear credits a part with what an observer has seen since it was last asked.
func (c *clause) hear(part string, observer *eventtime.Observer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	times := c.heard[part]
	times.Add(observer.Take())
	if times.Count > 0 {
		c.heard[part] = times
	}
	c.beyond.Add(observer.TakeBeyond())
}

// collect completes heard once a batch has run. Partitions were heard as they were read.
func (c *clause) collect() {
	for _, observer := range c.observers {
		c.hear("", observer)
	}
}

// vouch returns the watermark that an event time calls for. Spark keeps those in whole milliseconds.
func (c *clause) vouch(eventTime int64) int64 {
	return max(max(eventTime, 0)/1000-c.delay/1000, 0) * 1000
}

// follow returns a part as it is after the batch in hand, which has the clock. A new part counts as quiet since the given time.
func (c *clause) follow(before commitlog.Output, clauseName, name string, clock, since int64) commitlog.Part {
	part, known := before.Parts[clauseName][name]
	if !known {
		part.Heard = since
	}
	if times, heard := c.heard[name]; heard {
		part.Time, part.Heard = max(part.Time, c.vouch(times.Max)), clock
	}
	return part
}

// endBatch takes the parts as they were before the batch in hand, and returns all its event times.
func (c *clause) endBatch(before map[string]commitlog.Part) eventtime.Times {
	seen := c.beyond
	for name, times := range c.heard {
		c.strides[name] = max(c.vouch(times.Max)-max(before[name].Time, c.vouch(times.Min)), 0)
		seen.Add(times)
	}
	clear(c.heard)
	c.beyond = eventtime.Times{}
	return seen
}

// longSilence is how long a partition may hold the watermark back before that is worth a warning.
const longSilence = time.Minute

// warnOfFuture tells of the rows of the current micro-batch that are dated too far ahead to count.
func (c *clause) warnOfFuture() {
	if c.beyond.Count > 0 {
		c.program.warnings.warn("rows are dated further ahead than arrowstream.watermark.maxAhead allows, so they do not move the watermark",
			"rows", c.beyond.Count, "latest", time.UnixMicro(c.beyond.Max).UTC(), "at", c.at.String())
	}
}

// warnOfNulls tells of the rows of the batch in hand that have no event time, as all have if its field is misspelt.
func (c *clause) warnOfNulls() {
	var rows int64
	for _, observer := range c.observers {
		rows += observer.TakeNulls()
	}
	if rows > 0 {
		c.program.warnings.warn("rows have NULL as their event time, so no window or session takes them; the option lateRowsTable keeps them", "rows", rows, "at", c.at.String())
	}
}

// warnOfSilence names a quiet partition that would be waited for without end, while others give rows.
func (c *clause) warnOfSilence(parts map[string]commitlog.Part, batch *commitlog.Offsets) {
	if !c.options().PerPartition || c.options().IdleTimeout > 0 || len(c.heard) == 0 {
		return
	}
	for name, waiting := range c.backlogs(batch) {
		_, heard := c.heard[name]
		if part := parts[name]; !waiting && !heard && (part.Time == 0 || batch.Clock-part.Heard > longSilence.Microseconds()) {
			c.program.warnings.warn("a partition gives no rows, and the watermark waits for it; arrowstream.watermark.idleTimeout lets the others move on", "partition", name)
			return
		}
	}
}
