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

// transientCodes are the prefixes of the SQLSTATEs of transient errors: lost connections, a read-only server
// after a failover, deadlocks, a lack of resources, lock timeouts and shutdowns.
var transientCodes = []string{"080", "25006", "25P03", "40001", "40P01", "53", "55P03", "57P01", "57P02", "57P03", "57P05"}

// IsTransient reports whether trying again, on a new connection, may succeed.
func IsTransient(err error) bool {
	if code := Code(err); code != "" {
		return slices.ContainsFunc(transientCodes, func(start string) bool { return strings.HasPrefix(code, start) })
	}
	_, network := errors.AsType[net.Error](err)
	return network || objstore.IsTransient(err) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}

// Failed turns a server or network error into one for users. Doing is a verb and its object, such as "read the
// table". An error that is already meant for users, or a cancellation, is returned unchanged.
func Failed(doing string, err error) error {
	if _, explained := errors.AsType[*fault.Error](err); err == nil || explained || errors.Is(err, context.Canceled) {
		return err
	}
	transient := IsTransient(err)
	failure := fault.Failed("", "cannot %s: %w", doing, err).Transient(transient)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case !refused && transient:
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
