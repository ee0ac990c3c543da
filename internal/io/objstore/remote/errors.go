package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A Refusal is an error response from a server.
type Refusal struct {
	// Status is the HTTP status, or zero if the driver itself found the error.
	Status int
	// Reason is the server's explanation. It must hold no secret.
	Reason string
	// Kind is fs.ErrNotExist for a missing object, fs.ErrExist for a taken key, ErrNoBucket, ErrBusy,
	// objstore.ErrUploadLost or nil.
	Kind error
}

var (
	// ErrNoBucket does not match fs.ErrNotExist, or else a misspelt bucket would be mistaken for a new checkpoint.
	ErrNoBucket = errors.New("no such bucket")
	// ErrBusy marks a refusal as transient, whatever its status.
	ErrBusy = errors.New("the server is busy")
)

func (r *Refusal) Error() string {
	reason, _, _ := strings.Cut(r.Reason, "\n")
	if r.Status == 0 {
		return reason
	}
	return fmt.Sprintf("%.300s (HTTP %d)", strings.TrimSpace(reason), r.Status)
}

func (r *Refusal) Unwrap() error {
	if r.Kind == nil && (r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden) {
		return fs.ErrPermission
	}
	return r.Kind
}

// Transient reports whether a later request may succeed.
func (r *Refusal) Transient() bool {
	switch r.Status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	case http.StatusNotImplemented, http.StatusInsufficientStorage:
		return false
	}
	return r.Status >= 500 || errors.Is(r.Kind, ErrBusy) || errors.Is(r.Kind, objstore.ErrUploadLost)
}

// classified marks an error as transient or permanent. It overrides the Temporary methods of the errors that it wraps.
type classified struct {
	error
	transient bool
}

func (v classified) Temporary() bool { return v.transient }
func (v classified) Unwrap() error   { return v.error }

// explain adds the address and a hint to a request's error, and classifies it as transient or permanent.
func explain(ctx context.Context, verb, address string, err error) error {
	cause := classified{withoutURL(err), isTransient(err)}
	switch {
	case ctx.Err() != nil:
		cause = classified{ctx.Err(), false}
	case errors.Is(err, io.EOF): // a reader must not mistake it for the end of the object
		cause = classified{errors.New("the server closed the connection"), true}
	}
	failed := fault.Failed("", "cannot %s %s: %w", verb, address, cause)
	switch {
	case errors.Is(err, ErrNoBucket):
		return failed.WithHint("check the bucket's or container's name, and create it first")
	case errors.Is(err, fs.ErrPermission):
		return failed.WithHint("check the credentials in the environment, and what they are allowed to do")
	}
	return failed
}

// NoCredentials reports that a driver could not sign in to an address.
func NoCredentials(address string, err error, hint string) error {
	return fault.Failed("", "found no credentials for %s: %w", address, classified{withoutURL(err), false}).WithHint("%s", hint)
}

// withoutURL drops the URL from an error of net/http, since its query may hold a signature.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return withoutURL(failed.Err)
	}
	return err
}

func isTransient(err error) bool {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Transient()
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return false
	}
	// Any other net.Error is a connection that could not be made, broke or timed out.
	_, broken := errors.AsType[net.Error](err)
	return broken || errors.Is(err, io.ErrUnexpectedEOF)
}
