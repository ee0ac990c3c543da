//go:build interop && unix

package postgres_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/pg"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// password needs escaping in a URL. No output may hold its first word.
const password = "hunter2 +&@/"

// A cluster is a server on loopback, run by the programs initdb and postgres.
type cluster struct {
	dir, host string
	process   *exec.Cmd
}

var (
	server      cluster
	startServer = sync.OnceValue(func() error { return server.create() })
)

func TestMain(m *testing.M) {
	if script := os.Getenv(childScript); script != "" {
		runChild(script)
	}
	status := m.Run()
	server.crash()
	if server.dir != "" {
		_ = os.RemoveAll(server.dir)
	}
	os.Exit(status)
}

// nobody runs the server in place of root, which it refuses. That user must be able to read the programs.
const nobody = 65534

func (c *cluster) command(name string, args ...string) *exec.Cmd {
	command := exec.Command(name, args...)
	command.Dir = c.dir
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return command
}

func (c *cluster) create() (err error) {
	if c.dir, err = os.MkdirTemp("", "arrowstream-postgres-"); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		err = os.Chown(c.dir, nobody, nobody)
	}
	if err := cmp.Or(err, os.WriteFile(filepath.Join(c.dir, "password"), []byte(password), 0o644)); err != nil {
		return err
	}
	output, err := c.command("initdb", "-D", "data", "-U", "ann", "--pwfile", "password", "-A",
		"scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	c.host = listener.Addr().String()
	return errors.Join(listener.Close(), c.start())
}

// start leaves commits asynchronous, so that a crash would lose any that the sink did not make durable.
func (c *cluster) start() error {
	ip, port, _ := strings.Cut(c.host, ":")
	c.process = c.command("postgres", "-D", "data", "-h", ip, "-p", port, "-k", "", "-F",
		"-c", "synchronous_commit=off", "-c", "wal_writer_delay=10s", "-c", "timezone=Asia/Tokyo")
	if err := c.process.Start(); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		conn, err := c.connect()
		conn.Close()
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// crash stops the server at once, so that it must recover from its log.
func (c *cluster) crash() {
	if c.process != nil && c.process.Process != nil {
		_ = c.process.Process.Signal(syscall.SIGQUIT)
		_ = c.process.Wait() // its status says nothing more
		c.process = nil
	}
}

func (c *cluster) url() string { return "postgresql://" + c.host + "/postgres" }

func (c *cluster) connect() (*pg.Conn, error) {
	s, err := pg.Locate(c.url()+"?synchronous_commit=on&timezone=UTC", "ann", password)
	if err != nil {
		return nil, err
	}
	return s.Connect(context.Background())
}

// psql runs statements, and returns the last one's rows with | between their values.
func psql(t testing.TB, statements string) string {
	t.Helper()
	check.OK(t, startServer())
	conn, err := server.connect()
	check.OK(t, err)
	defer conn.Close()
	results, err := conn.Exec(t.Context(), statements).ReadAll()
	check.OK(t, err)
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		values := make([]string, len(row))
		for i, value := range row {
			values[i] = string(value)
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return strings.Join(lines, "\n")
}

func expect(t testing.TB, query, want string) {
	t.Helper()
	if got := psql(t, query); got != want {
		t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

// await returns once a query has an answer.
func await(t testing.TB, query, want string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); psql(t, query) != want; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s\n got %s\nwant %s", query, psql(t, query), want)
		}
	}
}

// declare returns the statement that gives a name, and any columns, to a table with these options.
func declare(t testing.TB, name, options string) string {
	check.OK(t, startServer())
	return fmt.Sprintf("CREATE TABLE %s USING jdbc OPTIONS (url 'jdbc:%s?stringtype=unspecified', "+
		"driver 'org.postgresql.Driver', user 'ann', password '%s', %s);\n",
		name, server.url(), password, options)
}

func mustRun(t testing.TB, script string) string {
	t.Helper()
	out, err := run(t.Context(), script)
	check.OK(t, err)
	return out
}
