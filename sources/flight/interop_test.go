//go:build interop

package flight_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/io/objstore/servertest"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/internal/testing/manual"
	"github.com/arrowstream/arrowstream/stores/s3"
)

func (p *project) python(args ...string) *exec.Cmd {
	python := exec.CommandContext(p.Context(), "python3", args...)
	python.Stdout, python.Stderr = p.Output(), p.Output()
	python.Env = append(os.Environ(), "no_grpc_proxy=127.0.0.1")
	return python
}

func TestPyarrowPandasAndPolars(t *testing.T) {
	p := newProject(t)
	certFile, tls := p.certify()
	query := p.start(`
		CREATE TABLE events (id BIGINT, name STRING, kind STRING, ts TIMESTAMP, price DECIMAL(10, 2), ratio DOUBLE, ok BOOLEAN, day DATE,
		                     tags ARRAY<STRING>, point STRUCT<x: INT, y: INT>, nothing STRING)
		USING flight OPTIONS (listen '${address}', token 'secret'` + tls + `);
		CREATE TABLE results USING flight OPTIONS (listen '${address}', token 'secret'` + tls + `);
		INSERT INTO results SELECT * FROM STREAM(events)`)
	check.OK(t, p.python("testdata/peers.py", p.address, certFile, "secret").Run())
	p.finish(query)
}

func TestTheExampleProducerOutlastsRestarts(t *testing.T) {
	p := newProject(t)
	pipeline, err := os.ReadFile("../../examples/flight/pipeline.sql")
	check.OK(t, err)
	script := strings.NewReplacer("127.0.0.1:8815", "${address}", "'out'", "'${out}'").Replace(string(pipeline))
	producer := p.python("../../examples/flight/producer.py", "--address=grpc://"+p.address, "--batches=300", "--rows=100")
	check.OK(t, producer.Start())
	ended := make(chan error, 1)
	go func() { ended <- producer.Wait() }()
	for range 2 {
		before, query := len(p.entries()), p.start(script)
		for len(p.entries()) == before && len(ended) == 0 {
			time.Sleep(time.Millisecond)
		}
		check.OK(t, query.Stop(t.Context()))
	}
	query := p.start(script)
	check.OK(t, <-ended)
	p.finish(query)
	p.wantIDs(300 * 100)
}

func TestAJournalInMinIO(t *testing.T) {
	server := servertest.MinIO(t)
	server.Setenv(t)
	p := newProject(t)
	p.remote = storetest.At(t, s3.Driver(s3.Options{}), server.Address+"/checkpoint")
	checkResends(t, p)
	backup := newProject(t)
	if _, err := commitlog.Backup(t.Context(), p.remote, backup.checkpoint()); err != nil || len(backup.entries()) != 1 {
		t.Errorf("the backup has the entries %q, and the error %v", backup.entries(), err)
	}
}

func TestTheManualsExample(t *testing.T) {
	p := newProject(t)
	blocks := manual.Read(t, "docs/flight.md").Blocks
	local := strings.NewReplacer("127.0.0.1:8815", p.address)
	query, python := p.start(local.Replace(blocks[0].Text)), p.python("-c", local.Replace(blocks[1].Text))
	python.Stdout = nil
	printed, err := python.Output()
	check.OK(t, err)
	lines := strings.Split(strings.TrimSpace(string(printed)), "\n")
	if last := lines[len(lines)-1]; !strings.HasSuffix(blocks[1].Text, "# "+last+"\n") {
		t.Errorf("its last comment does not have what it prints: %s", last)
	}
	p.finish(query)
}
