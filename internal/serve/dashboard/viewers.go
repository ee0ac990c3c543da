package dashboard

import (
	"maps"
	"net/http"
	"sync"
	"time"
)

const (
	// viewerHeader holds an id that a page gives itself.
	viewerHeader = "Arrowstream-Viewer"
	// viewerTimeout is how long after its last request a page is taken to be open. It asks once in a second.
	viewerTimeout = 3 * time.Second
	maxViewers    = 100
)

// viewers are the open pages. A process ends with its queries, so it waits for each page to learn how they ended.
type viewers struct {
	mu sync.Mutex
	// asked is when each last asked for the list of queries.
	asked     map[string]time.Time
	isClosing bool
	// told are those that have had the list since the closing began.
	told map[string]bool
}

// listing notes a request for the list of queries, with which a page starts each refresh.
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

// showing notes a request for one query, with which a page ends each refresh.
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

// await returns once each open page has made a whole refresh, or after viewerTimeout at the latest.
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
