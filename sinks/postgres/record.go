package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/pg"
	"github.com/arrowstream/arrowstream/sinks/internal/ledger"
)

// The table of records is in the same schema as the tables that are written. It has a row for each pair of table and query.
const (
	recordsName       = "arrowstream_batches"
	recordsDefinition = `query_id text, table_name text, version integer NOT NULL DEFAULT 1,
		incarnation bigint NOT NULL DEFAULT 0, next_batch bigint NOT NULL DEFAULT 0,
		run_incarnation bigint NOT NULL DEFAULT 0, run_epoch bigint NOT NULL DEFAULT 0, run_id text NOT NULL DEFAULT '',
		PRIMARY KEY (query_id, table_name)`
	recordVersion = 1
	whereOurs     = " WHERE query_id = $1 AND table_name = $2"
)

// A record holds a query's progress, and the run that may continue it.
type record struct {
	mark   ledger.Mark
	holder run
}

type run struct {
	incarnation, epoch int64
	id                 string
}

func (r run) follows(other run) bool {
	return cmp.Or(cmp.Compare(r.incarnation, other.incarnation), cmp.Compare(r.epoch, other.epoch)) > 0
}

func (t *target) run() run { return run{t.request.Incarnation, t.request.Epoch, t.request.RunID} }

func (t *target) records() pg.Table { return pg.Table{Schema: t.table.Schema, Name: recordsName} }

// onRecord runs a statement whose first two arguments name the query's record.
func (t *target) onRecord(ctx context.Context, statement string, more ...any) ([][]string, error) {
	return t.conn.Query(ctx, statement, append([]any{t.request.QueryID, t.table.Name}, more...)...)
}

// label returns the application_name of this run's transactions. The labels of the
// query's earlier runs share the prefix, and sort before it.
func (t *target) label() (prefix, whole string) {
	digest := sha256.Sum256([]byte(t.request.QueryID + t.table.SQL()))
	prefix = fmt.Sprintf("arrowstream %x ", digest[:8])
	return prefix, fmt.Sprintf("%s%010d %010d", prefix, t.request.Incarnation, t.request.Epoch)
}

// evict terminates the transactions of earlier runs, and of this run's lost connections.
// The server may take hours to notice that a client is frozen or disconnected, and until
// then its transaction locks the record. Correctness does not depend on this.
func (t *target) evict(ctx context.Context) error {
	prefix, whole := t.label()
	_, err := t.conn.Query(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE starts_with(application_name, $1) AND application_name <= $2 COLLATE "C"
		AND usename = session_user AND datname = current_database()`, prefix, whole)
	if pg.Code(err) == insufficientPrivilege {
		return nil
	}
	return err
}

const insufficientPrivilege = "42501"

// begin starts a transaction whose commit is durable whatever the server's
// default, since the spool is deleted after the commit.
func (t *target) begin(ctx context.Context) error {
	_, label := t.label()
	return t.conn.Run(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED", "SET LOCAL application_name = '"+label+"'",
		"SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'")
}

// lockRecord reads the record and locks it until the transaction ends. A missing record is returned as zero.
func (t *target) lockRecord(ctx context.Context) (record, error) {
	rows, err := t.onRecord(ctx,
		"SELECT version, incarnation, next_batch, run_incarnation, run_epoch, run_id FROM "+t.records().SQL()+whereOurs+" FOR UPDATE")
	if err != nil || len(rows) == 0 {
		return record{}, err
	}
	row := rows[0]
	if err := fault.CheckFormat(fmt.Sprint("the query's record in ", t.records()), int(number(row[0])), recordVersion); err != nil {
		return record{}, err
	}
	return record{ledger.Mark{Incarnation: number(row[1]), Next: number(row[2])}, run{number(row[3]), number(row[4]), row[5]}}, nil
}

// claim makes this run the only one that may write, and reads the query's progress.
func (t *target) claim(ctx context.Context) error {
	// CREATE TABLE IF NOT EXISTS would need the privilege to create the table even if it exists.
	missing, err := t.conn.Query(ctx, "SELECT WHERE to_regclass($1) IS NULL", t.records().SQL())
	if len(missing) > 0 {
		err = t.create(ctx, t.records(), recordsDefinition)
	}
	if err != nil {
		return err
	}
	if err := t.begin(ctx); err != nil {
		return err
	}
	insert := "INSERT INTO " + t.records().SQL() + " (query_id, table_name) VALUES ($1, $2) ON CONFLICT DO NOTHING"
	if _, err := t.onRecord(ctx, insert); err != nil {
		return err
	}
	found, err := t.lockRecord(ctx)
	if err != nil {
		return err
	}
	ours := t.run()
	t.mark = found.mark
	switch {
	case !(ledger.Mark{Incarnation: ours.incarnation, Next: t.request.NextBatch}).Covers(found.mark):
		// The checkpoint is stale, and spool.Open will refuse it. It must not fence the run that has the right one.
		return t.conn.Run(ctx, "ROLLBACK")
	case found.holder.follows(ours):
		return ledger.Fenced(t.name)
	}
	return t.commit(ctx, found.mark)
}

// commit stores a mark in this run's name, and ends the transaction.
func (t *target) commit(ctx context.Context, mark ledger.Mark) error {
	ours := t.run()
	_, err := t.onRecord(ctx,
		"UPDATE "+t.records().SQL()+" SET incarnation = $3, next_batch = $4, run_incarnation = $5, run_epoch = $6, run_id = $7"+whereOurs,
		mark.Incarnation, mark.Next, ours.incarnation, ours.epoch, ours.id)
	if err != nil {
		return err
	}
	return t.conn.Run(ctx, "COMMIT")
}

// checkOwnership returns an error unless the record is as this run left it.
func (t *target) checkOwnership(found record) error {
	switch ours := t.run(); {
	case ours.follows(found.holder), found.holder == record{}.holder, !found.mark.Covers(t.mark):
		// The error is transient, so that a restart compares what is left with the checkpoint.
		return fault.Failed("", "%s has lost the record of the query's latest batches, as after a failover", t.name).Transient(true)
	case found.holder != ours:
		return ledger.Fenced(t.name)
	}
	return nil
}
