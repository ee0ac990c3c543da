package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/arrowstream/arrowstream/sinks/internal/ledger"
)

// sourcesSuffix is appended to a query's ID to form the key of an extra row in arrowstream_batches.
// That row's run_id holds the query's ledger.Record, and its run_epoch holds the OID that the table
// had. Unlike a new column or table, a row needs no more privileges than writing does.
const sourcesSuffix = "/sources"

// tableOID is the OID of the table that a statement's third argument names.
const tableOID = "$3::text::regclass::oid::bigint"

// admit refuses a stream that would repeat rows of the table, and otherwise stores its record.
func (t *target) admit(ctx context.Context) error {
	if !t.request.Streaming {
		return nil
	}
	// A table that was renamed also holds the rows that other queries wrote under its former name.
	rows, err := t.onRecord(ctx, `SELECT query_id, incarnation, next_batch, run_id, run_epoch FROM `+t.records().SQL()+`
		WHERE table_name = $2 OR query_id NOT IN ($1, $1 || $4) AND table_name IN (
			SELECT table_name FROM `+t.records().SQL()+` WHERE right(query_id, length($4)) = $4 AND run_epoch = `+tableOID+`)`,
		t.table.SQL(), sourcesSuffix)
	if err != nil {
		return err
	}
	contents := ledger.Contents{Marks: map[string]ledger.Mark{}, Records: map[string]ledger.Record{}, Shared: t.shared || t.key != nil}
	for _, row := range rows {
		query, isRecord := strings.CutSuffix(row[0], sourcesSuffix)
		if isRecord {
			contents.Records[query], err = ledger.DecodeRecord(fmt.Sprint("a query's record in ", t.records()), []byte(row[3]))
		} else if isStream := number(row[4]) > 0; isStream {
			contents.Marks[query] = ledger.Mark{Incarnation: number(row[1]), Next: number(row[2])}
		}
		if err != nil {
			return err
		}
	}
	if contents.Empty, err = t.isEmpty(ctx); err != nil {
		return err
	}
	if contents.Empty && !t.created {
		if err := t.checkNotRecreated(ctx); err != nil {
			return err
		}
	}
	record, err := ledger.Admit(ctx, t.request, contents)
	if err != nil {
		return err
	}
	_, err = t.conn.Query(ctx, `INSERT INTO `+t.records().SQL()+` (query_id, table_name, run_epoch, run_id) VALUES ($1, $2, `+tableOID+`, $4)
		ON CONFLICT (query_id, table_name) DO UPDATE SET run_epoch = excluded.run_epoch, run_id = excluded.run_id`,
		t.request.QueryID+sourcesSuffix, t.table.Name, t.table.SQL(), string(record.Encode()))
	return err
}

// checkNotRecreated is called for an empty table. It refuses to continue if the
// query has written to an earlier table of this name.
func (t *target) checkNotRecreated(ctx context.Context) error {
	replaced, err := t.conn.Query(ctx, "SELECT FROM "+t.records().SQL()+whereOurs+" AND run_epoch <> "+tableOID,
		t.request.QueryID+sourcesSuffix, t.table.Name, t.table.SQL())
	if err != nil || len(replaced) == 0 {
		return err
	}
	return t.checkNotDropped(ctx)
}

// isEmpty reports whether the table is known to be empty. If the role cannot see
// all its rows, that holds only for a table that this run created.
func (t *target) isEmpty(ctx context.Context) (bool, error) {
	readable, err := t.conn.Query(ctx,
		"SELECT WHERE has_any_column_privilege($1::text, 'SELECT') AND NOT row_security_active($1::text)", t.table.SQL())
	if err != nil || len(readable) == 0 {
		return t.created, err
	}
	rows, err := t.conn.Query(ctx, "SELECT FROM "+t.table.SQL()+" LIMIT 1")
	return len(rows) == 0, err
}

// checkNotDropped is called for a table that is missing or new. It refuses to
// continue if the query has written to a table of this name.
func (t *target) checkNotDropped(ctx context.Context) error {
	exists, err := t.conn.Query(ctx, "SELECT WHERE to_regclass($1) IS NOT NULL", t.records().SQL())
	if err != nil || len(exists) == 0 || t.request.NextBatch == 0 {
		return err
	}
	written, err := t.onRecord(ctx, "SELECT FROM "+t.records().SQL()+whereOurs+" AND next_batch > 0")
	if err != nil || len(written) == 0 {
		return err
	}
	return ledger.AcceptLoss(t.request)
}
