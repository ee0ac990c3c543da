package postgres

import (
	"context"
	"encoding/json"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/pg"
	"github.com/arrowstream/arrowstream/sources"
)

// A follower detects changes to a relation's rows without fetching them.
type follower struct {
	// conn is nil until the first check, and after any error.
	conn *pg.Conn
	// checksum is the statement that counts and hashes the rows.
	checksum string
	// isTable means that only a transaction on this server can change the rows. That does not hold for a view or a query.
	isTable bool

	checkedAt time.Time
	// snapshot is the server's transaction snapshot at the last check, and version is the checksum at that time.
	snapshot string
	version  sources.Offset
}

// Next returns a checksum of the rows for a table that is followed, and otherwise a constant.
func (r *reader) Next(ctx context.Context, _ sources.Offset) (sources.Offset, error) {
	if !r.request.Followed {
		return sources.Offset{Position: json.RawMessage("1")}, nil
	}
	f := &r.follower
	if f.version.Position != nil && time.Since(f.checkedAt) < r.refreshInterval {
		return f.version, nil
	}
	if err := r.checkForChanges(ctx); err != nil {
		f.conn.Close()
		f.conn = nil
		return sources.Offset{}, r.failed(err)
	}
	f.checkedAt = time.Now()
	return f.version, nil
}

// checkForChanges updates the follower's version.
func (r *reader) checkForChanges(ctx context.Context) error {
	f := &r.follower
	if f.conn == nil {
		if err := r.startFollowing(ctx); err != nil {
			return err
		}
	}
	// The snapshot changes whenever a transaction that writes anything begins or ends.
	snapshot, err := f.conn.Query(ctx, "SELECT txid_current_snapshot()::text")
	if err != nil || f.isTable && snapshot[0][0] == f.snapshot {
		return err
	}
	sum, err := f.conn.Query(ctx, f.checksum)
	if err != nil {
		return err
	}
	f.snapshot = snapshot[0][0]
	f.version.Position, err = json.Marshal(map[string]string{"rows": sum[0][0], "checksum": sum[0][1]})
	return err
}

func (r *reader) startFollowing(ctx context.Context) error {
	conn, found, err := r.begin(ctx)
	if err != nil {
		return err
	}
	f := &r.follower
	f.conn = conn
	statement, _, err := r.selectStatement(found, r.row.Fields, r.request.TimeZone)
	if err != nil {
		return err
	}
	f.checksum = "SELECT count(*), sum(hashtextextended(ROW(chosen.*)::text, 0)) FROM (" + statement + ") AS chosen"
	if !r.isQuery {
		plain, err := conn.Query(ctx,
			"SELECT FROM pg_class WHERE oid = to_regclass($1) AND relkind = 'r' AND NOT relrowsecurity AND NOT relhassubclass", r.from)
		if err != nil {
			return err
		}
		f.isTable = len(plain) > 0
	}
	// No transaction stays open between checks, since it would hold locks and keep the server from vacuuming.
	return conn.Run(ctx, "ROLLBACK", "SET default_transaction_read_only = on")
}

func (r *reader) Close() error {
	r.follower.conn.Close()
	return nil
}
