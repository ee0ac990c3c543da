//go:build interop && unix

package main

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
)

// startKubernetes starts an API server on loopback, which runs no pods, and returns kubectl for it.
func startKubernetes(t *testing.T) func(args ...string) (string, error) {
	if _, err := exec.LookPath("kube-apiserver"); err != nil {
		t.Skip(".ci/run kubernetes installs what this test needs")
	}
	dir, token := t.TempDir(), rand.Text()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	encodedKey := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	check(t, os.WriteFile(filepath.Join(dir, "key"), encodedKey, 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "tokens"), []byte(token+",ann,1,system:masters\n"), 0o600))
	command := func(name string, args ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), name, args...)
		command.Env = []string{"HOME=" + dir} // This hides the user's own kubeconfig.
		return command
	}
	daemon := func(name string, args ...string) {
		server := command(name, args...)
		server.Dir = dir
		check(t, server.Start())
		t.Cleanup(func() { _ = server.Wait() }) // the end of the test kills it
	}
	etcd, peers, port := "http://127.0.0.1:"+freePort(t), "http://127.0.0.1:"+freePort(t), freePort(t)
	daemon("etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls="+peers,
		"--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers)
	daemon("kube-apiserver", "--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port,
		"--endpoint-reconciler-type=none", "--cert-dir=.", "--token-auth-file=tokens", "--authorization-mode=RBAC",
		"--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer=test", "--service-account-key-file=key", "--service-account-signing-key-file=key")
	kubectl := func(args ...string) (string, error) {
		out, err := command("kubectl", append([]string{
			"--server=https://127.0.0.1:" + port, "--certificate-authority=" + filepath.Join(dir, "apiserver.crt"),
			"--token=" + token, "--warnings-as-errors",
		}, args...)...).CombinedOutput()
		return string(out), err
	}
	eventually(t, "the API server", func() bool {
		_, err := kubectl("get", "namespace", "default")
		return err == nil
	})
	return kubectl
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func TestKubernetesTakesTheManifests(t *testing.T) {
	kubectl := startKubernetes(t)
	must := func(args ...string) string {
		t.Helper()
		out, err := kubectl(args...)
		if err != nil {
			t.Fatalf("kubectl %s: %v\n%s", args, err, out)
		}
		return out
	}
	must("label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
	t.Log(must("version"), must("apply", "--validate=strict", "--kustomize=../../deploy/autoscaling"))
	const allowRoot = `--patch={"spec":{"template":{"spec":{"securityContext":null}}}}`
	if out, err := kubectl("patch", "deployment", "arrowstream", "--dry-run=server", allowRoot); err == nil {
		t.Errorf("the server accepts a pod that may run as root: %s", out)
	}

	// What the pod would run is run here, and must answer what the probes and the autoscaler ask.
	container := func(path string) []string {
		return strings.Fields(must("get", "deployment", "arrowstream", "--output=jsonpath={.spec.template.spec.containers[0]"+path+"}"))
	}
	kafka, dir, ui := kafkatest.StartFake(t), t.TempDir(), "127.0.0.1:"+freePort(t)
	kafka.Create("orders-by-shop", 1)
	here := strings.NewReplacer(
		"/pipeline/", "../../deploy/base/",
		"$(GROUP)", "revenue",
		"$(CHECKPOINT)", dir+"/checkpoint",
		"0.0.0.0:"+container(".ports[0].containerPort")[0], ui,
	)
	args := strings.Fields(here.Replace(strings.Join(container(".args[*]"), " ")))
	if !strings.Contains(strings.Join(args, " "), "--ui="+ui) {
		t.Fatalf("%s would not listen on the pod's port", args)
	}
	pod := exec.CommandContext(t.Context(), "arrowstream", args...)
	pod.Env, pod.Stderr = append(os.Environ(), "BROKERS="+kafka.Brokers[0], "OUTPUT="+dir+"/table"), t.Output()
	check(t, pod.Start())
	serves := func(path, pattern string) {
		eventually(t, path+" "+pattern, func() bool {
			response, err := http.Get("http://" + ui + path)
			if err != nil {
				return false
			}
			body, err := io.ReadAll(response.Body)
			return response.Body.Close() == nil && err == nil && response.StatusCode == http.StatusOK && regexp.MustCompile(pattern).Match(body)
		})
	}
	serves(container(".livenessProbe.httpGet.path")[0], "ok")
	serves(container(".readinessProbe.httpGet.path")[0], "ok")
	serves("/metrics", `(?m)^arrowstream_batches_total\{.*name="task-0"\} [1-9]`)
	for _, metric := range strings.Split(must("get", "hpa", "arrowstream", "--output=jsonpath={.spec.metrics[*].pods.metric.name}"), " ") {
		serves("/metrics", `(?m)^`+metric+` \d`)
	}
	check(t, pod.Process.Signal(syscall.SIGTERM))
	check(t, pod.Wait())
}
