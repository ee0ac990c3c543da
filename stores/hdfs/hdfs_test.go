package hdfs

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore/servertest"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
)

// A model of WebHDFS, after its documentation, keeps files in a folder and lists two at a time.
// It checks the driver's logic, and says nothing of how a real cluster answers.
type model struct {
	mu   sync.Mutex
	root string
}

type object = map[string]any

func throw(w http.ResponseWriter, status int, exception, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"RemoteException": object{"exception": exception, "message": message}})
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if token := query.Get("delegation"); token != "" {
		throw(w, http.StatusForbidden, "InvalidToken", "cannot find "+token)
		return
	}
	if slices.Contains([]string{"OPEN", "CREATE", "APPEND"}, query.Get("op")) && !query.Has("datanode") {
		http.Redirect(w, r, "http://"+r.Host+r.URL.RequestURI()+"&datanode", http.StatusTemporaryRedirect)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch err := m.run(w, r); {
	case errors.Is(err, fs.ErrNotExist):
		throw(w, http.StatusNotFound, "FileNotFoundException", err.Error())
	case errors.Is(err, fs.ErrExist):
		throw(w, http.StatusForbidden, "FileAlreadyExistsException", err.Error())
	case err != nil:
		throw(w, http.StatusForbidden, "IOException", err.Error())
	}
}

func (m *model) run(w http.ResponseWriter, r *http.Request) error {
	query, path := r.URL.Query(), filepath.Join(m.root, strings.TrimPrefix(r.URL.Path, "/webhdfs/v1"))
	sent, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	switch r.Method + " " + query.Get("op") {
	case "PUT MKDIRS":
		return os.MkdirAll(path, 0o777)
	case "PUT CREATE":
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, sent, 0o666))
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	held, _ := os.ReadFile(path) // nothing for a folder
	switch r.Method + " " + query.Get("op") {
	case "POST APPEND":
		return os.WriteFile(path, append(held, sent...), 0o666)
	case "GET OPEN":
		offset, _ := strconv.Atoi(query.Get("offset"))
		length, _ := strconv.Atoi(query.Get("length"))
		_, err := w.Write(held[offset:][:length])
		return err
	case "GET GETFILESTATUS":
		return json.NewEncoder(w).Encode(object{"FileStatus": describe("", info)})
	case "GET LISTSTATUS_BATCH":
		var listed []object
		if !info.IsDir() {
			listed = append(listed, describe("", info))
		}
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && entry.Name() > query.Get("startafter") {
				listed = append(listed, describe(entry.Name(), info))
			}
		}
		page := listed[:min(2, len(listed))]
		return json.NewEncoder(w).Encode(object{"DirectoryListing": object{
			"partialListing": object{"FileStatuses": object{"FileStatus": page}}, "remainingEntries": len(listed) - len(page),
		}})
	case "PUT RENAME":
		to := filepath.Join(m.root, query.Get("destination"))
		if _, err := os.Stat(to); err == nil && query.Get("renameoptions") != "OVERWRITE" {
			return fs.ErrExist
		}
		return os.Rename(path, to)
	case "DELETE DELETE":
		return os.Remove(path)
	}
	return errors.ErrUnsupported
}

func describe(name string, info fs.FileInfo) object {
	if info.IsDir() {
		return object{"pathSuffix": name, "type": "DIRECTORY", "length": 0}
	}
	return object{"pathSuffix": name, "type": "FILE", "length": info.Size(), "modificationTime": info.ModTime().UnixMilli()}
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestContractAfterFailover(t *testing.T) {
	standby := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		throw(w, http.StatusForbidden, "StandbyException", "not in state standby")
	}))
	driver := Driver(Options{User: "tester", NameNodes: map[string][]string{"service": {standby, serve(t, &model{root: t.TempDir()})}}})
	storetest.Run(t, storetest.At(t, driver, "hdfs://service/some/folder"))
	storetest.ListsMany(t, storetest.At(t, driver, "hdfs://service"), 5)
}

func TestAStandbyThatCannotCheckATokenIsSkipped(t *testing.T) {
	standby := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		throw(w, http.StatusForbidden, "SecurityException",
			"Failed to obtain user group information: org.apache.hadoop.security.token.SecretManager$InvalidToken: StandbyException")
	}))
	active := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(object{"FileStatus": object{"type": "FILE", "length": 0}})
	}))
	driver := Driver(Options{Token: servertest.Secret, NameNodes: map[string][]string{"service": {standby, active}}})
	if _, err := storetest.At(t, driver, "hdfs://service").Open(t.Context(), "any"); err != nil {
		t.Error(err)
	}
}

func TestAppendWhoseAnswerIsLostLandsOnce(t *testing.T) {
	server, lost := &model{root: t.TempDir()}, false
	nameNode := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Get("op") == "APPEND" && query.Has("datanode") && !lost {
			lost, w = true, httptest.NewRecorder()
			defer panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	}))
	storetest.Run(t, storetest.At(t, Driver(Options{User: "tester", NameNodes: map[string][]string{"service": {nameNode}}}), "hdfs://service"))
	if !lost {
		t.Error("nothing was appended")
	}
}

func TestRefusedTokenIsNotShown(t *testing.T) {
	driver := Driver(Options{Token: servertest.Secret, NameNodes: map[string][]string{"service": {serve(t, &model{})}}})
	_, err := storetest.At(t, driver, "hdfs://service").Open(t.Context(), "any")
	storetest.Refused(t, err, "check the credentials")
}

func TestNameNodesComeFromTheSite(t *testing.T) {
	text := "<configuration>"
	for name, value := range map[string]string{
		"fs.defaultFS": "hdfs://pair/", "dfs.ha.namenodes.pair": "a, b", "dfs.namenode.http-address": "0.0.0.0:50070",
		"dfs.namenode.http-address.pair.a": "one:1", "dfs.namenode.http-address.pair.b": "two:2",
	} {
		text += "<property><name>" + name + "</name><value>" + value + "</value></property>"
	}
	t.Setenv("HADOOP_CONF_DIR", t.TempDir())
	if err := os.WriteFile(filepath.Join(os.Getenv("HADOOP_CONF_DIR"), "hdfs-site.xml"), []byte(text+"</configuration>"), 0o666); err != nil {
		t.Fatal(err)
	}
	configured, err := readSite()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		site            site
		authority, want string
	}{
		{configured, "", "http://one:1 http://two:2"}, {configured, "pair", "http://one:1 http://two:2"},
		{configured, "other:8020", "http://other:50070"},
		{nil, "other:8020", "http://other:9870"}, {site{"dfs.http.policy": "HTTPS_ONLY"}, "other", "https://other:9871"},
		{nil, "", ""}, {nil, "me@other", ""},
	} {
		if urls, err := c.site.nameNodes(c.authority); strings.Join(urls, " ") != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%q: got %v, %v; want %s", c.authority, urls, err, c.want)
		}
	}
}
