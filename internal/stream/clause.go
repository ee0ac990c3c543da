package stream

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/sql/signature"
	"github.com/arrowstream/arrowstream/window/eventtime"
)

// A clause is one WATERMARK clause of a query. Its input consists of parts, each of which proposes a watermark.
// By Spark's rule there is a single part, whose name is empty. With PerPartition, each source partition is a part.
type clause struct {
	program *program
	number  int
	at      fault.Position
	delay   int64
	// name is the signature of its event time and its sources. Variant tells it from other clauses with the same name.
	name, variant string
	// literalName is name with any try_ function as it is written, which is how format 1 named a clause.
	literalName string
	// observers and streams are those of every use of the clause, and observers has one for every worker.
	observers []*eventtime.Observer
	streams   []*physical.Source
	// strides holds how far each part's watermark moved when that part was last read.
	strides map[string]int64

	mu sync.Mutex
	// seen holds each part's event times in the current micro-batch, and tooFarAhead those that do not count.
	seen        map[string]eventtime.Times
	tooFarAhead eventtime.Times
}

// addClauses makes a clause for each WATERMARK that the program's operators observe.
func (p *program) addClauses() error {
	for _, use := range p.Watermarks {
		if err := p.settings.Watermark.check(use); err != nil {
			return err
		}
		at := slices.IndexFunc(p.clauses, func(c *clause) bool { return c.number == use.Logical.Clause })
		if at < 0 {
			at = len(p.clauses)
			p.clauses = append(p.clauses, p.newClause(use.Logical))
		}
		p.clauses[at].addUse(use)
	}
	return nil
}

func (p *program) newClause(n *plan.Watermark) *clause {
	delay, time := n.Column.EventTime.Delay, signature.Of(n, n.Column)
	ofSources := " of " + strings.Join(signature.Sources(n), ", ")
	return &clause{
		program:     p,
		number:      n.Clause,
		at:          n.Position,
		delay:       delay,
		name:        cmp.Or(time.Plain, &time).Expr + ofSources,
		variant:     names.Digest(fmt.Sprint(signature.Filters(n), " ", delay)),
		literalName: time.Expr + ofSources,
		strides:     map[string]int64{},
		seen:        map[string]eventtime.Times{},
	}
}

func (c *clause) addUse(use physical.WatermarkUse) {
	c.observers = append(c.observers, use.Observers...)
	c.streams = append(c.streams, use.Streams...)
	if !c.options().PerPartition {
		return
	}
	for _, s := range use.Streams {
		s.AfterSplit = append(s.AfterSplit, func(worker, split int) {
			c.takeTimes(c.partName(s, partitionOf(s, split)), use.Observers[worker])
		})
	}
}

// keepName has the clause go on under the name that a commit of format 1 has for it.
func (c *clause) keepName(stored commitlog.Output) {
	for name := range stored.Clauses {
		if strings.HasPrefix(name, c.literalName) {
			c.name = c.literalName
		}
	}
}

func (c *clause) options() WatermarkOptions { return c.program.settings.Watermark }

// clauseNames returns the names of the program's clauses in the checkpoint. A clause that is not
// found there proposes nothing until it has seen rows, which holds the watermark where it is.
func (p *program) clauseNames() (all []string) {
	for _, c := range p.clauses {
		name := c.name
		if slices.ContainsFunc(p.clauses, func(other *clause) bool { return other != c && other.name == c.name }) {
			name += " #" + c.variant
		}
		all = append(all, names.Unique(name, func(name string) bool { return slices.Contains(all, name) }))
	}
	return all
}

// isWatermarked reports whether any clause observes the rows of a stream.
func (e *execution) isWatermarked(s *physical.Source) bool {
	return slices.ContainsFunc(e.programs, func(p *program) bool {
		return slices.ContainsFunc(p.clauses, func(c *clause) bool { return slices.Contains(c.streams, s) })
	})
}

func (c *clause) partName(s *physical.Source, partition string) string {
	if !c.options().PerPartition {
		return ""
	}
	return strings.TrimSuffix(s.Name+" "+partition, " ")
}

// backlogs returns the clause's parts, and whether each had rows beyond a micro-batch. If that was not logged, it assumes so.
func (c *clause) backlogs(batch *commitlog.Offsets) map[string]bool {
	parts := map[string]bool{}
	for _, s := range c.streams {
		if len(batch.Backlogs[s.Name]) == 0 {
			parts[c.partName(s, "")] = true
		}
		for partition, hasBacklog := range batch.Backlogs[s.Name] {
			name := c.partName(s, partition)
			parts[name] = parts[name] || hasBacklog
		}
	}
	return parts
}

// setHorizon tells the observers from which time on an event is too far ahead of the clock to count.
func (c *clause) setHorizon(clock int64) {
	maxAhead := cmp.Or(c.options().MaxAhead, defaultMaxAhead)
	if maxAhead < 0 {
		return
	}
	for _, observer := range c.observers {
		observer.SetHorizon(clock + maxAhead.Microseconds())
	}
}

// takeTimes credits a part with the event times that an observer has seen since it was last asked.
func (c *clause) takeTimes(part string, observer *eventtime.Observer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	times := c.seen[part]
	times.Add(observer.Take())
	if times.Count > 0 {
		c.seen[part] = times
	}
	c.tooFarAhead.Add(observer.TakeBeyond())
}

// takeRemainingTimes completes seen once a micro-batch has run. The times of partitions were taken after each split.
func (c *clause) takeRemainingTimes() {
	for _, observer := range c.observers {
		c.takeTimes("", observer)
	}
}

// propose returns the watermark that an event time calls for. Spark keeps watermarks in whole milliseconds.
func (c *clause) propose(eventTime int64) int64 {
	return max(max(eventTime, 0)/1000-c.delay/1000, 0) * 1000
}

// updatedPart returns a part as it is after the current micro-batch, which has the given clock.
// Stored are the clause's parts before it. A part that is not among those counts as quiet since quietSince.
func (c *clause) updatedPart(stored map[string]commitlog.Part, name string, clock, quietSince int64) commitlog.Part {
	part, isKnown := stored[name]
	if !isKnown {
		part.LastSeen = quietSince
	}
	if times, hadRows := c.seen[name]; hadRows {
		part.Time = max(part.Time, c.propose(times.Max))
		part.LastSeen = clock
	}
	return part
}

// endBatch takes the parts as they were before the current micro-batch, and returns all its event times.
func (c *clause) endBatch(before map[string]commitlog.Part) eventtime.Times {
	all := c.tooFarAhead
	for name, times := range c.seen {
		c.strides[name] = max(c.propose(times.Max)-max(before[name].Time, c.propose(times.Min)), 0)
		all.Add(times)
	}
	clear(c.seen)
	c.tooFarAhead = eventtime.Times{}
	return all
}

// warnOfFutureRows warns of the rows of the current micro-batch that are dated too far ahead to count.
func (c *clause) warnOfFutureRows() {
	if c.tooFarAhead.Count > 0 {
		c.program.exec.Warn("rows are dated further ahead than arrowstream.watermark.maxAhead allows, so they do not move the watermark",
			"rows", c.tooFarAhead.Count, "latest", time.UnixMicro(c.tooFarAhead.Max).UTC(), "at", c.at.String())
	}
}

// warnOfNulls warns of the rows of the current micro-batch that have no event time. That is all of them if its field is misspelt.
func (c *clause) warnOfNulls() {
	var rows int64
	for _, observer := range c.observers {
		rows += observer.TakeNulls()
	}
	if rows > 0 {
		c.program.exec.Warn("rows have NULL as their event time, so no window or session takes them; the option lateRowsTable keeps them",
			"rows", rows, "at", c.at.String())
	}
}

// maxQuietTime is how long a partition may hold the watermark back before that is worth a warning.
const maxQuietTime = time.Minute

// warnOfQuietPartition names a partition without rows that the watermark would wait for without end, while others give rows.
func (c *clause) warnOfQuietPartition(parts map[string]commitlog.Part, batch *commitlog.Offsets) {
	if !c.options().PerPartition || c.options().IdleTimeout > 0 || len(c.seen) == 0 {
		return
	}
	for name, hasBacklog := range c.backlogs(batch) {
		_, hadRows := c.seen[name]
		part := parts[name]
		if !hasBacklog && !hadRows && (part.Time == 0 || batch.Clock-part.LastSeen > maxQuietTime.Microseconds()) {
			c.program.exec.Warn("a partition gives no rows, and the watermark waits for it; "+
				"arrowstream.watermark.idleTimeout lets the others move on", "partition", name)
			return
		}
	}
}
