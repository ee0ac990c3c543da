package fault

import (
	"strings"
	"testing"
)

func faultyRule() (err error) {
	defer RecoverUser(&err, "the rule")
	panic("no card")
}

func TestAPanicsStackStartsWhereItWasRaised(t *testing.T) {
	lines := strings.Split(faultyRule().Error(), "\n")
	if !strings.HasSuffix(lines[0], "the rule panicked: no card") || !strings.Contains(lines[1], "faultyRule") {
		t.Errorf("got %q", lines)
	}
}
