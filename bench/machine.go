package main

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"runtime"
)

// pinToOneCore returns a command prefix that pins a process to the first core that this process may use.
func pinToOneCore() ([]string, error) {
	taskset, err := exec.LookPath("taskset")
	core := findInFile("/proc/self/status", `Cpus_allowed_list:\s*(\d+)`)
	if err != nil || core == "" {
		return nil, errors.New("-one-core needs Linux and taskset")
	}
	return []string{taskset, "--cpu-list", core}, nil
}

func processorName() string {
	return cmp.Or(findInFile("/proc/cpuinfo", `model name\s*: (.+)`), runtime.GOARCH)
}

// findInFile returns the first group of a pattern's first match in a file, or an empty string if the file is missing or has
// no match.
func findInFile(path, pattern string) string {
	text, _ := os.ReadFile(path)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}
