package gcs

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"golang.org/x/oauth2"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
	"github.com/arrowstream/arrowstream/internal/io/objstore/servertest"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestRequestsCarryTheToken(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer right" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "{}")
	}))
	defer server.Close()
	put := func(endpoint, token string, size int) error {
		options := Options{Endpoint: endpoint, Credentials: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}
		store, err := objstore.At(objstore.WithDrivers(t.Context(), Driver(options)), "gs://bucket")
		if err != nil {
			return err
		}
		return objstore.Put(t.Context(), store, "name", make([]byte, size))
	}
	check.OK(t, put(server.URL, "right", 1))
	storetest.Refused(t, put(server.URL, servertest.Secret, 1), "check the credentials")
	storetest.Refused(t, put(server.URL, servertest.Secret, 2*remote.PartBytes+1), "check the credentials")
	storetest.Refused(t, put("://", "right", 1), "is not a URL")
}
