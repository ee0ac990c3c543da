package socket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/inbox"
)

const (
	dialTimeout = 10 * time.Second
	// The pause before reconnecting doubles from firstPause up to maxPause.
	firstPause, maxPause = 100 * time.Millisecond, 5 * time.Second
	readBytes            = 256 << 10
)

// feed is the inbox.Feed of a Source.
type feed Source

// Start fails if it cannot connect. If the connection ends later, it reconnects until it succeeds.
func (f feed) Start(ctx context.Context, in *inbox.Inbox, request sources.Request) (stop func(), err error) {
	conn, err := f.dial(ctx)
	if err != nil {
		return nil, options.Blame("host", fault.Failed("", "%w", err).Transient(true).
			WithHint("start the server first, as with: nc -lk %d", f.Port))
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ; conn != nil; conn = f.redial(ctx) {
			stopped, cause := receive(ctx, conn, in, request)
			if stopped {
				return
			}
			request.Warn(fmt.Errorf("the connection of %s has ended, and will be made again: %w", Source(f).title(), cause))
		}
	}()
	return func() {
		cancel()
		<-done
	}, nil
}

func (f feed) dial(ctx context.Context) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", Source(f).address())
}

// redial returns nil if ctx ends first.
func (f feed) redial(ctx context.Context) net.Conn {
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		if conn, err := f.dial(ctx); err == nil {
			return conn
		}
	}
}

// receive adds a connection's lines to the inbox until the connection ends. stopped means that the query accepts no more.
func receive(ctx context.Context, conn net.Conn, in *inbox.Inbox, request sources.Request) (stopped bool, cause error) {
	defer conn.Close() //nolint:errcheck // nothing was written
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	text, buffer := newLines(request), make([]byte, readBytes)
	for cause == nil {
		var n int
		n, cause = conn.Read(buffer)
		text.write(buffer[:n])
		if cause != nil && ctx.Err() == nil {
			text.end(errors.Is(cause, io.EOF))
		}
		if batch, ok := text.take(time.Now()); ctx.Err() != nil || ok && in.Add(ctx, batch) != nil {
			return true, cause
		}
		if text.tooLong {
			in.Refuse(fault.Failed("", "a line from the socket at %s has more than %d MiB", conn.RemoteAddr(), maxLineBytes>>20).
				WithHint("have the server end each line with a line feed, and send larger values over Flight"))
			return true, cause
		}
	}
	return false, cause
}
