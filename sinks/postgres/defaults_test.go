//go:build interop

package postgres_test

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestANewCheckpointDoesNotRepeatRows(t *testing.T) {
	p := newPipeline(t, "dbtable 'once'", everySale).add("1,1")
	check.OK(t, p.finish())
	check.OK(t, os.RemoveAll(p.dir+"/checkpoint"))
	check.Error(t, p.finish(), "would write them again", "shared")

	check.OK(t, newPipeline(t, "dbtable 'once'", everySale).add("2,2").finish())
	expect(t, "SELECT id FROM once ORDER BY id", "1\n2")

	psql(t, "DELETE FROM once")
	check.OK(t, p.finish())
	expect(t, "SELECT id FROM once", "1")

	upserting := newPipeline(t, "dbtable 'idempotent', primaryKey 'id'", everySale).add("1,1")
	check.OK(t, upserting.finish())
	check.OK(t, os.RemoveAll(upserting.dir+"/checkpoint"))
	check.OK(t, upserting.finish())
	expect(t, "SELECT count(*) FROM idempotent", "1")
}

func TestATableThatWasDroppedIsRefused(t *testing.T) {
	p := newPipeline(t, "dbtable 'dropped'", everySale).add("1,1")
	check.OK(t, p.finish())
	psql(t, "DROP TABLE dropped")
	err := p.add("2,2").finish()
	check.Error(t, err, "does not hold the batches")
	expect(t, "SELECT to_regclass('dropped') IS NULL", "t")

	p.script = "SET arrowstream.accept = '" + regexp.MustCompile(`--accept (\w+)`).FindStringSubmatch(err.Error())[1] + "';" + p.script
	check.OK(t, p.finish())
	expect(t, "SELECT id FROM dropped", "2")
}

func TestATableIsKnownByMoreThanItsName(t *testing.T) {
	p := newPipeline(t, "dbtable 'first_name'", everySale).add("1,1")
	check.OK(t, p.finish())
	psql(t, "ALTER TABLE first_name RENAME TO second_name; CREATE TABLE first_name (LIKE second_name)")
	check.Error(t, p.finish(), "does not hold the batches")

	check.OK(t, os.RemoveAll(p.dir+"/checkpoint"))
	p.script = strings.Replace(p.script, "first_name", "second_name", 1)
	check.Error(t, p.finish(), "would write them again")
	expect(t, "SELECT count(*) FROM second_name", "1")
}

func TestAJoinedTableIsCurrent(t *testing.T) {
	for name, relation := range map[string]string{"table": "dbtable 'shops_table'", "query": "query 'SELECT * FROM shops_query'"} {
		p := newPipeline(t, "dbtable 'joined_"+name+"'", "SELECT id, city FROM STREAM(sales) JOIN shops USING (id)")
		psql(t, "CREATE TABLE shops_"+name+" AS SELECT 1 AS id, 'Oslo'::text AS city")
		p.script = declare(t, "shops", relation) + p.script
		query := p.add("1,1").start(io.Discard)
		check.OK(t, query.ProcessAllAvailable(t.Context()))
		psql(t, strings.ReplaceAll("UPDATE T SET city = 'Rome'; INSERT INTO T VALUES (2, 'Lima')", " T ", " shops_"+name+" "))
		p.add("1,1 2,2")
		check.OK(t, query.ProcessAllAvailable(t.Context()))
		check.OK(t, query.Stop(t.Context()))
		expect(t, "SELECT city FROM joined_"+name+" ORDER BY city", "Lima\nOslo\nRome")
	}
}
