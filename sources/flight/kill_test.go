package flight_test

import (
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/codes"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

var (
	killCount    = flag.Int("kills", 10, "how often the kill test kills its query")
	childFolder  = flag.String("child-folder", "", "set by the kill test, for the process that it kills")
	childAddress = flag.String("child-address", "", "likewise")
)

func TestKillsLoseAndRepeatNothing(t *testing.T) {
	if *childFolder != "" {
		p := &project{T: t, folder: *childFolder, address: *childAddress}
		t.Fatal(p.start(copyEvents("")).Await(t.Context()))
	}
	p, kills := newProject(t), *killCount
	if testing.Short() {
		kills = 2
	}
	var acknowledged atomic.Int64
	var killing atomic.Bool
	killing.Store(true)
	last := make(chan *arrowstream.Query, 1)
	go func() {
		for kill := range kills {
			if !killOnce(p, &acknowledged, acknowledged.Load()+int64(kill%3*100)) {
				break
			}
		}
		killing.Store(false)
		query, err := p.tryStart(copyEvents(""))
		if err != nil {
			panic(err) // the producer would wait for ever
		}
		last <- query
	}()
	ids := p.produce(func(now int64) bool {
		acknowledged.Store(now)
		return killing.Load()
	})
	p.finish(<-last)
	p.wantIDs(ids)
	if report, err := commitlog.Verify(t.Context(), p.checkpoint()); err != nil || len(report.Damage) > 0 {
		t.Errorf("verifying gave %+v, %v", report, err)
	}
}

// killOnce runs the query in another process, and kills that some time after a batch is acknowledged.
func killOnce(p *project, acknowledged *atomic.Int64, batch int64) (killed bool) {
	child := p.child()
	if err := child.Start(); err != nil {
		p.Error(err)
		return false
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for acknowledged.Load() <= batch {
		select {
		case err := <-ended:
			p.Errorf("the query's process ended by itself: %v", err)
			return false
		case <-time.After(time.Millisecond):
		}
	}
	time.Sleep(rand.N(20 * time.Millisecond))
	err := child.Process.Kill()
	<-ended
	return err == nil
}

// The sink promises no more than this: a micro-batch that a kill cuts short is never marked whole, and is served again.
func TestABatchThatAKillCutsShortIsServedAgain(t *testing.T) {
	// The second row waits until hold is closed.
	start := func(p *project, hold <-chan struct{}) *arrowstream.Query {
		session := p.session()
		check.OK(t, session.Register(fn.Func1("held", func(id int64) (int64, error) {
			if id == 2 {
				<-hold
			}
			return id, nil
		})))
		writers, err := session.Script("",
			"SET spark.sql.execution.arrow.maxRecordsPerBatch = 1;"+strings.Replace(relay("", ""), "*", "held(id)", 1), nil)
		check.OK(t, err)
		query, err := writers[0].Checkpoint("test://store/checkpoint").Start(t.Context())
		check.OK(t, err)
		return query
	}
	if *childFolder != "" {
		t.Fatal(start(&project{T: t, folder: *childFolder, address: *childAddress}, nil).Await(t.Context()))
	}
	t.Parallel()
	p := newProject(t)
	child := p.child()
	check.OK(t, child.Start())
	var subscriber *arrowflight.Reader
	for err := io.EOF; err != nil; time.Sleep(10 * time.Millisecond) {
		if subscriber, err = subscribe(t.Context(), p.dial()); err == nil {
			err = p.producer().put(numbered("a", 0), 1, 2)
		}
	}
	if !subscriber.Next() {
		t.Fatal(subscriber.Err())
	}
	check.OK(t, child.Process.Kill())
	_ = child.Wait() // it was killed
	rest, err := readAll(subscriber)
	wantStatus(t, err, codes.Unavailable, "")
	if rest != "" {
		t.Errorf("after the first row came %s", rest)
	}

	// A subscriber has only the batches that begin after its call, so this one has to come before the replay.
	subscribed, released := make(chan *arrowflight.Reader, 1), make(chan struct{})
	close(released)
	subscribeOnce := sync.OnceFunc(func() { subscribed <- p.subscriber() })
	p.hook = func(_, name string) error {
		if strings.HasPrefix(name, "journals/") {
			subscribeOnce()
		}
		return nil
	}
	p.finish(start(p, released))
	if got, err := readAll(<-subscribed); err != nil || got != `{"batchId":0}[1] {"batchId":0}[2] {"batchId":0,"end":true}[] ` {
		t.Errorf("the next run served %s, %v", got, err)
	}
}

// child returns a process that runs the same test on the same project.
func (p *project) child() *exec.Cmd {
	child := exec.CommandContext(p.Context(), os.Args[0], "-test.run=^"+p.Name()+"$", "-child-folder="+p.folder, "-child-address="+p.address)
	child.Stdout, child.Stderr = p.Output(), p.Output()
	return child
}
