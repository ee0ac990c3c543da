//go:build interop

package azure

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
	"github.com/arrowstream/arrowstream/internal/io/objstore/servertest"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
)

// shortPages spares a test the 5,000 blobs that fill a page.
type shortPages struct{}

func (shortPages) Do(request *policy.Request) (*http.Response, error) {
	if address := request.Raw().URL; address.Query().Get("comp") == "list" {
		address.RawQuery += "&maxresults=3"
	}
	return request.Next()
}

func TestAzurite(t *testing.T) {
	server := servertest.Azurite(t)
	storetest.RunOn(t, server, func() *objstore.Driver { return Driver(Options{}) })
	connection := os.Getenv("AZURE_STORAGE_CONNECTION_STRING")
	paged, err := fromConnectionString(connection, "bucket",
		&container.ClientOptions{ClientOptions: azcore.ClientOptions{PerCallPolicies: []policy.Policy{shortPages{}}}})
	if err != nil {
		t.Fatal(err)
	}
	t.Run("pages", func(t *testing.T) { storetest.ListsMany(t, remote.Folders(paged, "az://bucket")("pages"), 10) })
	t.Run("flaky", func(t *testing.T) {
		server.Flaky(t).Setenv(t)
		storetest.Run(t, storetest.At(t, Driver(Options{}), "az://bucket/flaky"))
	})
	t.Run("wrong key", func(t *testing.T) {
		wrong := Options{ConnectionString: strings.Replace(connection, servertest.Secret, servertest.Secret+"abcd", 1)}
		_, err := storetest.At(t, Driver(wrong), "wasbs://bucket@arrowstream.blob.core.windows.net").Open(t.Context(), "any")
		storetest.Refused(t, err, "check the credentials")
	})
	t.Run("a copy stays on the server", func(t *testing.T) {
		if err := paged.Move(t.Context(), "pages/many/00000", "pages/moved"); err != nil {
			t.Fatal(err)
		}
	})
	t.Run("a blob that stands for a folder", func(t *testing.T) {
		_, err := paged.client.NewBlockBlobClient("marked/empty").Upload(t.Context(), streaming.NopCloser(strings.NewReader("")),
			&blockblob.UploadOptions{Metadata: map[string]*string{"hdi_isfolder": new("true")}})
		if err != nil {
			t.Fatal(err)
		}
		store := storetest.At(t, Driver(Options{}), "az://bucket/marked")
		if entries, err := store.List(t.Context(), ""); err != nil || len(entries) != 1 || !entries[0].Folder {
			t.Errorf("its parent holds %+v, %v", entries, err)
		}
		if entries, err := store.List(t.Context(), "empty"); err != nil || len(entries) != 0 {
			t.Errorf("it holds %+v, %v", entries, err)
		}
	})
}
