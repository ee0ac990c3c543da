package stream

import (
	"log/slog"
	"sync"
	"time"
)

// warnings logs each kind of warning at most once in warnEvery, and says how many it held back.
type warnings struct {
	logger *slog.Logger

	mu    sync.Mutex
	kinds map[string]*warning
}

type warning struct {
	logged time.Time
	held   int
}

const warnEvery = 10 * time.Second

func newWarnings(logger *slog.Logger) *warnings {
	return &warnings{logger: logger, kinds: map[string]*warning{}}
}

func (w *warnings) warn(message string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	kind := w.kinds[message]
	if kind == nil {
		kind = &warning{}
		w.kinds[message] = kind
	}
	if time.Since(kind.logged) < warnEvery {
		kind.held++
		return
	}
	if kind.held > 0 {
		args = append(args, "alsoSinceLastWarning", kind.held)
	}
	*kind = warning{logged: time.Now()}
	w.logger.Warn(message, args...)
}

// flush accounts for the warnings still held back when a query ends.
func (w *warnings) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for message, kind := range w.kinds {
		if kind.held > 0 {
			w.logger.Warn(message, "moreTimes", kind.held)
		}
	}
	clear(w.kinds)
}
