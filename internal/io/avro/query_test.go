package avro_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	peer "github.com/twmb/avro"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/memtable"
	"github.com/arrowstream/arrowstream/sources/memory"
)

// evaluate returns an expression as JSON, or the error.
func evaluate(t *testing.T, expression string) string {
	rows, err := arrowstream.Collect[struct{ V string }](t.Context(),
		arrowstream.NewSession(arrowstream.Options{HTTPClient: http.DefaultClient}).
			SQL("SELECT to_json(array("+expression+"), map('ignoreNullFields', 'false')) AS v"))
	if err != nil {
		return err.Error()
	}
	return rows[0].V
}

func expectEach(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		if got := evaluate(t, c[0]); !strings.Contains(got, c[1]) || strings.Contains(got, "hunter2") {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

var (
	first  = record(`'name': 'id', 'type': 'int'`)
	second = record(`'name': 'id', 'type': 'long'`, `'name': 'page', 'type': 'string', 'default': '/'`)
	third  = record(`'name': 'extra', 'type': 'n.Extra'`, `'name': 'page', 'type': 'string'`, `'name': 'id', 'type': 'long'`)
	extra  = schema(`{'type': 'fixed', 'name': 'n.Extra', 'size': 1}`)
)

func TestFunctions(t *testing.T) {
	expectEach(t, [][2]string{
		{"from_avro(X'02', '" + first + "')", `[{"id":1}]`},
		{"from_avro(NULL, '" + first + "', NULL)", `[null]`},
		{"from_avro(X'02', '" + first + "', map('avroSchema', '" + second + "'))", `[{"id":1,"page":"/"}]`},
		{"from_avro(X'02', '" + second + "', map('avroSchema', '" + first + "'))", "AVRO_INCOMPATIBLE_READ_TYPE"},
		{"from_avro(X'0208', '" + second + "')", "[MALFORMED_AVRO_MESSAGE] cannot read the Avro record that starts X'0208': at byte 2"},
		{"from_avro(X'0208', '" + second + "', map('mode', 'permissive'))", `[{"id":null,"page":null}]`},
		{`from_avro(X'', '"int"', map('mode', 'PERMISSIVE'))`, "[null]"},
		{`from_avro(X'02', '"int"', map('mode', 'DROPMALFORMED'))`, "PARSE_MODE_UNSUPPORTED"},
		{`from_avro(X'02', '"int"', map('mod', 'x'))`, `did you mean "mode"`},
		{`from_avro(X'02', '"int"', map('ann:hunter2', 'x'))`, `has no option "ann:..."`},
		{`from_avro(X'02', NULL)`, "must be a constant string"},
		{`from_avro(X'0002', '["int", "string"]', map('enableStableIdentifiersForUnionType', 'true'))`,
			`[{"member_int":1,"member_string":null}]`},
		{`from_avro(X'02', '"int"') = from_avro(X'02', '{"type": "int"}', map('avroSchema', '"long"'))`, "[true]"},
		{`schema_of_avro('{"type": "map", "values": ` + first + `}')`, "MAP<STRING, STRUCT<id: INT>>"},
		{"hex(to_avro(named_struct('ID', 1), '" + second + "'))", `["02022F"]`},
		{"hex(to_avro(named_struct('a', 1, 'b', CAST(NULL AS STRING), 'c', 1.5BD)))", `["000202000F"]`},
		{"hex(to_avro(1, NULL))", `["0002"]`},
		{"to_avro(make_interval(1))", "cannot be written"},
		{"to_avro(named_struct('id', CAST(NULL AS INT)), '" + first + "')", "in the field id, the value is NULL"},
	})
}

// A registry serves one subject, in which a schema's id is its version.
type registry struct {
	*httptest.Server
	mu      sync.Mutex
	schemas []string
	fetches int
	// down makes requests fail, by turns with a status and with a broken connection.
	down     bool
	failures int
}

func newRegistry(t *testing.T, schemas ...string) *registry {
	r := &registry{schemas: schemas}
	r.Server = httptest.NewServer(r)
	t.Cleanup(r.Close)
	return r
}

func (r *registry) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	status, answer := r.answer(request)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer)
}

func (r *registry) answer(request *http.Request) (int, map[string]any) {
	if r.down {
		r.failures++
		if r.failures%2 == 0 {
			panic(http.ErrAbortHandler)
		}
		return 503, nil
	}
	if user, password, _ := request.BasicAuth(); user+":"+password != "ann:hunter2" &&
		request.Header.Get("Authorization") != "Bearer hunter2" {
		return 401, map[string]any{"error_code": 401, "message": "Unauthorized"}
	}
	var id int
	var posted struct{ Schema string }
	_ = json.NewDecoder(request.Body).Decode(&posted)
	switch path := request.Method + " " + request.URL.EscapedPath(); path {
	case "GET /subjects/extra/versions/1":
		return 200, map[string]any{"schema": extra}
	case "GET /subjects/a%2Fb/versions/latest":
		id = len(r.schemas)
	case "POST /subjects/a%2Fb/versions":
		if !slices.Contains(r.schemas, posted.Schema) {
			r.schemas = append(r.schemas, posted.Schema)
		}
		return 200, map[string]any{"id": slices.Index(r.schemas, posted.Schema) + 1}
	case "POST /subjects/a%2Fb":
		id = slices.Index(r.schemas, posted.Schema) + 1
	default:
		if _, err := fmt.Sscanf(path, "GET /schemas/ids/%d", &id); err != nil {
			return 404, map[string]any{"error_code": 40401, "message": "Subject not found"}
		}
		r.fetches++
	}
	if id < 1 || id > len(r.schemas) {
		return 404, map[string]any{"error_code": 40403, "message": "Schema not found"}
	}
	answer := map[string]any{"id": id, "schema": r.schemas[id-1]}
	if r.schemas[id-1] == third {
		answer["references"] = []any{map[string]any{"name": "n.Extra", "subject": "extra", "version": 1}}
	}
	return 200, answer
}

func (r *registry) options(more string) string {
	return "map('schemaRegistryAddress', '" + r.URL + "', 'confluent.schema.registry.basic.auth.user.info', 'ann:hunter2'" + more + ")"
}

func TestRegistry(t *testing.T) {
	r := newRegistry(t, `"string"`, first)
	subject, permissive := r.options(", 'subject', 'a/b'"), r.options(", 'mode', 'PERMISSIVE'")
	read := func(data, options string) string {
		return "from_avro(X'" + data + "', '" + second + "', " + options + ")"
	}
	expectEach(t, [][2]string{
		{"from_avro(X'000000000202', NULL, " + subject + ")", `[{"id":1}]`},
		{"from_avro(X'000000000202', NULL, " + permissive + ")", "needs the option subject"},
		{"from_avro(X'000000000202', NULL, " + r.options(", 'subject', 'other'") + ")", "Subject not found"},
		{read("000000000202", "map('schemaRegistryAddress', '"+strings.Replace(r.URL, "//", "//ann:hunter2@", 1)+"/')"), `[{"id":1,"page":"/"}]`},
		{read("000000000202", "map('schemaRegistryAddress', '"+r.URL+"', 'confluent.schema.registry.bearer.auth.token', 'hunter2')"), `"id":1`},
		{read("000000000202", "map('schemaRegistryAddress', 'http://ann:hunter2/@127.0.0.1')"), "address is malformed"},
		{read("02", subject), "does not start with a zero byte"},
		{read("000000000902", subject), "with schema 9, the schema registry has no such schema"},
		{read("000000000100", subject), "with schema 1, string was written"},
		{read("000000000902", permissive), `[{"id":null,"page":null}]`},
		{read("000000000202", strings.Replace(permissive, "ann:", "bob:", 1)), "status 401"},
		{read("000000000202", strings.Replace(permissive, r.URL, r.URL+"/wrong", 1)), "status 404"},
		{"hex(to_avro(named_struct('id', 1), NULL, " + subject + "))", `["000000000202"]`},
		{"to_avro(named_struct('id', 1), '" + second + "', " + r.options(", 'subject', 'a/b', 'auto.register.schemas', 'false'") + ")",
			`no such schema in the subject "a/b"`},
		{"hex(to_avro(named_struct('id', 1), '" + second + "', " + subject + "))", `["000000000302022F"]`},
	})
}

func TestMalformedValuesAreCountedAsJSONsAre(t *testing.T) {
	type message struct{ Value string }
	for call, want := range map[string]string{
		"from_avro(binary(value), '" + second + "', map('mode', 'PERMISSIVE'))": "malformed Avro",
		"from_json(value, 'id INT')":                 "malformed JSON at byte",
		"from_json(value, 'id INT, page STRING').id": "malformed JSON at byte",
		"from_csv(value, 'id INT')":                  "malformed CSV at byte",
	} {
		var log strings.Builder
		input := memory.Of[message]()
		check.OK(t, input.Add(message{"x"}, message{"unwanted"}, message{"y"}))
		logger := slog.New(slog.NewTextHandler(&log, nil))
		query, err := arrowstream.NewSession(arrowstream.Options{HTTPClient: http.DefaultClient, Logger: logger}).ReadStream(input).
			SelectExpr("CASE WHEN value <> 'unwanted' THEN " + call + " END").
			WriteStream(&memtable.Sink{}).Trigger(arrowstream.Once()).Start(t.Context())
		check.OK(t, err)
		check.OK(t, query.Await(t.Context()))
		if last, _ := query.LastProgress(); last.NumMalformedValues != 2 || !strings.Contains(log.String(), want) {
			t.Errorf("%s counted %d, and logged %q", call, last.NumMalformedValues, log.String())
		}
	}
}

// A restartLog brings the registry back once the query has given up on retries.
type restartLog struct {
	strings.Builder
	registry *registry
}

func (l *restartLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "restarts from its checkpoint") {
		l.registry.change(func() { l.registry.down = false })
	}
	return l.Builder.Write(line)
}

func TestSchemasEvolveThroughAnOutage(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a restart")
	}
	type message struct{ Value []byte }
	r, input, result, checkpoint := newRegistry(t, first, second), memory.Of[message](), &memtable.Sink{}, t.TempDir()
	log := &restartLog{registry: r}
	logger := slog.New(slog.NewTextHandler(log, nil))
	writer := arrowstream.NewSession(arrowstream.Options{HTTPClient: http.DefaultClient, Logger: logger}).ReadStream(input).
		GroupBy(fn.Expr("from_avro(value, '" + second + "', " + r.options(", 'mode', 'PERMISSIVE'") + ")")).Count().
		WriteStream(result).OutputMode(sinks.Complete).Checkpoint(checkpoint)
	query, err := writer.Start(t.Context())
	check.OK(t, err)
	send := func(id byte, text string, value map[string]any) {
		data, err := peer.MustParse(strings.Replace(text, `"n.Extra"`, extra, 1)).AppendEncode([]byte{0, 0, 0, 0, id}, value)
		check.OK(t, err)
		check.OK(t, input.Add(message{data}, message{data}))
		check.OK(t, query.ProcessAllAvailable(t.Context()))
	}
	send(1, first, map[string]any{"id": 1})
	send(2, second, map[string]any{"id": 2, "page": "/a"})
	r.change(func() { r.schemas, r.down = append(r.schemas, third), true })
	send(1, first, map[string]any{"id": 1})
	send(3, third, map[string]any{"id": 2, "page": "/a", "extra": []byte{7}})
	check.OK(t, query.Stop(t.Context()))

	rows := result.Rows()
	if got := fmt.Sprint(rows.Columns()); got != `[{[1 2] ["/" "/a"]} [4 4]]` && got != `[{[2 1] ["/a" "/"]} [4 4]]` ||
		r.fetches != 3 || r.failures < 5 {
		t.Errorf("got %s, after %d fetches and %d failures", got, r.fetches, r.failures)
	}
	plan, err := writer.Explain(t.Context())
	check.OK(t, err)
	fmt.Fprint(log, plan, rows.Schema(), query.RecentProgress())
	check.OK(t, filepath.WalkDir(checkpoint, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a folder has none
		log.Builder.Write(data)
		return err
	}))
	if all := log.String(); strings.Contains(all, "hunter2") || !strings.Contains(all, "from_avro(") {
		t.Errorf("the log, plan, columns, progress and checkpoint are:\n%.3000q", all)
	}
}

func TestARegistryNeedsTheSessionsClient(t *testing.T) {
	_, err := arrowstream.NewSession(arrowstream.Options{}).
		SQL(`SELECT from_avro(X'00', '"int"', map('schemaRegistryAddress', 'http://127.0.0.1:1'))`).Count(t.Context())
	if !strings.Contains(fmt.Sprint(err), "set HTTPClient in its Options") {
		t.Errorf("got %v", err)
	}
}
