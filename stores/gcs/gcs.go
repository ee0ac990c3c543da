// Package gcs serves gs:// addresses, on Google Cloud Storage.
package gcs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
	"github.com/arrowstream/arrowstream/stores"
)

// Options override what the environment says. The zero value works.
type Options struct {
	// Endpoint is the server's URL. Empty means STORAGE_EMULATOR_HOST if that is set, and otherwise
	// https://storage.googleapis.com. Default credentials are never sent to the emulator.
	Endpoint string
	// Credentials authorize the requests. Nil means Application Default Credentials.
	Credentials oauth2.TokenSource
}

// Driver returns the driver to list in a session's options.
func Driver(options Options) stores.Driver { return objstore.NewDriver(options.connect, "gs") }

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

func (o Options) connect(ctx context.Context, _, name string) (objstore.Folders, error) {
	if !bucketName.MatchString(name) {
		return nil, objstore.BadAddress("the gs:// address does not start with a bucket's name").WithHint("write gs://bucket/path")
	}
	address := "gs://" + name
	var err error
	if emulator := os.Getenv("STORAGE_EMULATOR_HOST"); emulator != "" && o.Endpoint == "" {
		o.Endpoint = emulator
		if !strings.Contains(emulator, "://") {
			o.Endpoint = "http://" + emulator
		}
	} else if o.Credentials == nil {
		// The token source keeps this context for every refresh.
		lasting := context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Timeout: time.Minute})
		o.Credentials, err = google.DefaultTokenSource(lasting, storage.DevstorageReadWriteScope)
	}
	if err == nil && o.Credentials != nil {
		o.Credentials = oauth2.ReuseTokenSource(nil, o.Credentials)
		_, err = o.Credentials.Token()
	}
	if err != nil {
		return nil, remote.NoCredentials(address, err, "set GOOGLE_APPLICATION_CREDENTIALS, or run gcloud auth application-default login")
	}
	endpoint := strings.TrimRight(cmp.Or(o.Endpoint, "https://storage.googleapis.com"), "/")
	if parsed, err := url.Parse(endpoint); err != nil || parsed.Host == "" {
		// The client would panic on such an endpoint.
		return nil, objstore.BadAddress("the endpoint of %s is not a URL", address).WithHint("write it as in https://host:port")
	}
	client := remote.NewClient()
	client.Transport = transport{client.Transport}
	if o.Credentials != nil {
		client.Transport = &oauth2.Transport{Source: tokens{o.Credentials}, Base: client.Transport}
	}
	// Given an HTTP client, the service looks for no credentials of its own.
	service, err := storage.NewService(ctx, option.WithHTTPClient(client), option.WithEndpoint(endpoint+"/storage/v1/"))
	if err != nil {
		return nil, err
	}
	return remote.Folders(&bucket{objects: service.Objects, name: name}, address), nil
}

// A transport does two things for which Google's client has no option.
type transport struct{ base http.RoundTripper }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Range") != "" {
		// Unless gzip is accepted, the server decompresses an object that is stored with gzip, and ignores the range.
		request = request.Clone(request.Context())
		request.Header.Set("Accept-Encoding", "gzip")
	}
	response, err := t.base.RoundTrip(request)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // The client retries a chunk only after this error.
	}
	return response, err
}

// tokens wraps a token source, and classifies a failure to refresh as transient or permanent.
type tokens struct{ source oauth2.TokenSource }

func (t tokens) Token() (*oauth2.Token, error) {
	token, err := t.source.Token()
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, &remote.Refusal{Status: refused.Response.StatusCode, Reason: "the credentials were not renewed: " + refused.ErrorCode}
	}
	if err != nil {
		return nil, &remote.Refusal{Reason: "the credentials were not renewed: " + err.Error(), Kind: remote.ErrBusy}
	}
	return token, nil
}
