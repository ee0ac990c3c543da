//go:build interop

package gcs

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/servertest"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
)

// asDocumented adds two rules of the JSON API that the emulator lacks: a rewrite
// honours ifGenerationMatch=0, and a part that is sent again is ignored.
func asDocumented(t *testing.T, server servertest.Server) servertest.Server {
	emulator, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(emulator)
	var parts sync.Map
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, to, ok := strings.Cut(r.URL.EscapedPath(), "/rewriteTo"); ok && r.URL.Query().Get("ifGenerationMatch") == "0" {
			taken := httptest.NewRecorder()
			proxy.ServeHTTP(taken, httptest.NewRequest(http.MethodGet, "/storage/v1"+to, nil))
			if taken.Code == http.StatusOK {
				w.WriteHeader(http.StatusPreconditionFailed)
				return
			}
		}
		if span, ok := strings.CutSuffix(r.Header.Get("Content-Range"), "/*"); ok {
			if _, again := parts.LoadOrStore(r.URL.RawQuery+span, true); again {
				_, _ = io.Copy(io.Discard, r.Body)
				w.Header().Set("Range", "bytes=0"+span[strings.Index(span, "-"):])
				w.Header().Set("X-Http-Status-Code-Override", "308") // as Google's client asks
				return
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	server.URL = front.URL
	return server
}

func TestEmulator(t *testing.T) {
	server := asDocumented(t, servertest.FakeGCS(t))
	storetest.RunOn(t, server, func() *objstore.Driver { return Driver(Options{}) })
	t.Run("flaky", func(t *testing.T) {
		server.Flaky(t).Setenv(t)
		storetest.Run(t, storetest.At(t, Driver(Options{}), "gs://bucket/flaky"))
	})
	t.Run("pages", func(t *testing.T) {
		storetest.ListsMany(t, storetest.At(t, Driver(Options{}), "gs://bucket/pages"), 1001)
	})
}
