//go:build interop && unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

const (
	castScript = `CREATE TABLE s (v STRING) USING csv OPTIONS (path 'in', header false); CREATE TABLE o USING noop;
		INSERT INTO o SELECT CAST(v AS INT) AS n FROM STREAM(s)`
	healthy = `^card good .*Keeping up`
)

func TestThePageShowsHowAQueryEnded(t *testing.T) {
	b := newBrowser(t)
	for want, end := range map[string]func(*project, *os.Process){
		`^card bad .*Failed .*CAST_INVALID_INPUT.*oops`: func(p *project, _ *os.Process) { p.deliver("oops\n") },
		`^card neutral .*Stopped`:                       func(_ *project, run *os.Process) { check(t, run.Signal(syscall.SIGTERM)) },
		`^card bad .*No answer since .*\d:\d\d:\d\d`:    func(_ *project, run *os.Process) { check(t, run.Kill()) },
	} {
		p := newProject(t, castScript)
		run := b.watch(p.command())
		b.await(`Idle`)
		p.deliver("1\n")
		b.await(healthy)
		end(p, run.Process)
		text := b.await(`No answer from the process since`)
		if !regexp.MustCompile(want).MatchString(text) || strings.Contains(text, "Keeping up") {
			t.Errorf("the page should match %s, and has: %s", want, text)
		}
	}
}

func TestThePageShowsAnOutageOfASource(t *testing.T) {
	var isDown atomic.Bool
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if isDown.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, "<ListBucketResult><Contents><Key>in/</Key></Contents></ListBucketResult>")
	}))
	defer bucket.Close()
	b, command := newBrowser(t), newProject(t, strings.Replace(castScript, "'in'", "'s3://bucket/in'", 1)).command()
	command.Env = append(os.Environ(), "AWS_ENDPOINT_URL="+bucket.URL, "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_PROFILE=", "AWS_CONFIG_FILE="+os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE="+os.DevNull, "AWS_WEB_IDENTITY_TOKEN_FILE=", "AWS_ROLE_ARN=")
	b.watch(command)
	b.await(`Idle The sources have nothing new`)
	isDown.Store(true)
	b.await(`^card warning .*Waiting for csv\[s3://bucket/in]`)
	isDown.Store(false)
	b.await(`Idle The sources have nothing new`)
}

func TestThePageShowsWhatWasRestoredAndWhenItLastLooked(t *testing.T) {
	p := newProject(t, `CREATE TABLE s (ts TIMESTAMP) USING csv OPTIONS (path 'in', header false);
		SELECT window.start, count(*) FROM STREAM(s) WATERMARK ts DELAY OF INTERVAL 1 HOUR GROUP BY window(ts, '1 minute')`)
	p.deliver("2024-01-01 00:00:00\n2024-01-01 00:01:00\n2024-01-01 00:02:00\n")
	p.finish()
	b := newBrowser(t)
	b.watch(p.command("--trigger=1000h"))
	text := b.await(`Waiting for the next trigger The sources were last asked \w+ ago`)
	if !regexp.MustCompile(`lag ?[\d.]+ d .*after eviction rows ?3 ?memory`).MatchString(text) || strings.Contains(text, "no watermark") {
		t.Errorf("the page has: %s", text)
	}
}

func TestThePageDoesNotExtrapolateARateFromTheFirstBatch(t *testing.T) {
	p := newProject(t, castScript)
	p.deliver(strings.Repeat("1\n", 3000))
	b := newBrowser(t)
	b.watch(p.command())
	text := b.await(`Rows read 3k`)
	shown := regexp.MustCompile(`Rows a second ([\d.]+)(k?) `).FindStringSubmatch(text)
	if shown == nil {
		t.Fatalf("the page has: %s", text)
	}
	rate, err := strconv.ParseFloat(shown[1], 64)
	check(t, err)
	if shown[2] == "k" && rate > 3 || regexp.MustCompile(`while busy ?[1-9]`).MatchString(text) {
		t.Errorf("the page has: %s", text)
	}
}
