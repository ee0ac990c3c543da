//go:build interop && unix

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// A browser is headless Chromium with one tab, driven by the DevTools protocol over a pair of pipes.
type browser struct {
	t        *testing.T
	requests *os.File
	replies  *bufio.Reader
	session  string
	calls    int
}

func newBrowser(t *testing.T) *browser {
	profile, err := os.MkdirTemp("", "browser")
	check(t, err)
	theirRequests, requests, err := os.Pipe()
	check(t, err)
	replies, theirReplies, err := os.Pipe()
	check(t, err)
	chromium := exec.Command("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir="+profile, "--window-size=1400,1000", "--remote-debugging-pipe")
	if os.Geteuid() == 0 {
		chromium.Args = append(chromium.Args, "--no-sandbox")
	}
	chromium.ExtraFiles = []*os.File{theirRequests, theirReplies}
	check(t, chromium.Start())
	check(t, theirRequests.Close())
	check(t, theirReplies.Close())
	t.Cleanup(func() {
		_ = requests.Close() // which ends Chromium
		_ = chromium.Wait()
		_ = replies.Close()
		_ = os.RemoveAll(profile) // its helpers may still be writing there
	})
	b := &browser{t: t, requests: requests, replies: bufio.NewReader(replies)}
	target := b.call("Target.createTarget", map[string]any{"url": "about:blank"}).TargetID
	b.session = b.call("Target.attachToTarget", map[string]any{"targetId": target, "flatten": true}).SessionID
	return b
}

// A devToolsResult has the fields of all the calls that are used.
type devToolsResult struct {
	TargetID, SessionID string
	Result              struct{ Value string }
	Data                []byte
}

func (b *browser) call(method string, params map[string]any) devToolsResult {
	b.t.Helper()
	b.calls++
	message := map[string]any{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	request, err := json.Marshal(message)
	check(b.t, err)
	_, err = b.requests.Write(append(request, 0))
	check(b.t, err)
	for {
		text, err := b.replies.ReadBytes(0)
		check(b.t, err)
		var reply struct {
			ID     int
			Result devToolsResult
		}
		check(b.t, json.Unmarshal(text[:len(text)-1], &reply))
		if reply.ID == b.calls {
			return reply.Result
		}
	}
}

// text returns the class of the summary, which gives its colour, and then all that the page shows, on one line.
func (b *browser) text() string {
	const expression = `document.getElementById("summary").className + " " + document.body.innerText`
	return strings.Join(strings.Fields(b.call("Runtime.evaluate", map[string]any{"expression": expression}).Result.Value), " ")
}

// await returns the page's text once that matches a pattern. The test's artifacts get a screenshot.
func (b *browser) await(pattern string) string {
	b.t.Helper()
	wanted := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		text := b.text()
		if wanted.MatchString(text) {
			picture := b.call("Page.captureScreenshot", map[string]any{}).Data
			check(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), fmt.Sprint(b.calls, ".png")), picture, 0o666))
			return text
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("the page never matched %s, and has: %s", pattern, text)
		}
	}
}

// watch starts the command with a dashboard, and opens that.
func (b *browser) watch(command *exec.Cmd) *exec.Cmd {
	b.t.Helper()
	command.Args = append(command.Args, "--ui=:0")
	log, err := command.StderrPipe()
	check(b.t, err)
	check(b.t, command.Start())
	b.t.Cleanup(func() {
		_ = command.Process.Kill() // it may have ended
		_ = command.Wait()
	})
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if _, url, found := strings.Cut(lines.Text(), "the dashboard is at "); found {
			b.call("Page.navigate", map[string]any{"url": url})
			return command
		}
	}
	b.t.Fatal("the command ended without a dashboard")
	return nil
}
