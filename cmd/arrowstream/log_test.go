package main

import (
	"strings"
	"testing"
)

func TestDataCannotForgeALineOfTheLog(t *testing.T) {
	var log strings.Builder
	newLogger(&log).With("file", "a").Warn("bad\n\thint: fix it", "cause", "x\nerror: \x1b[2J")
	if _, got, _ := strings.Cut(log.String(), "Z "); got != "warning: bad\n\thint: fix it\n\tcause: x\\nerror: \\x1b[2J\n\tfile: a\n" {
		t.Errorf("got %q", &log)
	}
}
