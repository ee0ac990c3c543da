package delta_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
)

const upsertCounts = "INSERT INTO t SELECT nullif(id % 3, 0) AS k, count(*) AS n FROM STREAM(src) GROUP BY 1"

func TestUpdateModeIsUpsertedExactlyOnce(t *testing.T) {
	const options = "OPTIONS (primaryKey 'K', outputMode 'update', 'delta.enableChangeDataFeed' 'true')"
	l := newLake(t)
	l.want(options, l.input(1, 2, 3)+upsertCounts, "")
	for i, failingCall := range []string{"commit", "created"} {
		script := l.input(4+2*i, 5+2*i) + upsertCounts
		l.setHook(func(call, name string) error {
			if call == failingCall && strings.Contains(name, deltalog.LogFolder) {
				return errors.New("the disk is unwell")
			}
			return nil
		})
		l.refuses(options, script, "unwell")
		l.setHook(nil)
		l.want(options, script, "")
	}
	l.want("", "SELECT * FROM t ORDER BY k", "[null,2][1,3][2,2]")
	l.want("", feedFrom(0)+"SELECT _change_type, count(*) FROM feed GROUP BY 1 ORDER BY 1",
		`["insert",3]["update_postimage",4]["update_preimage",4]`)
}

func TestAnUpsertStartsAgainAfterAConflict(t *testing.T) {
	for rival, want := range map[string]string{
		"INSERT INTO t SELECT 1 AS k, 50 AS n":    "[1,9][2,0]",
		"INSERT INTO t SELECT 3 AS k, 50 AS n":    "[1,9][2,0][3,50]",
		"UPDATE t SET n = 50":                     "[1,9][2,50]",
		"DELETE FROM t WHERE k = 2":               "[1,9]",
		"INSERT INTO t SELECT 3 AS k; OPTIMIZE t": "[1,9][2,0][3,null]",
	} {
		l := newLake(t)
		l.want("", "INSERT INTO t SELECT explode(array(1, 2)) AS k, 0 AS n", "")
		l.beforeCommit(func() {
			if _, err := l.rival().try("", rival); err != nil {
				t.Error(err)
			}
		})
		l.want("OPTIONS (primaryKey 'k')", "INSERT INTO t SELECT 1 AS k, 9 AS n; SELECT * FROM t ORDER BY k", want)
	}
}

func TestAnUpsertErasesNoColumn(t *testing.T) {
	const keyed = "OPTIONS (primaryKey 'k', mergeSchema true)"
	l := newLake(t)
	l.want(keyed, "INSERT INTO t SELECT explode(array(1, 2)) AS k, named_struct('a', 1, 'b', 2) AS s", "")
	l.refuses(keyed, "INSERT INTO t SELECT 1 AS k", `lacks the column "s"`)
	l.refuses(keyed, "INSERT INTO t SELECT 1 AS k, named_struct('a', 1) AS s", `lacks the column "s.b"`)
	l.refuses("OPTIONS (primaryKey 'kk')", "INSERT INTO t SELECT * FROM t", `no column "kk" to be a key`)
	l.want(keyed, "INSERT INTO t SELECT 'new' AS more, NULL AS s, 1 AS k; SELECT k, s.b, more FROM t ORDER BY k", `[1,null,"new"][2,2,null]`)

	l = newLake(t)
	l.want("PARTITIONED BY (p)", "INSERT INTO t SELECT 1 AS k, 2 AS p", "")
	l.refuses(keyed, "INSERT INTO t SELECT 1 AS k", `lacks the column "p"`)
}

func TestAnUpsertingStreamCompactsItsFiles(t *testing.T) {
	l := newLake(t)
	// Each run replaces one row, and leaves another behind for good.
	for n := range 12 {
		l.want("OPTIONS (primaryKey 'k')", l.input(n)+"INSERT INTO t SELECT explode(array(id, id + 1)) AS k, id FROM STREAM(src)", "")
	}
	l.want("", "SELECT count(*), count_if(k = id) FROM t", "[13,12]")
	if files := len(l.snapshot().Files); files > 8 {
		t.Errorf("the table has %d files", files)
	}
}
