package servertest

import (
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
)

// Flaky returns the server as seen through a bad network.
func (s Server) Flaky(t testing.TB) Server {
	target, err := url.Parse(s.URL)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(flaky(proxy))
	t.Cleanup(front.Close)
	s.URL = front.URL
	return s
}

// flaky makes the first request of each kind fail. A read is refused or truncated. A write is carried out, but its response is lost.
func flaky(server http.Handler) http.Handler {
	var mu sync.Mutex
	seen := map[string]bool{}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kind := r.Method + r.URL.Path + r.URL.Query().Get("partNumber") + r.Header.Get("Range")
		kind += r.URL.Query().Get("name") + r.URL.Query().Get("upload_id") // Google's API does not have these in the path
		mu.Lock()
		again, turn := seen[kind], len(seen)
		seen[kind] = true
		mu.Unlock()
		if again {
			server.ServeHTTP(w, r)
			return
		}
		if r.Method == http.MethodGet && turn%2 == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, r)
		if r.Method == http.MethodGet && answer.Code < 300 {
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = w.Write(answer.Body.Next(answer.Body.Len() / 2))
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler) // net/http's way to drop the connection
	})
}
