//go:build interop && unix

package postgres_test

import (
	"os"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/internal/testing/manual"
)

func TestTheManualsExample(t *testing.T) {
	defer psql(t, "DROP TABLE IF EXISTS shops, totals")
	psql(t, "DROP TABLE IF EXISTS shops, totals; CREATE TABLE shops (id int, name text); INSERT INTO shops VALUES (1, 'north')")
	script := strings.NewReplacer(
		"postgresql://localhost/retail", server.url(), "${env:PASSWORD}", password, "outputMode", "checkpointLocation 'checkpoint', outputMode",
	).Replace(manual.Read(t, "docs/postgres.md").Blocks[0].Text)
	t.Setenv("PGUSER", "ann")
	t.Setenv("PGPASSWORD", password)
	t.Chdir(t.TempDir())
	check.OK(t, os.Mkdir("in", 0o777))
	check.OK(t, os.WriteFile("in/1.json", []byte(`{"shop":1,"amount":1.5} {"shop":1,"amount":2}`), 0o666))
	mustRun(t, script)
	expect(t, "SELECT * FROM totals", "north|3.50")
}
