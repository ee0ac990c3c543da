package vitals

import (
	"cmp"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/progress"
)

// A story simulates a query with a source, an aggregation and two workers, and samples it after each batch.
type story struct {
	history
	now sample
}

func newStory(bounded bool) *story {
	first := sample{at: time.Unix(1e9, 0), state: Running, Totals: progress.Totals{
		Workers: 2, Bounded: bounded, Operators: []progress.Operator{{Name: "Stream"}, {Name: "Aggregate"}},
	}}
	return &story{newHistory(first), first}
}

// A batch takes work, in which the operators keep both workers busy, and then commit and pause.
type batch struct {
	rows                int64
	work, commit, pause time.Duration
	backlog             *progress.Backlog
}

func (s *story) run(batches ...batch) *story {
	for _, b := range batches {
		was, took := s.now, b.work+b.commit
		s.now.Batches, s.now.InputRows, s.now.at = was.Batches+1, was.InputRows+b.rows, was.at.Add(took+b.pause)
		s.now.status, s.now.LastChecked.Time = progress.Status{IsDataAvailable: true}, was.at
		s.now.Last = &progress.Report{
			Timestamp:     progress.Time{Time: was.at},
			BatchDuration: took.Milliseconds(),
			Sources:       []progress.Source{{Backlog: b.backlog}},
		}
		s.now.Phases = map[string]time.Duration{
			"addBatch":      was.Phases["addBatch"] + b.work,
			"commitOffsets": was.Phases["commitOffsets"] + b.commit,
			wholeBatch:      was.Phases[wholeBatch] + took,
		}
		s.now.Operators = []progress.Operator{
			{Name: "Stream", Time: was.Operators[0].Time + b.work/2}, {Name: "Aggregate", Time: was.Operators[1].Time + b.work*3/2},
		}
		s.add(s.now)
	}
	return s
}

func (s *story) repeat(n int, next func(i int64) batch) *story {
	for i := range int64(n) {
		s.run(next(i))
	}
	return s
}

func (s *story) stay(status progress.Status, seconds int) *story {
	for range seconds {
		s.now.at, s.now.status = s.now.at.Add(time.Second), status
		s.add(s.now)
	}
	return s
}

// poll has the query ask its sources each second, and find nothing.
func (s *story) poll(seconds int) *story {
	for range seconds {
		s.now.LastChecked.Time = s.now.at
		s.stay(progress.Status{}, 1)
	}
	return s
}

// work has the query read one long batch.
func (s *story) work(seconds int) *story {
	for i := range seconds {
		s.stay(working(float64(i)/100), 1)
	}
	return s
}

func (s *story) restart() *story {
	s.now.state = Restarting
	s.stay(progress.Status{IsRestarting: true}, 31)
	s.now.state = Running
	return s
}

func (s *story) read() Reading { return s.assess(s.now) }

func rows(n int64) *progress.Backlog { return &progress.Backlog{Waiting: n > 0, Rows: n} }

func easy(int64) batch {
	return batch{rows: 1000, work: 100 * time.Millisecond, pause: 900 * time.Millisecond, backlog: rows(0)}
}

func working(read float64) progress.Status {
	return progress.Status{IsDataAvailable: true, IsTriggerActive: true, BatchRead: read}
}

func TestDiagnoses(t *testing.T) {
	const aggregate = "the Aggregate operator, which takes 75% of the operators' time."
	for _, c := range []struct {
		story               *story
		verdict, bottleneck string
		busy, backlog       float64
	}{
		{newStory(false).repeat(60, easy), "Keeping up", "There is no bottleneck. The costliest part is " + aggregate, 0.1, 0},
		{newStory(false).repeat(60, easy).poll(31), "Idle", "The sources have nothing new.", 0, 0},
		{newStory(false).poll(1).stay(progress.Status{}, 9), "Waiting for the next trigger", "The sources were last asked 10s ago.", 0, 0},
		{
			newStory(false).repeat(1, easy).stay(progress.Status{IsDataAvailable: true}, 59),
			"Waiting for the next trigger", "The sources were last asked 1m0s ago.", 0, 0,
		},
		{newStory(false), "Starting", "The sources have yet to say what they have.", 0, 0},
		{
			newStory(false).repeat(60, easy).restart().work(2),
			"Recovering", "The query has restarted after an error, and has published nothing since.", 0, 0,
		},
		{newStory(false).repeat(60, easy).restart().poll(1), "Idle", "The sources have nothing new.", 0, 0},
		{
			newStory(false).repeat(60, easy).stay(working(0), 45),
			"No rows have moved for 45s", "The batch is waiting for a source, a sink or the checkpoint, or is saving much state.", 0, 0,
		},
		{newStory(false).repeat(60, easy).stay(progress.Status{SlowSource: "kafka[a]"}, 31), "Waiting for kafka[a]",
			"The source does not answer, and may be down.", 0, 0},
		{newStory(false).repeat(60, easy).work(45), "One batch has been running for 45s", "The bottleneck is " + aggregate, 0, 0},
		{
			newStory(false).repeat(60, func(i int64) batch { return batch{rows: 1000, work: time.Second, backlog: rows(500 * (i + 1))} }),
			"Falling behind: 30k rows waiting, and growing", "The bottleneck is " + aggregate, 1, 30,
		},
		{
			newStory(false).repeat(5, func(i int64) batch { return batch{rows: 1000 << i, work: time.Second << i, backlog: rows(0)} }),
			"Falling behind: each batch takes longer than the last", "The bottleneck is " + aggregate, 1, 0,
		},
		{
			newStory(false).repeat(60, func(i int64) batch {
				return batch{
					rows:    1,
					work:    time.Second / 5,
					commit:  time.Second * 4 / 5,
					backlog: &progress.Backlog{Waiting: true, Bytes: (69 - i) << 20},
				}
			}),
			"Catching up: 10 MiB waiting", "The bottleneck is committing to the checkpoint and the sink, which takes 80% of each batch.", 0.2, 10,
		},
		{
			newStory(false).repeat(60, func(i int64) batch {
				b := easy(i)
				b.backlog = rows(5000)
				return b
			}),
			"Behind: 5k rows waiting", "The bottleneck is the trigger, for which the query waits 90% of the time.", 0.1, 5,
		},
		{ // If a source cannot count its backlog, its lag is how long it has had one.
			newStory(false).repeat(40, func(int64) batch { return batch{rows: 1, work: time.Second, backlog: &progress.Backlog{Waiting: true}} }),
			"Behind: more input waiting", "The bottleneck is " + aggregate, 1, 40,
		},
	} {
		r := c.story.read()
		if d := r.Diagnosis; d.Verdict != c.verdict || d.Bottleneck != c.bottleneck ||
			math.Abs(r.BusyRatio-c.busy)+math.Abs(r.BacklogSeconds-c.backlog) > 0.01 {
			t.Errorf("got %+v, busy %g with a backlog of %g s\nwant %+v", d, r.BusyRatio, r.BacklogSeconds, c)
		}
	}
}

func TestOneShortBatchIsNotASteadyRate(t *testing.T) {
	s := newStory(false).run(batch{rows: 3000, work: 46 * time.Millisecond})
	if got := s.read().RowsPerSecond; got != 3000 {
		t.Errorf("just after the batch, it reads %g rows a second", got)
	}
	if got := s.poll(10).read().RowsPerSecond; got != 300 {
		t.Errorf("ten seconds later, it reads %g rows a second", got)
	}
}

func TestTimeLeft(t *testing.T) {
	steady := func(i int64) batch { return batch{rows: 1000, work: 4 * time.Second, backlog: rows(9000 - 1000*i)} }
	for want, s := range map[string]*story{
		"0% of this batch":            newStory(true).stay(working(0), 2),
		"25% of this batch, 30s left": newStory(true).stay(working(0.25), 10),
		"25%, 30s left":               newStory(true).repeat(2, steady).stay(working(0.5), 2),
		"99%, 0s left":                newStory(true).repeat(9, steady).stay(working(0.5), 20),
		"100%":                        newStory(true).repeat(10, steady),
		"<nil>":                       newStory(false).repeat(2, steady),
	} {
		if got := fmt.Sprint(s.read().Completion); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestARestartMakesNoFigureNegative(t *testing.T) {
	s := newStory(false).repeat(60, easy)
	s.now.Operators = []progress.Operator{{Name: "Stream"}, {Name: "Aggregate"}}
	if r := s.repeat(3, easy).read(); r.BusyRatio <= 0 || r.Shares[0] != 0.25 || r.RowsPerSecond != 1000 {
		t.Errorf("busy %g, shares %v, %g rows a second", r.BusyRatio, r.Shares, r.RowsPerSecond)
	}
}

func TestAHistoryIsBounded(t *testing.T) {
	s := newStory(false).repeat(2*maxPoints, easy)
	if limit := int(window/samplePeriod) + 1; len(s.points) != maxPoints || len(s.samples) > limit || len(s.ends) > limit {
		t.Errorf("it has %d points, %d samples and %d ends", len(s.points), len(s.samples), len(s.ends))
	}
	last := s.points[maxPoints-1]
	if *cmp.Or(last.InputRowsPerSecond, new(0.0)) != 1000 || last.ProcessedRowsPerSecond != 10_000 || last.DurationMs["addBatch"] != 100 {
		t.Errorf("the last point is %+v", last)
	}
}

func TestWords(t *testing.T) {
	got := fmt.Sprintln(Count(0), Count(999.4), Count(999.5), Count(1_254_000), Bytes(1000), Bytes(3<<29), Seconds(65.4), Seconds(math.Inf(1)))
	if want := "0 999 1k 1.25M 0.98 KiB 1.5 GiB 1m5s 277777h46m40s\n"; got != want {
		t.Errorf("got %s", got)
	}
}
