package vitals

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// A Diagnosis says in words whether a query keeps up, and where its time goes.
type Diagnosis struct {
	// Level is good, neutral, warning or bad.
	Level   string `json:"level"`
	Verdict string `json:"verdict"`
	// Bottleneck and Advice are sentences, and may be empty.
	Bottleneck string `json:"bottleneck"`
	Advice     string `json:"advice"`
	// Operator is the index of the operator that Bottleneck names, or -1.
	Operator int `json:"operator"`
}

// strainedRatio is the busy ratio above which even a query that keeps up gets advice on how to go faster.
const strainedRatio = 0.8

// diagnose chooses the verdict for a reading, and then names the bottleneck.
func (h *history) diagnose(r Reading, now sample) Diagnosis {
	d := Diagnosis{Level: "neutral", Operator: -1}
	batchAge := h.batchAge(now)
	unchecked := now.at.Sub(now.LastChecked.Time)
	switch {
	case r.State == Failed:
		d.Level, d.Verdict, d.Bottleneck = "bad", "Failed", r.Status.Message
		return d
	case r.State == Restarting:
		d.Level, d.Verdict, d.Bottleneck = "bad", "Restarting", r.Status.Message
		return d
	case r.State == Stopped:
		d.Verdict = "Stopped"
	case r.Status.SlowSource != "":
		d.Level, d.Verdict, d.Bottleneck = "warning", "Waiting for "+r.Status.SlowSource, "The source does not answer, and may be down."
		return d
	case h.stillRecovers(now):
		d.Level, d.Verdict, d.Bottleneck = "warning", "Recovering", "The query has restarted after an error, and has published nothing since."
		return d
	case now.LastChecked.IsZero():
		d.Verdict, d.Bottleneck = "Starting", "The sources have yet to say what they have."
		return d
	case !now.isWorking() && !r.backlog().Waiting && (unchecked > window || r.IsIdle && unchecked > quiet):
		d.Verdict = "Waiting for the next trigger"
		d.Bottleneck = "The sources were last asked " + Seconds(unchecked.Seconds()) + " ago."
		return d
	case r.IsIdle:
		d.Verdict, d.Bottleneck = "Idle", "The sources have nothing new."
		return d
	case now.isWorking() && now.at.Sub(h.moved) >= quiet && !now.hasMovedSince(h.latest()):
		d.Level = "warning"
		d.Verdict = "No rows have moved for " + Seconds(now.at.Sub(h.moved).Seconds())
		d.Bottleneck = "The batch is waiting for a source, a sink or the checkpoint, or is saving much state."
		return d
	case r.Completion != nil:
		d.Level = "good"
		d.Verdict = "Working through its input: " + r.Completion.String()
	case batchAge > window:
		d.Level = "warning"
		d.Verdict = "One batch has been running for " + Seconds(batchAge.Seconds())
	case now.Batches == 0:
		d.Verdict = "Running its first batch"
	default:
		d.Level, d.Verdict = h.verdict(r)
	}
	switch c, pausing := costliest(r, h.ends[0], now), h.pausing(now); {
	case c.what == "":
	case d.Level == "warning" && r.BacklogSeconds >= negligibleSeconds && pausing > 0.5:
		d.Bottleneck = fmt.Sprintf("The bottleneck is the trigger, for which the query waits %s of the time.", Percent(pausing))
		d.Advice = "Shorten its interval, or raise the source's limit, such as maxFilesPerTrigger or maxOffsetsPerTrigger."
	case d.Level == "warning" || r.Completion != nil || r.BusyRatio >= strainedRatio:
		d.Operator = c.operator
		d.Advice = c.advice
		d.Bottleneck = fmt.Sprintf("The bottleneck is %s, which takes %s.", c.what, c.share)
	default:
		d.Operator = c.operator
		d.Bottleneck = fmt.Sprintf("There is no bottleneck. The costliest part is %s, which takes %s.", c.what, c.share)
	}
	return d
}

// negligibleSeconds is a backlog too short to worry about. A source that is
// written continuously has a small one after every batch.
const negligibleSeconds = 2

// verdict compares the backlog with that at the start of the window.
func (h *history) verdict(r Reading) (level, verdict string) {
	now, then := r.backlog(), r.backlog()
	if at := slices.IndexFunc(h.ends, func(s sample) bool { return s.Last != nil }); at >= 0 {
		then = h.ends[at].levels().backlog()
	}
	switch growth := cmp.Or(now.Rows-then.Rows, now.Bytes-then.Bytes); {
	case h.batchesGrow():
		return "warning", "Falling behind: each batch takes longer than the last"
	case r.Backlog == nil:
		return "good", "Running"
	case r.BacklogSeconds < negligibleSeconds:
		return "good", "Keeping up"
	case growth > 0:
		return "warning", "Falling behind: " + Amount(now) + " waiting, and growing"
	case growth < 0:
		return "warning", "Catching up: " + Amount(now) + " waiting"
	}
	return "warning", "Behind: " + Amount(now) + " waiting"
}

// batchesGrow detects a query without limits that is falling behind. Such a query has no backlog, since
// each batch takes all that arrived during the previous one, but its batches keep getting longer.
func (h *history) batchesGrow() bool {
	if len(h.points) < 3 {
		return false
	}
	p := h.points[len(h.points)-3:]
	first, second, last := p[0].DurationMs[wholeBatch], p[1].DurationMs[wholeBatch], p[2].DurationMs[wholeBatch]
	return first < second && second < last && last >= negligibleSeconds*1000 &&
		p[2].InputRowsPerSecond != nil && *p[2].InputRowsPerSecond > p[2].ProcessedRowsPerSecond
}

// pausing returns the share of the recent time in which no micro-batch ran.
func (h *history) pausing(now sample) float64 {
	from := h.ends[0]
	return 1 - ratio(now.Phases[wholeBatch]-from.Phases[wholeBatch]+h.batchAge(now), now.at.Sub(from.at))
}

// A cost is a part of a query's work, in words.
type cost struct {
	what, share, advice string
	// operator is the index of the operator that does the work, or -1.
	operator int
}

// costliest finds the longest phase of the batches between two samples. If that is
// the processing itself, it finds the costliest operator.
func costliest(r Reading, from, to sample) (c cost) {
	spent := func(phases ...string) (sum time.Duration) {
		for _, phase := range phases {
			sum += to.Phases[phase] - from.Phases[phase]
		}
		return sum
	}
	maxTook := spent("addBatch")
	for _, part := range []struct {
		took         time.Duration
		what, advice string
	}{
		{spent("latestOffset", "getBatch"), "asking the sources what is new", "Keep fewer files in the input folder, or trigger less often."},
		{spent("queryPlanning"), "reloading the tables that it joins", "Change those tables less often, or make them smaller."},
		{spent("walCommit", "commitOffsets"), "committing to the checkpoint and the sink", "Run larger batches, or put them on a faster store."},
	} {
		if part.took > maxTook {
			maxTook = part.took
			c = cost{part.what, Percent(ratio(part.took, spent(wholeBatch))) + " of each batch", part.advice, -1}
		}
	}
	if c.what == "" && len(r.Shares) > 0 && slices.Max(r.Shares) > 0 {
		return operatorCost(r, slices.Index(r.Shares, slices.Max(r.Shares)))
	}
	return c
}

func operatorCost(r Reading, at int) cost {
	name := r.Totals.Operators[at].Name
	c := cost{"the " + name + " operator", Percent(r.Shares[at]) + " of the operators' time",
		"Give the query more cores, or filter rows before this operator.", at}
	switch {
	case name == "Stream" || name == "Scan":
		c.what, c.advice = "reading the source", "Give the query more cores and the source more partitions, or read fewer columns."
	case name == "Write":
		c.what, c.advice = "writing to the sink", "Write fewer rows or columns, or give the sink more capacity."
	case r.StateDiskBytes > 0:
		c.advice = "Some state is on disk: give the query more memory, or shorten the watermark's delay."
	}
	return c
}
