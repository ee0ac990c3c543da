package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

//go:embed workloads
var builtIn embed.FS

// standard are the workloads that run by default. The others in their folder are for state that outgrows memory.
var standard = []string{
	"yahoo", "yahoo-json", "ingest", "filter", "aggregate", "sliding", "session", "join", "dedup", "big-state", "tiny-batches",
}

// A workload is a pipeline over the generated tables, which fills the table "result".
type workload struct {
	name, script string
	// peerScripts holds the equivalent query in each peer's SQL. It comes from a file with the workload's name, in a folder
	// named after the peer.
	peerScripts map[string]string
}

// findWorkloads loads built-in workloads by name and others by path. "standard" and "nexmark" name sets of workloads.
func findWorkloads(names []string) (found []workload, err error) {
	if len(names) == 0 {
		names = standard
	}
	groups := map[string][]string{"standard": standard, "nexmark": builtInNames("workloads/nexmark/q*.sql")}
	known := builtInNames("workloads/*.sql")
	for _, name := range names {
		var w workload
		switch {
		case groups[name] != nil:
			members, err := findWorkloads(groups[name])
			if err != nil {
				return nil, err
			}
			found = append(found, members...)
			continue
		case slices.Contains(known, name):
			w, err = load(builtIn, "workloads/", name)
		case slices.Contains(groups["nexmark"], name):
			w, err = load(builtIn, "workloads/nexmark/", name)
			w.script = nexmarkDeclarations + w.script
		case strings.HasSuffix(name, ".sql"):
			w, err = load(os.DirFS(filepath.Dir(name)), "", strings.TrimSuffix(filepath.Base(name), ".sql"))
		case strings.HasPrefix(name, "-"):
			err = fmt.Errorf("put %s before the workloads", name)
		default:
			err = fmt.Errorf("there is no workload %q: %s", name, fault.Suggest(name, append(known, "nexmark", "standard")))
		}
		if err != nil {
			return nil, err
		}
		found = append(found, w)
	}
	return found, nil
}

// builtInNames lists the workloads that match a pattern. It puts short names first, so that q9 comes before q10.
func builtInNames(pattern string) []string {
	names, _ := fs.Glob(builtIn, pattern) // it fails only on a malformed pattern
	for i, path := range names {
		names[i] = strings.TrimSuffix(filepath.Base(path), ".sql")
	}
	slices.SortStableFunc(names, func(a, b string) int { return len(a) - len(b) })
	return names
}

func load(files fs.FS, folder, name string) (workload, error) {
	script, err := fs.ReadFile(files, folder+name+".sql")
	if err != nil {
		return workload{}, err
	}
	w := workload{name, string(script), map[string]string{}}
	for _, p := range knownPeers {
		form, err := fs.ReadFile(files, folder+p.name+"/"+name+".sql")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return w, err
		}
		w.peerScripts[p.name] = string(form)
	}
	return w, nil
}

// reads reports whether the script has a path in a generated table.
func (w workload) reads(table string) bool {
	return regexp.MustCompile("['\"`/]" + table + "['\"`/]").MatchString(w.script)
}

var noopSink = regexp.MustCompile(`(?i)\bresult\s+USING\s+noop\b[^;]*`)

func (w workload) discards() bool { return noopSink.MatchString(w.script) }

func (w workload) updates() bool { return strings.Contains(noopSink.FindString(w.script), "'update'") }

// keepingRows returns the script with a sink whose rows can be checked. File sinks do not support update mode, so updates
// are printed instead.
func (w workload) keepingRows() string {
	if w.updates() {
		return noopSink.ReplaceAllString(w.script, "result USING console OPTIONS (format 'jsonl', outputMode 'update')")
	}
	return noopSink.ReplaceAllString(w.script, "result USING parquet OPTIONS (path 'result')")
}
