package dashboard

import (
	"maps"
	"net/http"
	"sync"
	"time"
)

const (
	// viewerHeader holds an ID that each open page chooses for itself.
	viewerHeader = "Arrowstream-Viewer"
	// viewerTimeout is how long after its last request a page counts as open. A page polls once a second.
	viewerTimeout = 3 * time.Second
	maxViewers    = 100
)

// viewers tracks the open pages. The process exits when its queries end, so it
// first waits for each page to see how they ended.
type viewers struct {
	mu sync.Mutex
	// asked is when each page last requested the list of queries.
	asked     map[string]time.Time
	isClosing bool
	// told holds the pages that have requested the list since closing began.
	told map[string]bool
}

// listing records a request for the list of queries, which starts each refresh of a page.
func (v *viewers) listing(r *http.Request) {
	v.mu.Lock()
	defer v.mu.Unlock()
	id := r.Header.Get(viewerHeader)
	v.forgetClosed()
	if id == "" || len(v.asked) >= maxViewers {
		return
	}
	if !v.isClosing {
		v.asked[id] = time.Now()
	} else if _, isOpen := v.asked[id]; isOpen {
		v.told[id] = true
	}
}

// showing records a request for one query, which ends each refresh of a page.
func (v *viewers) showing(r *http.Request) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if id := r.Header.Get(viewerHeader); v.told[id] {
		delete(v.asked, id)
	}
}

func (v *viewers) forgetClosed() {
	maps.DeleteFunc(v.asked, func(_ string, at time.Time) bool { return time.Since(at) > viewerTimeout })
}

// await returns once each open page has completed a refresh, or after viewerTimeout at the latest.
func (v *viewers) await() {
	for !v.allHaveSeen() {
		time.Sleep(10 * time.Millisecond)
	}
}

func (v *viewers) allHaveSeen() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.isClosing = true
	v.forgetClosed()
	return len(v.asked) == 0
}
