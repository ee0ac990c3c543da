package dashboard

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/arrowstream/arrowstream/internal/serve/vitals"
	"github.com/arrowstream/arrowstream/progress"
)

// web holds the page, and under uplot/ the files of uPlot 1.6.32 as npm has them, with their licence.
//
//go:embed web
var web embed.FS

func (s *Server) routes() http.Handler {
	page, _ := fs.Sub(web, "web") // This fails only for a malformed name.
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.Handle("GET /metrics", metricsHandler(s.tracker))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.serveReadiness)
	mux.HandleFunc("GET /api/queries", s.serveQueries)
	mux.HandleFunc("GET /api/queries/{runId}", s.serveQuery)
	mux.HandleFunc("GET /api/queries/{runId}/progress", s.serveProgress)
	return mux
}

func (s *Server) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if !s.ready.Load() {
		http.Error(w, "starting", http.StatusServiceUnavailable)
		return
	}
	for _, r := range s.tracker.Readings() {
		if r.State == vitals.Restarting {
			http.Error(w, fmt.Sprintf("the query %q is restarting", r.Label()), http.StatusServiceUnavailable)
			return
		}
	}
	fmt.Fprintln(w, "ok")
}

const noSuchRun = "there is no such run; /api/queries lists those there are"

func (s *Server) serveQueries(w http.ResponseWriter, r *http.Request) {
	s.viewers.listing(r)
	serveJSON(w, s.tracker.Readings())
}

func (s *Server) serveQuery(w http.ResponseWriter, r *http.Request) {
	defer s.viewers.showing(r)
	reading, points, found := s.tracker.History(r.PathValue("runId"))
	if !found {
		http.Error(w, noSuchRun, http.StatusNotFound)
		return
	}
	serveJSON(w, struct {
		vitals.Reading
		History []vitals.Point `json:"history"`
	}{reading, points})
}

func (s *Server) serveProgress(w http.ResponseWriter, r *http.Request) {
	query, found := s.tracker.Query(r.PathValue("runId"))
	if !found {
		http.Error(w, noSuchRun, http.StatusNotFound)
		return
	}
	serveJSON(w, append([]progress.Report{}, query.RecentProgress()...))
}

func serveJSON(w http.ResponseWriter, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(append(body, '\n')) // An error means that the client has gone.
}
