//go:build interop

package dashboard

import (
	"context"
	"html"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks/noop"
)

// A page is what headless Chromium made of an address.
type page struct {
	t       *testing.T
	dom     string
	picture image.Image
	// console has what the page logged, which includes exceptions and all that its policy blocked.
	console []string
}

func browse(t *testing.T, url string, flags ...string) page {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "browser")
	check.OK(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) }) // Chromium's helpers may still be writing there
	shot := filepath.Join(dir, "page.png")
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+dir,
		"--enable-logging=stderr", "--window-size=1400,1300", "--virtual-time-budget=1500", "--dump-dom", "--screenshot="+shot)
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	var log strings.Builder
	browser := exec.CommandContext(ctx, "chromium", append(flags, url)...)
	browser.Stderr = &log
	dom, err := browser.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	file, err := os.Open(shot)
	check.OK(t, err)
	picture, err := png.Decode(file)
	check.OK(t, err)
	check.OK(t, file.Close())
	return page{t, string(dom), picture, regexp.MustCompile(`CONSOLE.*`).FindAllString(log.String(), -1)}
}

func (p page) shows(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.dom, text) {
			p.t.Errorf("the page lacks %s:\n%s", text, p.dom)
		}
	}
}

// paints checks that the page has more pixels of a colour than a legend alone would.
func (p page) paints(what string, rgb uint32) {
	p.t.Helper()
	want, pixels := color.RGBA{uint8(rgb >> 16), uint8(rgb >> 8), uint8(rgb), 255}, 0
	for y := range p.picture.Bounds().Dy() {
		for x := range p.picture.Bounds().Dx() {
			if color.RGBAModel.Convert(p.picture.At(x, y)) == want {
				pixels++
			}
		}
	}
	if pixels < 1500 {
		p.t.Errorf("%s has %d pixels of #%06x", what, pixels, rgb)
	}
}

func (p page) isQuiet() {
	p.t.Helper()
	if p.console != nil {
		p.t.Errorf("the console has:\n%s", strings.Join(p.console, "\n"))
	}
}

// stepsApart checks the number of operators in the plan, and that none overlap.
func (p page) stepsApart(n int) {
	p.t.Helper()
	places := map[string]bool{}
	for _, place := range regexp.MustCompile(`style="left: \d+px; top: \d+px; width: \d+px; height: 100px`).FindAllString(p.dom, -1) {
		places[place] = true
	}
	if steps := strings.Count(p.dom, `class="step`); steps != n || len(places) != n {
		p.t.Errorf("%d steps are in %d places, want %d", steps, len(places), n)
	}
}

func TestThePageInChromium(t *testing.T) {
	const markup = "<img src=x onerror=alert(1)>"
	s := newSite(t)
	ticks := s.ticks().Observe(markup, fn.Max(fn.Lit(markup)).As(markup))
	counts := ticks.WithWatermark("timestamp", time.Second).GroupBy(fn.Window(fn.Col("timestamp"), 2*time.Second)).Count()
	filtered := s.ticks().Filter(fn.Call("string", fn.Col("value")).Eq(markup))
	query := s.start(counts.WriteStream(noop.Sink{}).And(filtered.WriteStream(noop.Sink{})).
		QueryName(markup).Trigger(arrowstream.Every(50 * time.Millisecond)))
	failed := s.start(s.ticks().Select(fn.Call("raise_error", markup).Cast("STRING")).WriteStream(noop.Sink{}).QueryName("broken"))
	s.await(func() bool {
		_, points, _ := s.tracker.History(query.RunID())
		return len(points) >= 3
	})
	text := html.EscapeString(markup)

	light := browse(t, s.URL())
	light.shows("<title>"+text, ">Keeping up<", "The costliest part is",
		"<td>"+text+" · "+text+"</td><td>"+text+"</td>", ">Aggregate</strong>")
	light.stepsApart(7)
	light.paints("the light page", 0xf4f5f8)
	light.paints("the chart of batch times", 0x3b6ef5)
	light.isQuiet()
	if charts := strings.Count(light.dom, "<canvas"); charts != 6 || strings.Contains(light.dom, `<img src="x"`) {
		t.Errorf("the page has %d charts, or a name has become markup:\n%s", charts, light.dom)
	}

	dark := browse(t, s.URL()+"#"+failed.RunID(), "--blink-settings=preferredColorScheme=0")
	dark.shows(">Failed<", text+"\n\trow: rate-micro-batch</span>", "No batch has run yet.")
	dark.paints("the dark page", 0x0e1117)
	dark.isQuiet()
}

func TestThePageSaysWhenTheProcessIsGone(t *testing.T) {
	s, answers := newSite(t), make(chan struct{}, 2)
	s.start(s.ticks().WriteStream(noop.Sink{}).QueryName("orders").Trigger(arrowstream.Every(time.Second)))
	// The process answers for one refresh, behind a proxy that serves it under a path.
	proxy := httptest.NewServer(http.StripPrefix("/streams", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/") {
			select {
			case answers <- struct{}{}:
			default:
				w.WriteHeader(http.StatusBadGateway)
				return
			}
		}
		s.http.Handler.ServeHTTP(w, r)
	})))
	defer proxy.Close()
	browse(t, proxy.URL+"/streams/").shows(`role="status">No answer from the process`, ">orders</a>", ">Rows read<")
}
