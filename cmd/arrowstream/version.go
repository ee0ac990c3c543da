package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand(term terminal) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Fprintln(term.out, version()) },
	}
}

func version() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		build = &debug.BuildInfo{}
	}
	return fmt.Sprintf("arrowstream %s %s %s/%s", buildName(build), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// buildName returns the module's version, which Go derives from the commit when it builds in a checkout.
// If there is none, it returns the revision that Go has recorded, if any.
func buildName(build *debug.BuildInfo) string {
	const unknown = "(devel)"
	if version := cmp.Or(build.Main.Version, unknown); version != unknown {
		return version
	}
	settings := map[string]string{}
	for _, setting := range build.Settings {
		settings[setting.Key] = setting.Value
	}
	name := fmt.Sprintf("%.12s", cmp.Or(settings["vcs.revision"], unknown))
	if settings["vcs.modified"] == "true" {
		name += "+dirty"
	}
	return name
}
