// Package servertest starts real object servers on loopback, for tests behind
// the interop tag. It imports no cloud SDK. A server ends with its test.
package servertest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The dummy credentials of every test server.
const (
	Account = "arrowstream"
	Secret  = "ZHVtbXktc2VjcmV0" // base64, as Azure wants
	bucket  = "bucket"
)

// A Server has one empty bucket.
type Server struct {
	// Address is the bucket's, such as s3://bucket.
	Address string
	// URL is where clients are sent.
	URL string
	env func(url string) []string
}

// Env returns the variables, as NAME=value, that lead a driver to the server and nowhere else.
func (s Server) Env() []string { return append(s.env(s.URL), "AWS_EC2_METADATA_DISABLED=true") }

// Setenv sets those variables until the test ends.
func (s Server) Setenv(t testing.TB) {
	for _, variable := range s.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// MinIO starts the program minio.
func MinIO(t testing.TB) Server {
	data, host := t.TempDir(), freeHost(t)
	check(t, os.Mkdir(filepath.Join(data, bucket), 0o777))
	command := exec.Command("minio", "server", "--quiet", "--address", host, "--certs-dir", t.TempDir(), data)
	command.Env = append(os.Environ(), "MINIO_ROOT_USER="+Account, "MINIO_ROOT_PASSWORD="+Secret, "MINIO_BROWSER=off", "MINIO_UPDATE=off")
	start(t, command, func() bool { return answers(http.MethodGet, "http://"+host+"/minio/health/cluster", nil) })
	return Server{"s3://" + bucket, "http://" + host, func(url string) []string {
		return []string{
			"AWS_ENDPOINT_URL=" + url, "AWS_ENDPOINT_URL_S3=" + url, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false", "AWS_REGION=us-east-1",
			"AWS_ACCESS_KEY_ID=" + Account, "AWS_SECRET_ACCESS_KEY=" + Secret, "AWS_SESSION_TOKEN=",
			"AWS_PROFILE=", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		}
	}}
}

// Azurite starts the program azurite-blob.
func Azurite(t testing.TB) Server {
	host := freeHost(t)
	ip, port, _ := strings.Cut(host, ":")
	command := exec.Command("azurite-blob", "--blobHost", ip, "--blobPort", port,
		"--inMemoryPersistence", "--silent", "--disableTelemetry", "--skipApiVersionCheck")
	command.Dir, command.Env = t.TempDir(), append(os.Environ(), "AZURITE_ACCOUNTS="+Account+":"+Secret)
	start(t, command, func() bool { return createContainer(host) })
	return Server{"abfss://" + bucket + "@" + Account + ".dfs.core.windows.net", "http://" + host, func(url string) []string {
		return []string{fmt.Sprintf("AZURE_STORAGE_CONNECTION_STRING=AccountName=%s;AccountKey=%s;BlobEndpoint=%s/%[1]s", Account, Secret, url)}
	}}
}

func createContainer(host string) bool {
	const version = "2021-12-02"
	date, path := time.Now().UTC().Format(http.TimeFormat), "/"+Account+"/"+bucket
	key, _ := base64.StdEncoding.DecodeString(Secret)
	signature := hmac.New(sha256.New, key)
	fmt.Fprintf(signature, "PUT%sx-ms-date:%s\nx-ms-version:%s\n/%s%s\nrestype:container",
		strings.Repeat("\n", 12), date, version, Account, path)
	return answers(http.MethodPut, "http://"+host+path+"?restype=container", http.Header{
		"X-Ms-Date": {date}, "X-Ms-Version": {version},
		"Authorization": {"SharedKey " + Account + ":" + base64.StdEncoding.EncodeToString(signature.Sum(nil))},
	})
}

// FakeGCS starts the program fake-gcs-server.
func FakeGCS(t testing.TB) Server {
	data, host := t.TempDir(), freeHost(t)
	ip, port, _ := strings.Cut(host, ":")
	check(t, os.Mkdir(filepath.Join(data, bucket), 0o777))
	command := exec.Command("fake-gcs-server", "-scheme", "http", "-host", ip, "-port", port, "-external-url", "http://"+host,
		"-backend", "memory", "-data", data, "-log-level", "error")
	start(t, command, func() bool { return answers(http.MethodGet, "http://"+host+"/storage/v1/b/"+bucket, nil) })
	return Server{"gs://" + bucket, "http://" + host, func(url string) []string { return []string{"STORAGE_EMULATOR_HOST=" + url} }}
}

func freeHost(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, listener.Close())
	return listener.Addr().String()
}

// startTimeout bounds a wait for a server. A JVM on a busy machine can take minutes to start.
const startTimeout = 5 * time.Minute

func start(t testing.TB, command *exec.Cmd, ready func() bool) {
	var output strings.Builder
	command.Stdout, command.Stderr = &output, &output
	check(t, command.Start())
	ended := make(chan struct{})
	go func() {
		_ = command.Wait() // it is killed, or its output says why it ended
		close(ended)
	}()
	t.Cleanup(func() {
		_ = command.Process.Kill()
		<-ended
	})
	for deadline := time.Now().Add(startTimeout); !ready(); {
		select {
		case <-ended:
			t.Fatalf("%s did not become ready:\n%s", command.Path, output.String())
		case <-time.After(50 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			_ = command.Process.Kill()
		}
	}
}

func answers(method, url string, header http.Header) bool {
	request, err := http.NewRequest(method, url, nil)
	if err != nil {
		return false
	}
	request.Header = header
	response, err := (&http.Client{Timeout: 10 * time.Second}).Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode < 300
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
