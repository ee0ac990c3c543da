package postgres

import (
	"context"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/pg"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/ledger"
)

// A target is one run's use of the table. It is a spool.Target.
type target struct {
	destination
	request sinks.Request
	// shared is the sink's option, and created means that this run has created the table.
	shared, created bool
	// layout, header and outputs are for Encode, and do not change once the target is open.
	layout  layout
	header  []byte
	outputs []output

	// conn is nil after any error, so that no transaction is left half done.
	conn *pg.Conn
	// mark is the latest that the server is known to have stored.
	mark ledger.Mark
}

// failed drops the connection after an error, and adds context to the error.
func (t *target) failed(err error) error {
	if err != nil {
		t.conn.Close()
		t.conn = nil
	}
	return pg.Failed("write to "+t.name, err)
}

func (t *target) open(ctx context.Context) (err error) {
	if t.conn, err = t.server.Connect(ctx); err != nil {
		return err
	}
	if encoding := t.conn.ParameterStatus("server_encoding"); encoding != "UTF8" {
		return fault.Failed("", "the database of %s has the encoding %s, which cannot hold all text", t.name, encoding).
			WithHint("use one that was created with ENCODING UTF8")
	}
	t.layout = layout{Version: layoutVersion, Key: t.key, Replace: t.request.Streaming && t.request.Mode == sinks.Complete}
	for _, step := range []func(context.Context) error{t.findTable, t.match, t.dryRun, t.evict, t.claim, t.admit} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	t.header = t.layout.header()
	return nil
}

// dryRun has the server plan a batch's statements, which reveals a missing index or privilege before any batch has committed.
func (t *target) dryRun(ctx context.Context) error {
	noRows := "SELECT " + list(slices.Repeat([]string{"NULL"}, len(t.fields))) + " WHERE false"
	statements := []string{"EXPLAIN " + t.layout.insert(t.table, noRows)}
	if t.layout.Replace {
		statements = append(statements, "EXPLAIN DELETE FROM "+t.table.SQL())
	}
	err := t.conn.Run(ctx, statements...)
	if pg.Code(err) == "42P10" {
		return fault.Invalid(fault.Position{}, "", "%s has no unique index on the columns of the option primaryKey", t.name).
			WithHint("run: CREATE UNIQUE INDEX ON %s (%s)", t.table.SQL(), list(t.layout.key()))
	}
	return err
}

func (t *target) Send(ctx context.Context, mark ledger.Mark, chunks iter.Seq2[[]byte, error]) error {
	err := t.send(ctx, mark, chunks)
	if err == nil {
		t.mark = mark
		return nil
	}
	refused := pg.Code(err) != "" && !pg.IsTransient(err)
	err = t.failed(err)
	if failure, ok := fault.Copy(err); ok && refused && t.request.Streaming {
		return failure.WithHint("batch %d waits in the checkpoint: change the table so that it takes the rows, and start the query again; "+
			"or to compute the batch again, run: %s", mark.Next-1, fault.RollbackCommand(t.request.Checkpoint, mark.Next-2))
	}
	return err
}

// send writes a batch and its mark in one transaction, reconnecting first if an earlier attempt failed.
func (t *target) send(ctx context.Context, mark ledger.Mark, chunks iter.Seq2[[]byte, error]) (err error) {
	if t.conn == nil {
		if t.conn, err = t.server.Connect(ctx); err != nil {
			return err
		}
		if err := t.evict(ctx); err != nil {
			return err
		}
	}
	if err := t.begin(ctx); err != nil {
		return err
	}
	found, err := t.lockRecord(ctx)
	if err != nil {
		return err
	}
	if err := t.checkOwnership(found); err != nil {
		return err
	}
	if found.mark.Covers(mark) {
		// An earlier attempt committed, and only its response was lost.
		return t.conn.Run(ctx, "ROLLBACK")
	}
	if err := t.write(ctx, chunks); err != nil {
		return err
	}
	return t.commit(ctx, mark)
}

// write puts a batch's rows in the table.
func (t *target) write(ctx context.Context, chunks iter.Seq2[[]byte, error]) error {
	next, stop := iter.Pull2(chunks)
	defer stop()
	chunk, err, _ := next()
	if err != nil {
		return err
	}
	staged, headerSize, err := readLayout(chunk)
	if err != nil {
		return err
	}
	route, err := t.route(ctx, staged)
	if err != nil {
		return err
	}
	err = t.copyIn(ctx, route.into, func(w io.Writer) (err error) {
		for more := true; more && err == nil; chunk, err, more = next() {
			if _, err := w.Write(chunk[headerSize:]); err != nil {
				return err
			}
		}
		return err
	})
	if err != nil || route.then == "" {
		return err
	}
	return t.conn.Run(ctx, route.then)
}

// A binary COPY starts with a signature, no flags and no extension, and ends with a row of -1 columns.
const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
)

// copyIn runs a COPY of the rows that produce writes. produce runs on the caller's
// goroutine, since pgconn may abandon its reader.
func (t *target) copyIn(ctx context.Context, into string, produce func(io.Writer) error) error {
	rows, w := io.Pipe()
	done := make(chan error, 1)
	go func() {
		data := io.MultiReader(strings.NewReader(copyHeader), rows, strings.NewReader(copyTrailer))
		_, err := t.conn.CopyFrom(ctx, data, "COPY "+into+" FROM STDIN (FORMAT binary)")
		rows.CloseWithError(err)
		done <- err
	}()
	w.CloseWithError(produce(w))
	return <-done
}

func (t *target) Close() error {
	if t.conn != nil && !t.request.Streaming {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		// A batch query never needs its record again. If the deletion fails, the record does no harm.
		_, _ = t.onRecord(ctx, "DELETE FROM "+t.records().SQL()+whereOurs)
	}
	t.conn.Close()
	return nil
}
