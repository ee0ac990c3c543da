package layout

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/delta"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	deltasource "github.com/arrowstream/arrowstream/sources/delta"
	"github.com/arrowstream/arrowstream/sources/files"
)

// The program is this test's own binary, which spares linking another.
func TestAProgramOnFilesLinksNoKafkaCloudOrWebCode(t *testing.T) {
	session := arrowstream.NewSession(arrowstream.Options{
		Sources: append(files.Connectors(), deltasource.Connector()), Sinks: []sinks.Connector{parquet.Connector(), delta.Connector()},
	})
	check.OK(t, session.Set("out", filepath.Join(t.TempDir(), "out")))
	pipeline, err := session.Pipeline("", "INSERT INTO delta.`${out}` SELECT id FROM range(3)", nil)
	check.OK(t, err)
	run, err := pipeline.Start(t.Context())
	check.OK(t, err)
	check.OK(t, run.Await(t.Context()))

	path, err := os.Executable()
	check.OK(t, err)
	binary, err := os.ReadFile(path)
	check.OK(t, err)
	rules, err := os.ReadFile("testdata/linked.txt")
	check.OK(t, err)
	for rule := range strings.Lines(string(rules)) {
		if wanted := rule[0] == '+'; wanted || rule[0] == '-' {
			// Even a stripped binary names its functions, each after a zero byte.
			name := strings.TrimSpace(rule[1:])
			if linked := bytes.Contains(binary, []byte("\x00"+name)); linked != wanted {
				t.Errorf("%s is linked: %t, want %t", name, linked, wanted)
			}
		}
	}
}
