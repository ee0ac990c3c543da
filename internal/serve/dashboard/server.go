// Package dashboard serves a view of a session's streaming queries over HTTP: a page
// for people, metrics for Prometheus, probes for an orchestrator, and JSON for programs.
//
// It is read-only, and the page loads nothing from other hosts. Queries may start
// and end while it runs, and there may be none.
package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/serve/vitals"
)

// A Server is a running dashboard.
type Server struct {
	tracker *vitals.Tracker
	http    *http.Server
	address netip.AddrPort
	// host is the name that the server was told to listen on.
	host    string
	ready   atomic.Bool
	served  chan error
	viewers viewers
}

// CheckAddress returns an error unless the address is host:port.
func CheckAddress(address string) error {
	_, port, _ := net.SplitHostPort(address) // On an error the port is empty, which fails below.
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return errors.New("give :4040 for this machine alone, or a host and a port, such as 0.0.0.0:4040")
	}
	return nil
}

// Serve listens on host:port, and serves until Close. Without a host it listens on loopback, and port 0 is any free one.
func Serve(address string, streams *arrowstream.QueryManager) (*Server, error) {
	if err := CheckAddress(address); err != nil {
		return nil, fault.Invalid(fault.Position{}, "", "the dashboard cannot listen on %q", address).WithHint("%s", err)
	}
	host, port, _ := net.SplitHostPort(address)
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fault.Failed("", "the dashboard cannot listen on %q: %w", address, err).
			WithHint("give another port, or :0 for any that is free")
	}
	s := &Server{tracker: vitals.Track(streams), address: listener.Addr().(*net.TCPAddr).AddrPort(), host: host, served: make(chan error, 1)}
	s.viewers.asked, s.viewers.told = map[string]time.Time{}, map[string]bool{}
	s.http = &http.Server{
		Handler:     s.guarded(s.routes()),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	go func() { s.served <- s.http.Serve(listener) }()
	return s, nil
}

// URL is where a browser on this machine finds the page.
func (s *Server) URL() string {
	if s.address.Addr().IsUnspecified() {
		return fmt.Sprintf("http://localhost:%d/", s.address.Port())
	}
	return "http://" + s.address.String() + "/"
}

// SetReady says whether the process has finished starting. Until it has, /readyz fails.
func (s *Server) SetReady(ready bool) { s.ready.Store(ready) }

// Close lets any open pages see how the queries ended, gives the current requests a moment to finish, and frees the port.
func (s *Server) Close() error {
	defer s.tracker.Close()
	s.viewers.await()
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // only the listener could fail, and it is closed
	}
	if err := <-s.served; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("the dashboard had stopped: %w", err)
	}
	return nil
}

// policy lets the page load only its own files, and run nothing inline.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func (s *Server) guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		// Guard against DNS rebinding: a foreign page could point its own host name at loopback, and then read the responses.
		if s.address.Addr().IsLoopback() && !s.isOwnName(r.Host) {
			http.Error(w, "this dashboard listens on loopback, and answers only to localhost or a loopback address", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// isOwnName reports whether a Host header names this server. It accepts any port, since a tunnel may change the port.
func (s *Server) isOwnName(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(host, "localhost") || strings.EqualFold(host, s.host)
}
