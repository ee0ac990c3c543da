package main

import (
	"runtime/debug"
	"testing"
)

func TestABuildIsNamedByItsVersionOrElseItsRevision(t *testing.T) {
	revision := debug.BuildSetting{Key: "vcs.revision", Value: "0123456789abcdef0123"}
	for want, build := range map[string]debug.BuildInfo{
		"v1.2.3":             {Main: debug.Module{Version: "v1.2.3"}, Settings: []debug.BuildSetting{revision}},
		"0123456789ab":       {Main: debug.Module{Version: "(devel)"}, Settings: []debug.BuildSetting{revision}},
		"0123456789ab+dirty": {Settings: []debug.BuildSetting{revision, {Key: "vcs.modified", Value: "true"}}},
		"(devel)":            {},
	} {
		if got := buildName(&build); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
