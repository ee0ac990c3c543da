package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestASessionsViewsAreBounded(t *testing.T) {
	var script strings.Builder
	for i := range 2001 {
		fmt.Fprintf(&script, "CREATE TEMP VIEW v%d AS SELECT 1;\n", i)
	}
	session := newSession(t)
	_, err := session.Script("views.sql", script.String(), nil)
	if err == nil || !strings.HasPrefix(err.Error(), "views.sql:2001:18: a session can have at most 2000") {
		t.Errorf("got %v", err)
	}
	wantLines(t, csvOf(t, session.SQL("DROP VIEW v0; CREATE TEMP VIEW w AS SELECT 2 AS n; SELECT n FROM w")), "n", "2")
}
