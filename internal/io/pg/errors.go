package pg

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// Code returns the SQLSTATE of an error that the server sent, or "".
func Code(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// passingCodes are the starts of the SQLSTATEs that may not recur: lost connections, a read-only server after a
// failover, deadlocks, a lack of resources, a lock's timeout and shutdowns.
var passingCodes = []string{"080", "25006", "25P03", "40001", "40P01", "53", "55P03", "57P01", "57P02", "57P03", "57P05"}

// IsPassing reports whether trying again, on a new connection, may succeed.
func IsPassing(err error) bool {
	if code := Code(err); code != "" {
		return slices.ContainsFunc(passingCodes, func(start string) bool { return strings.HasPrefix(code, start) })
	}
	_, network := errors.AsType[net.Error](err)
	return network || objstore.IsTemporary(err) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}

// Failed words an error of the server's or the network's. Doing is a verb and its object. Other errors pass through.
func Failed(doing string, err error) error {
	if _, worded := errors.AsType[*fault.Error](err); err == nil || worded || errors.Is(err, context.Canceled) {
		return err
	}
	passing := IsPassing(err)
	failure := fault.Failed("", "cannot %s: %w", doing, err).Passing(passing)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case !refused && passing:
		failure.Hint = "check the url, and that the server is running"
	case !refused:
	case strings.HasPrefix(refusal.Code, "28"):
		failure.Hint = "check the options user and password"
	default:
		failure.Message = strings.TrimSuffix(failure.Message+": "+refusal.Detail, ": ")
		failure.Hint = refusal.Hint
	}
	return failure
}
