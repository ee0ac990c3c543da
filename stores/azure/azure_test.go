package azure

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

func TestSignatureIsNotShown(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	for connection, transient := range map[string]bool{
		"BlobEndpoint=" + server.URL + ";SharedAccessSignature=sv=1&sig=SECRET":          true,
		"BlobEndpoint=" + server.URL + ";SharedAccessSignature=sv=1&sig=SECRET\n":        false,
		"BlobEndpoint=" + server.URL + ";AccountName=dummy;AccountKey=not base64 SECRET": false,
	} {
		folders, err := Options{ConnectionString: connection}.connect(t.Context(), "az", "bucket")
		if err == nil {
			_, err = folders("").Open(t.Context(), "any")
		}
		if err == nil || strings.Contains(err.Error(), "SECRET") || objstore.IsTransient(err) != transient {
			t.Errorf("%q: got %v", connection, err)
		}
	}
}
