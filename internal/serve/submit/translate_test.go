package submit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

const tables = `
CREATE TABLE clicks (id BIGINT, page STRING) USING parquet OPTIONS (path 'in');
CREATE TABLE archive USING parquet OPTIONS (path 'out');
`

const secret = "hunter2"

func translate(script string, o Options) (*Translation, error) {
	o.Folder, o.OneMachine = "/jobs", true
	o.Env = func(string) (string, bool) { return secret, true }
	return Translate("job.sql", script, o)
}

// pipelineOf translates a script, and reads the pipeline back from the program as Python would.
func pipelineOf(t *testing.T, script string, o Options) (*Translation, pipeline) {
	t.Helper()
	translation, err := translate(script, o)
	check.OK(t, err)
	_, data, _ := strings.Cut(translation.Program, `json.loads(r"""`)
	data, _, _ = strings.Cut(data, `"""`)
	var p pipeline
	check.OK(t, json.Unmarshal([]byte(data), &p))
	return translation, p
}

func wantJSON(t *testing.T, value any, want string) {
	t.Helper()
	if got, err := json.Marshal(value); err != nil || string(got) != want {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
}

func TestAStreamBecomesAReaderAndAWriter(t *testing.T) {
	_, p := pipelineOf(t, tables+"INSERT INTO archive SELECT /*+ hint */ id FROM STREAM(clicks)", Options{Checkpoint: "state/"})
	if len(p.Steps) != 2 {
		t.Fatalf("the steps are %+v", p.Steps)
	}
	wantJSON(t, p.Steps[0].Table, "{\"name\":\"`clicks`\",\"stream\":true,\"format\":\"parquet\","+
		"\"options\":{\"path\":{\"address\":\"in\"}},\"schema\":\"`id` bigint, `page` string\"}")
	wantJSON(t, p.Steps[1].Output, `{"name":"archive","stream":true,"format":"parquet",`+
		`"options":{"checkpointLocation":{"address":"state/archive"},"path":{"address":"out"}},"mode":"append"}`)
	wantJSON(t, p.Steps[1].Query.SQL, "\"SELECT /*+ hint */ id FROM STREAM(global_temp.`clicks`)\"")
}

func TestDistinctOnIsLeftToDropDuplicates(t *testing.T) {
	_, p := pipelineOf(t, tables+"SELECT DISTINCT ON (id, 2) id, page FROM clicks", Options{})
	query := p.Steps[len(p.Steps)-1].Query
	wantJSON(t, query.DistinctOn, `["id",2]`)
	if sql := strings.Join(strings.Fields(fmt.Sprint(query.SQL)), " "); sql != "SELECT id, page FROM `clicks`" {
		t.Errorf("the SQL is %s", sql)
	}
}

func TestTriggers(t *testing.T) {
	for trigger, want := range map[string]string{
		"available-now": `{"availableNow":true}`,
		"once":          `{"once":true}`,
		"2s":            `{"processingTime":"2000 milliseconds"}`,
	} {
		_, p := pipelineOf(t, tables+"SELECT * FROM STREAM(clicks)", Options{Trigger: trigger})
		wantJSON(t, p.Trigger, want)
	}
}

func TestASecretStaysAReference(t *testing.T) {
	translation, p := pipelineOf(t, `
		CREATE TABLE events USING kafka OPTIONS (kafka.bootstrap.servers 'broker:9092', subscribe 'e', kafka.ssl.key.password '${env:KEY}');
		SELECT value FROM STREAM(events)`, Options{})
	if strings.Contains(translation.Program, secret) {
		t.Error("the program holds the secret")
	}
	wantJSON(t, p.Steps[0].Table.Options["kafka.ssl.key.password"], `{"env":"KEY"}`)
	wantJSON(t, p.Steps[0].Table.Options["kafka.isolation.level"], `"read_committed"`)
	wantJSON(t, translation.Modules, `["spark-sql-kafka-0-10"]`)
}

func TestAScriptCannotEndThePythonString(t *testing.T) {
	const query = `SELECT '""" + print(1) + r"""\\' AS s`
	if _, p := pipelineOf(t, query, Options{}); p.Steps[0].Query.SQL != query {
		t.Errorf("the SQL is %s", p.Steps[0].Query.SQL)
	}
}

func TestWhatSparkCannotDoIsRefused(t *testing.T) {
	for script, want := range map[string]string{
		"INSERT INTO archive SELECT * FROM STREAM(clicks)":           "needs a checkpoint",
		"INSERT OVERWRITE archive SELECT * FROM clicks":              "INSERT with OVERWRITE",
		"INSERT INTO archive (id) SELECT id FROM clicks":             "or a column list cannot be submitted",
		"INSERT INTO archive PARTITION (id) SELECT id FROM clicks":   "PARTITION",
		"RESTORE archive VERSION AS OF 0":                            "this statement cannot be submitted",
		"SELECT * FROM table_changes('archive', 0)":                  "readChangeFeed",
		"SELECT * FROM missing":                                      `no table or view "missing"`,
		"SELECT * FROM (SELECT DISTINCT ON (id) * FROM clicks)":      "DISTINCT ON inside a larger query",
		"SELECT * FROM STREAM(clicks); SELECT 1":                     "cannot follow one that does",
		"SELECT * FROM STREAM(clicks); SET spark.sql.ansi.enabled=0": "a setting cannot follow one",
		"SET spark.sql.variable.substitute = true":                   "would have Spark read the script otherwise",
		"CREATE TABLE clicks USING rate":                             "cannot be declared twice",
		"CREATE TABLE k USING kinesis; SELECT * FROM STREAM(k)":      "no equivalent of the source kinesis",
	} {
		_, err := translate(tables+script, Options{})
		check.Error(t, err, "job.sql:", want)
	}
}

func TestAllRefusalsAreReportedTogether(t *testing.T) {
	_, err := translate(`
		CREATE TABLE t (id INT) USING json OPTIONS (path 'in', badRecordsPath 'bad', schemaHints 'id INT');
		SELECT * FROM t; SELECT * FROM t`, Options{})
	check.Error(t, err, "the option badRecordsPath", "the option schemaHints")
	if n := strings.Count(err.Error(), "the option badRecordsPath"); n != 1 {
		t.Errorf("a refusal is reported %d times", n)
	}
}

func TestCheckRefusesACheckpointOfArrowstream(t *testing.T) {
	dir := t.TempDir()
	translation, _ := pipelineOf(t, tables+"SELECT * FROM STREAM(clicks)", Options{Checkpoint: dir})
	check.OK(t, translation.Check(t.Context(), nil))
	check.OK(t, objstore.Put(t.Context(), objstore.Local(dir), "log/metadata", nil))
	check.Error(t, translation.Check(t.Context(), nil), "which Spark cannot read")
}

func TestWithModules(t *testing.T) {
	t.Setenv("SPARK_CONF_DIR", "")
	home := t.TempDir()
	for name, content := range map[string]string{
		"jars/spark-core_2.13-4.1.0.jar": "",
		"conf/spark-defaults.conf":       "spark.jars.packages a:b:1,\\\n  c:d:2\n",
	} {
		check.OK(t, objstore.Put(t.Context(), objstore.Local(home), name, []byte(content)))
	}
	const avro = "org.apache.spark:spark-avro_2.13:4.1.0"
	for given, want := range map[string]string{
		"":                      "--packages a:b:1,c:d:2," + avro,
		"--packages=e:f:3":      "--packages=e:f:3 --packages e:f:3," + avro,
		"--jars spark-avro.jar": "--jars spark-avro.jar",
	} {
		got, missing := WithModules(strings.Fields(given), []string{"spark-avro"}, home)
		if strings.Join(got, " ") != want || missing != nil {
			t.Errorf("%q became %q, with %v missing", given, got, missing)
		}
	}
	if _, missing := WithModules(nil, []string{"spark-avro"}, t.TempDir()); !slices.Equal(missing, []string{"spark-avro"}) {
		t.Errorf("without Spark, %v are missing", missing)
	}
}

func TestStatementsOfTheCatalogAreRefused(t *testing.T) {
	for _, statement := range []string{
		"CREATE TABLE managed (id INT)",
		"CREATE TABLE copy USING parquet LOCATION 'copy' AS SELECT 1",
		"CREATE TABLE tuned USING delta LOCATION 'tuned' TBLPROPERTIES (a = 'b')",
		"CREATE TABLE shop.orders USING parquet LOCATION 'orders'",
		"CREATE VIEW v AS SELECT 1",
		"CREATE FUNCTION f() RETURN 1",
		"CREATE DATABASE shop",
		"USE shop",
		"ALTER TABLE archive ADD COLUMN more INT",
		"TRUNCATE TABLE archive",
		"DROP TABLE stored",
		"SHOW TABLES",
	} {
		_, err := Translate("q.sql", tables+statement, Options{})
		if err == nil || !strings.Contains(err.Error(), "cannot be submitted to Spark") {
			t.Errorf("%s gave the error %v", statement, err)
		}
	}
}
