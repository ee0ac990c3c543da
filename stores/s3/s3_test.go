package s3

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func mock(t *testing.T, handler http.HandlerFunc) objstore.Store {
	return mockAt(t, "s3://bucket", handler)
}

func mockAt(t *testing.T, address string, handler http.HandlerFunc) objstore.Store {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_PROFILE", "")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	options := Options{Endpoint: server.URL, Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", "")}
	return storetest.At(t, Driver(options), address)
}

func TestBucketInAnotherRegionIsFound(t *testing.T) {
	store := mock(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/") {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			w.WriteHeader(http.StatusMovedPermanently)
			fmt.Fprint(w, "<Error><Code>PermanentRedirect</Code></Error>")
		}
	})
	if err := objstore.Put(t.Context(), store, "name", nil); err != nil {
		t.Error(err)
	}
}

func TestCopyThatFailsAfterItsStatusKeepsItsSource(t *testing.T) {
	requests := make(chan string, 10)
	store := mock(t, func(w http.ResponseWriter, r *http.Request) {
		requests <- r.Method
		if len(requests) == 1 {
			fmt.Fprint(w, "<Error><Code>InternalError</Code></Error>")
		} else {
			fmt.Fprint(w, "<CopyObjectResult></CopyObjectResult>")
		}
	})
	if err := store.Move(t.Context(), objstore.Move{From: "a", To: "b"}); err != nil || len(requests) != 3 {
		t.Fatalf("%d requests, %v", len(requests), err)
	}
	if got := <-requests + " " + <-requests + " " + <-requests; got != "PUT PUT DELETE" {
		t.Errorf("the requests were %s", got)
	}
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func TestADirectoryBucketIsSentOnlyWhatItTakes(t *testing.T) {
	store := mockAt(t, "s3://logs--use1-az4--x-s3", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch query := r.URL.Query(); {
		case r.Header.Get("Content-MD5") != "" || query.Has("start-after"):
			refuse(w, http.StatusNotImplemented, "NotImplemented")
		case query.Has("session"):
			fmt.Fprint(w, "<CreateSessionResult><Credentials><AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey>"+
				"<SessionToken>c</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></CreateSessionResult>")
		case query.Has("uploads") && r.Header.Get("X-Amz-Checksum-Algorithm") == "CRC32":
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		case r.Method == http.MethodPost && strings.Count(string(body), "<ChecksumCRC32>") == 2:
			fmt.Fprint(w, "<CompleteMultipartUploadResult></CompleteMultipartUploadResult>")
		case query.Has("list-type"):
			fmt.Fprint(w, "<ListBucketResult><Contents><Key>c</Key></Contents><Contents><Key>b</Key></Contents></ListBucketResult>")
		case r.Header.Get("X-Amz-Checksum-Crc32") == "", string(body) == "123456789" && r.Header.Get("X-Amz-Checksum-Crc32") != "y/Q5Jg==":
			refuse(w, http.StatusBadRequest, "BadDigest")
		}
	})
	check.OK(t, objstore.PutNew(t.Context(), store, "small", []byte("123456789")))
	check.OK(t, objstore.PutNew(t.Context(), store, "large", make([]byte, remote.PartBytes+1)))
	entries, err := objstore.ListAfter(t.Context(), store, "", "a")
	if err != nil || len(entries) != 2 || entries[0].Name != "b" {
		t.Errorf("got %v, %v", entries, err)
	}
}

func TestAConflictOnCompletingStartsANewUpload(t *testing.T) {
	for _, otherWriterWon := range []bool{false, true} {
		var uploads, conflicts atomic.Int32
		store := mock(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			switch query := r.URL.Query(); {
			case query.Has("uploads"):
				fmt.Fprintf(w, "<InitiateMultipartUploadResult><UploadId>%d</UploadId></InitiateMultipartUploadResult>", uploads.Add(1))
			case r.Method == http.MethodGet && otherWriterWon:
				fmt.Fprint(w, "x")
			case r.Method == http.MethodGet:
				refuse(w, http.StatusNotFound, "NoSuchKey")
			case r.Method != http.MethodPost:
			case query.Get("uploadId") != "1":
				fmt.Fprint(w, "<CompleteMultipartUploadResult></CompleteMultipartUploadResult>")
			case conflicts.Add(1) == 1:
				refuse(w, http.StatusConflict, "ConditionalRequestConflict")
			default:
				refuse(w, http.StatusNotFound, "NoSuchUpload")
			}
		})
		err := objstore.PutNew(t.Context(), store, "large", make([]byte, remote.PartBytes+1))
		if otherWriterWon && !errors.Is(err, fs.ErrExist) || !otherWriterWon && (err != nil || uploads.Load() != 2) {
			t.Errorf("the other writer won: %t; got %v after %d uploads", otherWriterWon, err, uploads.Load())
		}
	}
}

func TestFixedKeysThatHaveExpiredAreNotRetried(t *testing.T) {
	store := mock(t, func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusBadRequest, "ExpiredToken") })
	storetest.Refused(t, objstore.Put(t.Context(), store, "name", nil), "check the credentials")
}
