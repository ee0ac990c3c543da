//go:build unix

package awsconfig_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/kinesis"
	"github.com/arrowstream/arrowstream/stores/s3"
)

// issueKeys sets up a profile whose credential_process gives the key OLD, then fails once, and from then on gives the key NEW.
func issueKeys(t *testing.T, oldExpires time.Time) {
	folder := t.TempDir()
	script := fmt.Sprintf(`cd "$(dirname "$0")"
key=NEW expires=2100-01-01T00:00:00Z
if mkdir first 2>/dev/null; then key=OLD expires=%s; elif mkdir second 2>/dev/null; then exit 1; fi
printf '{"Version": 1, "AccessKeyId": "%%s", "SecretAccessKey": "dummy", "Expiration": "%%s"}' $key $expires
`, oldExpires.UTC().Format(time.RFC3339))
	issuer, profile := filepath.Join(folder, "issuer"), filepath.Join(folder, "config")
	check.OK(t, os.WriteFile(issuer, []byte(script), 0o666))
	check.OK(t, os.WriteFile(profile, []byte("[profile test]\ncredential_process = sh "+issuer+"\n"), 0o666))
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "test", "AWS_CONFIG_FILE": profile, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_WEB_IDENTITY_TOKEN_FILE": "", "AWS_REGION": "us-east-1",
	} {
		t.Setenv(name, value)
	}
}

var services = map[string]struct {
	expired, answer string
	call            func(t *testing.T, endpoint string) error
}{
	"S3": {"<Error><Code>ExpiredToken</Code></Error>", "", func(t *testing.T, endpoint string) error {
		return objstore.Put(t.Context(), storetest.At(t, s3.Driver(s3.Options{Endpoint: endpoint}), "s3://bucket"), "name", nil)
	}},
	"Kinesis": {
		`{"__type": "ExpiredTokenException"}`, `{"StreamDescriptionSummary": {"RetentionPeriodHours": 24}}`,
		func(t *testing.T, endpoint string) error {
			source := kinesis.Source{Stream: "events", Endpoint: endpoint, MinFetchPeriod: time.Millisecond}
			reader, err := source.Open(t.Context(), sources.Request{})
			if err != nil {
				return err
			}
			return reader.Close()
		},
	},
}

func TestTemporaryKeysAreRenewed(t *testing.T) {
	for name, service := range services {
		// Keys that are about to expire are never sent. Others are renewed once the service, whose clock may differ, refuses them.
		for lifetime, wantRefusals := range map[time.Duration]int32{time.Minute: 0, 24 * time.Hour: 1} {
			t.Run(fmt.Sprint(name, " ", lifetime), func(t *testing.T) {
				issueKeys(t, time.Now().Add(lifetime))
				var refusals atomic.Int32
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if strings.Contains(r.Header.Get("Authorization"), "Credential=NEW/") {
						fmt.Fprint(w, service.answer)
						return
					}
					refusals.Add(1)
					w.WriteHeader(http.StatusBadRequest)
					fmt.Fprint(w, service.expired)
				}))
				defer server.Close()
				check.OK(t, service.call(t, server.URL))
				if refusals.Load() != wantRefusals {
					t.Errorf("%d requests were refused, want %d", refusals.Load(), wantRefusals)
				}
			})
		}
	}
}
