package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/serve/vitals"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources/rate"
)

// A site is a session and its dashboard.
type site struct {
	*Server
	t       *testing.T
	session *arrowstream.Session
}

func newSite(t *testing.T) site {
	session := arrowstream.NewSession(arrowstream.Options{Workers: 2})
	server, err := Serve(":0", session.Streams())
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, server.Close()) })
	return site{server, t, session}
}

func (s site) ticks() arrowstream.DataFrame {
	return s.session.ReadStream(rate.MicroBatch{RowsPerBatch: 10})
}

// start returns once the query has run a batch.
func (s site) start(w arrowstream.Writer) *arrowstream.Query {
	s.t.Helper()
	query, err := w.Start(s.t.Context())
	check.OK(s.t, err)
	s.t.Cleanup(func() { _ = query.Stop(context.Background()) })
	s.await(func() bool { return query.Totals().Batches > 0 || !query.IsActive() || query.Status().IsRestarting })
	return query
}

func (s site) await(condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("it did not happen within a minute")
		}
	}
}

func (s site) ask(method, path, host string) (status int, body string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL()+path, http.NoBody)
	check.OK(s.t, err)
	request.Host = host
	answer, err := http.DefaultClient.Do(request)
	check.OK(s.t, err)
	text, err := io.ReadAll(answer.Body)
	check.OK(s.t, err)
	check.OK(s.t, answer.Body.Close())
	return answer.StatusCode, string(text)
}

func (s site) want(path string, status int, patterns ...string) string {
	s.t.Helper()
	got, body := s.ask(http.MethodGet, path, "")
	for _, pattern := range patterns {
		if got != status || !regexp.MustCompile("(?m)"+pattern).MatchString(body) {
			s.t.Fatalf("/%s gave %d, want %d and a match of %s:\n%s", path, got, status, pattern, body)
		}
	}
	return body
}

// hostile is a name that is markup, and would end a label or a line of metrics.
const hostile = "<img src=x onerror=alert(1)>\"}\n\xff"

func TestMetricsComeAndGoWithTheirQuery(t *testing.T) {
	s := newSite(t)
	s.want("metrics", 200, `^arrowstream_active_queries 0$`, `^arrowstream_busy_ratio 0$`, `^arrowstream_backlog_seconds 0$`, `^go_goroutines`)
	observed := s.ticks().Observe("odd", fn.Expr("count_if(value % 2 = 1) AS n"))
	query := s.start(observed.WriteStream(noop.Sink{}).QueryName(hostile).Trigger(arrowstream.Every(1000 * time.Hour)))
	labels := regexp.QuoteMeta(`name="<img src=x onerror=alert(1)>\"}\n` + "\uFFFD\"")
	text := s.want("metrics", 200, `^arrowstream_active_queries 1$`, `^arrowstream_input_rows_total\{.*`+labels+`\} 10$`,
		`^arrowstream_observed_total\{.*observation="odd"\} 5$`, `^arrowstream_operator_output_rows_total\{.*kind="Write".*\} 10$`,
		`^arrowstream_phase_seconds_total\{.*phase="addBatch"\} [0-9.e-]*[1-9]`, `^arrowstream_busy_ratio [0-9.e-]*[1-9]`)
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("Prometheus's linter found %v, %v", problems, err)
	}
	check.OK(t, query.Stop(t.Context()))
	if text := s.want("metrics", 200, `^arrowstream_active_queries 0$`); strings.Contains(text, query.ID()) {
		t.Errorf("the query's metrics outlive it:\n%s", text)
	}
}

type outage struct{}

func (outage) Error() string   { return "the sink is down" }
func (outage) Temporary() bool { return true }

func TestAProcessIsNotReadyWhileItStartsOrAQueryRestarts(t *testing.T) {
	s := newSite(t)
	s.want("readyz", 503, "starting")
	s.SetReady(true)
	s.want("readyz", 200, "ok")

	var fixed atomic.Bool
	query := s.start(s.ticks().WriteStream(foreach.Batch(func(context.Context, int64, arrow.RecordBatch) error {
		if fixed.Load() {
			return nil
		}
		return outage{}
	})).QueryName("orders").Checkpoint(t.TempDir()).Trigger(arrowstream.Every(1000 * time.Hour)))
	s.await(func() bool {
		status, body := s.ask(http.MethodGet, "readyz", "")
		return status == 503 && strings.Contains(body, `"orders" is restarting`)
	})
	s.want("healthz", 200, "ok")
	fixed.Store(true)
	s.await(func() bool { return query.Totals().Batches > 0 })
	s.want("readyz", 200, "ok")
}

func TestTheAPIKeepsTheLastQueriesThatHaveEnded(t *testing.T) {
	s := newSite(t)
	s.want("api/queries", 200, `^\[\]$`)
	s.want("api/queries/unknown", 404, "no such run")
	s.want("api/queries/unknown/progress", 404, "no such run")
	for i := range 12 {
		check.OK(t, s.start(s.ticks().WriteStream(noop.Sink{}).QueryName(fmt.Sprint(i)).Trigger(arrowstream.Once())).Await(t.Context()))
	}
	failed := s.start(s.ticks().SelectExpr("1 / (value - 10)").WriteStream(noop.Sink{}))
	if failed.Await(t.Context()) == nil {
		t.Fatal("the query did not fail")
	}
	var readings []vitals.Reading
	s.await(func() bool {
		check.OK(t, json.Unmarshal([]byte(s.want("api/queries", 200)), &readings))
		return len(readings) > 0 && readings[len(readings)-1].RunID == failed.RunID()
	})
	if len(readings) != 10 || readings[0].State != vitals.Stopped || readings[0].Totals.InputRows != 10 {
		t.Errorf("there are %d, and the first is %+v", len(readings), readings[0])
	}
	s.want("api/queries/"+failed.RunID(), 200, `"state":"failed"`, `"bottleneck":"[^"]*DIVIDE_BY_ZERO`, `"history":\[\{"time"`)
	var reports []progress.Report
	check.OK(t, json.Unmarshal([]byte(s.want("api/queries/"+failed.RunID()+"/progress", 200)), &reports))
	if len(reports) != 1 || reports[0].NumInputRows != 10 {
		t.Errorf("the reports are %+v", reports)
	}
}

func TestItIsReadOnlyAndKeepsToLoopback(t *testing.T) {
	s := newSite(t)
	if !strings.HasPrefix(s.URL(), "http://127.0.0.1:") {
		t.Errorf("without a host it is at %s", s.URL())
	}
	for _, c := range []struct {
		method, host string
		status       int
	}{{"GET", "localhost:9", 200}, {"GET", "[::1]", 200}, {"GET", "rebound.example", 403}, {"POST", "", 405}, {"DELETE", "", 405}} {
		if status, _ := s.ask(c.method, "api/queries", c.host); status != c.status {
			t.Errorf("%+v gave %d", c, status)
		}
	}
	for address, want := range map[string]string{"4040": "give :4040", ":65536": "give :4040", s.address.String(): "give another port"} {
		if _, err := Serve(address, s.session.Streams()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", address, err)
		}
	}
}
