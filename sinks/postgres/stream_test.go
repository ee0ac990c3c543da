//go:build interop && unix

package postgres_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks/postgres"
	"github.com/arrowstream/arrowstream/streamtest"
)

func TestContract(t *testing.T) {
	check.OK(t, startServer())
	for table, key := range map[string][]string{"appended": nil, "upserted": {"id"}} {
		streamtest.CheckSink(t, postgres.Sink{
			URL:        server.url(),
			User:       "ann",
			Password:   password,
			Table:      table,
			PrimaryKey: key,
		}, func() (ids []int64) {
			for text := range strings.FieldsSeq(psql(t, "SELECT id FROM "+table)) {
				id, err := strconv.ParseInt(text, 10, 64)
				check.OK(t, err)
				ids = append(ids, id)
			}
			return ids
		})
	}
}

// A pipeline leads CSV files of id and amount, one to a micro-batch, into a table.
type pipeline struct {
	t      testing.TB
	dir    string
	script string
	files  int
}

func newPipeline(t testing.TB, options, query string) *pipeline {
	dir := t.TempDir()
	check.OK(t, os.Mkdir(dir+"/in", 0o777))
	return &pipeline{t: t, dir: dir, script: declare(t, "t", options+", checkpointLocation '"+dir+"/checkpoint'") +
		"CREATE TABLE sales (id INT, amount BIGINT) USING csv OPTIONS (path '" + dir + "/in', maxFilesPerTrigger 1); INSERT INTO t " + query}
}

const everySale = "SELECT * FROM STREAM(sales)"

func (p *pipeline) add(files ...string) *pipeline {
	for _, text := range files {
		p.files++
		check.OK(p.t, os.WriteFile(p.dir+"/next", []byte(strings.ReplaceAll(text, " ", "\n")), 0o666))
		check.OK(p.t, os.Rename(p.dir+"/next", fmt.Sprintf("%s/in/%04d.csv", p.dir, p.files)))
	}
	return p
}

// addMany adds files of so many sales, whose amounts count on from those before.
func (p *pipeline) addMany(files, rows int) {
	for range files {
		var text strings.Builder
		for amount := p.files * rows; amount < (p.files+1)*rows; amount++ {
			fmt.Fprintf(&text, "%d,%d ", amount%100, amount)
		}
		p.add(text.String())
	}
}

func (p *pipeline) finish() error {
	_, err := run(p.t.Context(), p.script)
	return err
}

func (p *pipeline) start(log io.Writer) *arrowstream.Query {
	writers, err := newSession(log).Script("test.sql", p.script, nil)
	check.OK(p.t, err)
	query, err := writers[0].Start(p.t.Context())
	check.OK(p.t, err)
	return query
}

func TestTheLastRowOfAKeyWins(t *testing.T) {
	p := newPipeline(t, "dbtable 'latest', primaryKey 'ID'", everySale)
	p.addMany(2, 30_000)
	check.OK(t, p.finish())
	expect(t, "SELECT count(*), min(amount), max(amount) FROM latest", "100|59900|59999")
	check.Error(t, p.add("1,1 ,2").finish(), "must have a value")
	expect(t, "SELECT min(amount) FROM latest", "59900")
}

func TestModes(t *testing.T) {
	const totals = "SELECT id, sum(amount) AS total FROM STREAM(sales) GROUP BY id"
	check.Error(t, newPipeline(t, "dbtable 'updated', outputMode 'update'", totals).finish(), "needs a key")
	check.OK(t, newPipeline(t, "dbtable 'updated', outputMode 'update', primaryKey 'id'", totals).add("1,1 2,2", "1,10").finish())
	expect(t, "SELECT * FROM updated ORDER BY id", "1|11\n2|2")

	p := newPipeline(t, "dbtable 'completed', outputMode 'complete'", totals+" HAVING total < 10")
	check.OK(t, p.add("1,1 2,2", "1,10 3,3").finish())
	expect(t, "SELECT * FROM completed ORDER BY id", "2|2\n3|3")
	check.OK(t, p.add("2,10 3,10").finish())
	expect(t, "SELECT count(*) FROM completed", "0")
}

func TestAStreamJoinsATable(t *testing.T) {
	psql(t, "CREATE TABLE shops (id int, name text); INSERT INTO shops VALUES (1, 'north')")
	p := newPipeline(t, "dbtable 'joined'", "SELECT name, amount FROM STREAM(sales) LEFT JOIN shops USING (id)")
	p.script = declare(t, "shops", "dbtable 'shops'") + p.script
	check.OK(t, p.add("1,10 2,20").finish())
	expect(t, "SELECT * FROM joined ORDER BY amount", "north|10\n|20")
}

func TestARefusedBatchWaitsUntilTheTableTakesIt(t *testing.T) {
	psql(t, "CREATE TABLE checked (id int CONSTRAINT small CHECK (id < 5), amount int)")
	p := newPipeline(t, "dbtable 'checked'", everySale).add("1,1", "2,2 7,7")
	check.Error(t, p.finish(), "batch 1 waits in the checkpoint")
	expect(t, "SELECT id FROM checked", "1")
	// The staged integers are as wide as a real, and must not be taken for one.
	psql(t, "ALTER TABLE checked DROP CONSTRAINT small, ALTER amount TYPE real")
	check.OK(t, p.finish())
	expect(t, "SELECT * FROM checked ORDER BY id", "1|1\n2|2\n7|7")
}

func TestARoleNeedsFewRights(t *testing.T) {
	check.OK(t, newPipeline(t, "dbtable 'guarded'", everySale).add("1,1").finish())
	psql(t, `CREATE ROLE bob LOGIN PASSWORD '`+password+`'; GRANT INSERT ON guarded TO bob;
		GRANT SELECT, INSERT, UPDATE ON arrowstream_batches TO bob;
		ALTER TABLE guarded ENABLE ROW LEVEL SECURITY; CREATE POLICY anything ON guarded USING (true)`)
	p := newPipeline(t, "dbtable 'guarded'", everySale).add("2,2")
	p.script = strings.Replace(p.script, "'ann'", "'bob'", 1)
	check.OK(t, p.finish())
	expect(t, "SELECT id FROM guarded ORDER BY id", "1\n2")
}

// The copy of a checkpoint knows nothing of the run on the original, so only the server can stop that.
func TestAStaleRunIsFenced(t *testing.T) {
	stale := newPipeline(t, "dbtable 'fenced'", everySale).add("1,1")
	query := stale.start(io.Discard)
	check.OK(t, query.ProcessAllAvailable(t.Context()))
	await(t, "SELECT id FROM fenced", "1")
	later := *stale
	later.script = strings.Replace(stale.script, "/checkpoint", "/copy", 1)
	check.OK(t, os.CopyFS(stale.dir+"/copy", os.DirFS(stale.dir+"/checkpoint")))
	check.OK(t, later.finish())
	stale.add("2,2")
	check.Error(t, query.Await(t.Context()), "another run of this query has taken over")
	check.OK(t, later.finish())
	expect(t, "SELECT id FROM fenced ORDER BY id", "1\n2")
}

func TestAServerThatWentBackStopsTheQuery(t *testing.T) {
	p := newPipeline(t, "dbtable 'rewound'", everySale).add("1,1", "2,2")
	query := p.start(io.Discard)
	await(t, "SELECT count(*) FROM rewound", "2")
	psql(t, "DELETE FROM rewound WHERE id = 2; UPDATE arrowstream_batches SET next_batch = 1 WHERE table_name = 'rewound'")
	p.add("3,3")
	check.Error(t, query.Await(t.Context()), "no record of the batches from 1 on")
	expect(t, "SELECT id FROM rewound", "1")
}

// cutAtCommits returns the address of a proxy that breaks off at two commits in three: before the server
// has one, or before its answer is back. The server is not told, so the first kind keeps its locks.
func cutAtCommits(t *testing.T, cuts *atomic.Int64) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, listener.Close()) })
	var commits atomic.Int64
	relay := func(client, upstream net.Conn) {
		defer client.Close()         //nolint:errcheck // it may be broken already
		go io.Copy(client, upstream) //nolint:errcheck // likewise
		for buf := make([]byte, 1<<16); ; {
			n, err := client.Read(buf)
			turn := int64(1)
			if bytes.Contains(buf[:n], []byte("COMMIT\x00")) {
				turn = commits.Add(1) % 3
			}
			if turn != 1 {
				cuts.Add(1)
				_ = client.Close()
			}
			if turn != 2 {
				_, _ = upstream.Write(buf[:n])
			}
			if err != nil {
				return
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if upstream, err := net.Dial("tcp", server.host); err == nil {
				context.AfterFunc(t.Context(), func() { _ = upstream.Close() })
				go relay(client, upstream)
			}
		}
	}()
	return listener.Addr().String()
}

func TestCommitsThatAreCutOff(t *testing.T) {
	var cuts atomic.Int64
	p := newPipeline(t, "dbtable 'cut'", everySale)
	p.script = strings.Replace(p.script, server.host, cutAtCommits(t, &cuts), 1)
	p.addMany(6, 10)
	check.OK(t, p.finish())
	expect(t, "SELECT count(*), count(DISTINCT amount) FROM cut", "60|60")
	if cuts.Load() < 4 {
		t.Errorf("only %d commits were cut off", cuts.Load())
	}
}

// A watchedLog tells when the query has given up on retries, and is to restart.
type watchedLog struct {
	bytes.Buffer
	once      sync.Once
	restarted chan struct{}
}

func (l *watchedLog) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("restarts from its checkpoint")) {
		l.once.Do(func() { close(l.restarted) })
	}
	return l.Buffer.Write(line)
}

func TestAnOutageLosesNothingAndShowsNoPassword(t *testing.T) {
	const files, rows = 20, 5000
	p, log := newPipeline(t, "dbtable 'outage'", everySale), &watchedLog{restarted: make(chan struct{})}
	p.addMany(files/2, rows)
	query := p.start(log)
	await(t, "SELECT count(*) > 0 FROM outage", "t")
	server.crash()
	p.addMany(files/2, rows)
	<-log.restarted
	check.OK(t, server.start())
	await(t, "SELECT count(*), count(DISTINCT amount) FROM outage", fmt.Sprintf("%d|%[1]d", files*rows))
	check.OK(t, query.Stop(t.Context()))

	plan := mustRun(t, strings.Replace(p.script, "INSERT", "EXPLAIN INSERT", 1))
	fmt.Fprint(log, plan, query.RecentProgress())
	check.OK(t, filepath.WalkDir(p.dir+"/checkpoint", func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a folder has none
		log.Buffer.Write(data)
		return err
	}))
	if all := log.String(); strings.Contains(all, "hunter2") || !strings.Contains(all, "postgres[postgres/outage]") {
		t.Errorf("the log, plan, progress and checkpoint are:\n%.3000q", all)
	}
}

const childScript = "ARROWSTREAM_TEST_SCRIPT"

// runChild prints a line for each batch, until it is killed.
func runChild(script string) {
	writers, err := newSession(io.Discard).Script("child.sql", script, nil)
	var query *arrowstream.Query
	if err == nil {
		query, err = writers[0].And(writers[1:]...).OnProgress(func(progress.Report) { fmt.Println() }).Start(context.Background())
	}
	if err == nil {
		err = query.Await(context.Background())
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func TestKillsLoseAndRepeatNothing(t *testing.T) {
	const kills, rows = 12, 8000
	appended := newPipeline(t, "dbtable 'killed'", "SELECT id, amount, 1 AS n FROM STREAM(sales)")
	upserted := newPipeline(t, "dbtable 'killed_totals', outputMode 'update', primaryKey 'id'",
		"SELECT id, sum(amount) AS amount, count(*) AS n FROM STREAM(sales) GROUP BY id")
	halves := newPipeline(t, "dbtable 'killed_halves'", `SELECT id, amount, 1 AS n FROM STREAM(sales) WHERE id < 50;
		INSERT INTO t SELECT id, amount, 1 AS n FROM STREAM(sales) WHERE id >= 50`)
	for table, p := range map[string]*pipeline{"killed": appended, "killed_totals": upserted, "killed_halves": halves} {
		for range kills {
			p.addMany(4, rows)
			child := exec.Command(os.Args[0])
			child.Env, child.Stderr = append(os.Environ(), childScript+"="+p.script), os.Stderr
			out, err := child.StdoutPipe()
			check.OK(t, err)
			check.OK(t, child.Start())
			_, err = bufio.NewReader(out).ReadString('\n')
			time.Sleep(rand.N(20 * time.Millisecond))
			_ = child.Process.Kill()
			check.Error(t, child.Wait(), "killed")
			check.OK(t, err)
		}
		check.OK(t, p.finish())
		all := p.files * rows
		expect(t, "SELECT sum(n), sum(amount), count(*) - count(DISTINCT amount) FROM "+table, fmt.Sprintf("%d|%d|0", all, all*(all-1)/2))
	}
}

func BenchmarkWrite(b *testing.B) {
	const rows = 500_000
	for name, key := range map[string]string{"append": "", "upsert": ", primaryKey 'id'"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				psql(b, "DROP TABLE IF EXISTS timed")
				mustRun(b, declare(b, "t", "dbtable 'timed'"+key)+
					fmt.Sprintf("INSERT INTO t SELECT id, string(id) AS name, id / 7 AS amount, timestamp_seconds(id) AS ts FROM range(%d)", rows))
			}
			b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
