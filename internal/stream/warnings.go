package stream

import (
	"log/slog"
	"sync"
	"time"
)

// warnings logs each kind of warning at most once in warnEvery, and says how many it suppressed.
type warnings struct {
	logger *slog.Logger

	mu    sync.Mutex
	kinds map[string]*warning
}

type warning struct {
	logged     time.Time
	suppressed int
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
		kind.suppressed++
		return
	}
	if kind.suppressed > 0 {
		args = append(args, "alsoSinceLastWarning", kind.suppressed)
	}
	*kind = warning{logged: time.Now()}
	w.logger.Warn(message, args...)
}

// flush logs the counts of the warnings that are still suppressed when a query ends.
func (w *warnings) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for message, kind := range w.kinds {
		if kind.suppressed > 0 {
			w.logger.Warn(message, "moreTimes", kind.suppressed)
		}
	}
	clear(w.kinds)
}
