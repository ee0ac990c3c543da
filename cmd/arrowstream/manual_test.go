package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/testing/manual"
)

// callHere runs the command in this process. Use it for calls that neither block nor depend on the working directory.
func callHere(t *testing.T, args ...string) (printed string, status int) {
	var out bytes.Buffer
	status = execute(t.Context(), args, terminal{in: strings.NewReader(""), out: &out, err: &out})
	return out.String(), status
}

func TestTheManualsExamples(t *testing.T) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{"id": 1, "schema": `"string"`})
	}))
	t.Cleanup(registry.Close)
	for _, page := range manual.Pages(t) {
		t.Run(filepath.Base(page.Name), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			for i, block := range page.Blocks {
				name, isFile := strings.CutPrefix(block.Mark, "file=")
				switch {
				case isFile:
					check(t, os.WriteFile(filepath.Join(dir, name), []byte(block.Text), 0o666))
				case block.Mark == "run":
					runExample(t, dir, block, page.Blocks[i+1:])
				}
				runsFile := func(b manual.Block) bool { return b.Mark == "run" && strings.Contains(b.Text, name) }
				isRun := isFile && slices.ContainsFunc(page.Blocks[i:], runsFile)
				if block.Language == "sql" && block.Mark != "postgres" && !isRun {
					block.Text = strings.ReplaceAll(block.Text, "https://registry:8081", registry.URL)
					planExample(t, block)
				}
			}
		})
	}
}

// runExample runs a shell block, and compares its output with the text block that follows it. The block may fail only if
// that text shows an error.
func runExample(t *testing.T, dir string, block manual.Block, rest []manual.Block) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("the examples need a shell")
	}
	var want string
	if len(rest) > 0 && rest[0].Adjoins && rest[0].Language == "text" {
		want = rest[0].Text
	}
	var stdout, stderr strings.Builder
	shell := exec.CommandContext(t.Context(), "sh", "-ec", block.Text)
	shell.Dir, shell.Stdout, shell.Stderr = dir, &stdout, &stderr
	err := shell.Run()
	got, showsError := stdout.String(), strings.HasPrefix(want, "error:")
	if showsError {
		got = stderr.String()
	}
	if (err != nil) != showsError || got != want {
		t.Errorf("line %d: %v\n%s\ngot\n%swant\n%s", block.Line, err, &stderr, got, want)
	}
}

// planExample runs explain on a script, which connects to nothing except a schema registry. If the script has only settings,
// a query is appended.
func planExample(t *testing.T, block manual.Block) {
	dir, script := t.TempDir(), block.Text
	if !strings.Contains(script, "SELECT") {
		script += "SELECT 1"
	}
	check(t, os.WriteFile(filepath.Join(dir, "example.sql"), []byte(script), 0o666))
	for _, folder := range regexp.MustCompile(`\(path '(\w+)'`).FindAllStringSubmatch(script, -1) {
		check(t, os.MkdirAll(filepath.Join(dir, folder[1]), 0o777))
	}
	explain := exec.CommandContext(t.Context(), "arrowstream", "explain", "example.sql")
	explain.Dir, explain.Env = dir, os.Environ()
	for _, name := range regexp.MustCompile(`\$\{env:(\w+)}`).FindAllStringSubmatch(script, -1) {
		explain.Env = append(explain.Env, name[1]+"=name:secret")
	}
	if out, err := explain.CombinedOutput(); err != nil || bytes.Contains(out, []byte("is ignored")) {
		t.Errorf("line %d: %v\n%s", block.Line, err, out)
	}
}

// subcommands returns the help text of a command and of all its subcommands, keyed by the words that invoke them.
func subcommands(t *testing.T, command string) map[string]string {
	help, status := callHere(t, append(strings.Fields(command), "--help")...)
	if status != 0 {
		t.Fatal(help)
	}
	all := map[string]string{command: help}
	_, listed, _ := strings.Cut(help, "Available Commands:\n")
	listed, _, _ = strings.Cut(listed, "\n\n")
	for line := range strings.Lines(listed) {
		if name := strings.Fields(line)[0]; name != "help" && command != "completion" {
			for words, help := range subcommands(t, strings.TrimSpace(command+" "+name)) {
				all[words] = help
			}
		}
	}
	return all
}

var flagName = regexp.MustCompile(`(?:^|[\s\x60])(--[a-z][a-z-]*)`)

func flagsIn(text string) (names []string) {
	for _, match := range flagName.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestTheManualHasEveryCommandAndFlag(t *testing.T) {
	reference := manual.Read(t, "docs/command.md").Prose
	elsewhere := map[string]string{
		"checkpoint": manual.Read(t, "docs/checkpoints.md").Section("The commands"),
		"submit":     manual.Read(t, "docs/submit.md").Prose,
	}
	helps, all := subcommands(t, ""), []string{}
	for command, help := range helps {
		first, last, _ := strings.Cut(command, " ")
		text := reference + elsewhere[first]
		if !strings.Contains(text, "`arrowstream "+first) || !strings.Contains(text, "`"+last) {
			t.Errorf("the manual lacks the command %s", command)
		}
		_, listed, _ := strings.Cut(help, "Flags:")
		for _, flag := range flagsIn(listed) {
			all = append(all, flag)
			if flag != "--help" && !slices.Contains(flagsIn(text), flag) {
				t.Errorf("the manual lacks %s of %s", flag, command)
			}
		}
	}
	call := regexp.MustCompile(`(?m)(?:^|[/\x60 ])arrowstream ((?:checkpoint )?[a-z]+)((?:[^\n\x60#|]|\\\n)*)`)
	for _, page := range manual.Pages(t) {
		var code []string
		for _, span := range manual.Code(page.Prose) {
			if flags := flagsIn(span); strings.HasPrefix(span, "--") && len(flags) > 0 && !slices.Contains(all, flags[0]) {
				t.Errorf("%s has %s, but the command does not", page.Name, flags[0])
			}
			code = append(code, span)
		}
		for _, block := range page.Blocks {
			if block.Language == "sh" || block.Language == "ini" {
				code = append(code, block.Text)
			}
		}
		for _, match := range call.FindAllStringSubmatch(strings.Join(code, "\n"), -1) {
			own, _, _ := strings.Cut(match[2], " -- ")
			help, exists := helps[match[1]]
			isUnknown := func(flag string) bool { return !slices.Contains(flagsIn(help), flag) }
			if !exists || slices.ContainsFunc(flagsIn(own), isUnknown) {
				t.Errorf("%s has a call that the command does not take: %s", page.Name, match[0])
			}
		}
	}
}

func TestTheManualHasEveryConnectorAndOption(t *testing.T) {
	// Each connector's page, and its section if it shares that with others.
	places := map[string]string{
		"source json": "files", "source csv": "files", "source text": "files", "source parquet": "files",
		"source avro": "files", "source arrow": "files", "source cloudFiles": "files",
		"sink json": "filesinks", "sink csv": "filesinks", "sink text": "filesinks", "sink parquet": "filesinks",
		"sink avro":   "filesinks",
		"source jdbc": "postgres", "sink jdbc": "postgres", "source postgres": "postgres", "sink postgres": "postgres",
		"source delta": "delta#Reading", "sink delta": "delta#Writing", "source kafka": "kafka#Reading", "sink kafka": "kafka#Writing",
		"source flight": "flight", "sink flight": "flight", "source kinesis": "kinesis",
		"source rate": "connectors#Rate", "source rate-micro-batch": "connectors#Rate", "source socket": "connectors#Socket",
		"source statestore": "connectors#Statestore", "sink console": "connectors#Console", "sink noop": "connectors#Noop",
		"sink memory": "connectors#Memory",
	}
	index, actual := manual.Column(manual.Read(t, "docs/connectors.md").Prose, "after `USING`"), map[string][]string{}
	var names []string
	add := func(role, name string, connector any) {
		place, ok := places[role+" "+name]
		names = append(names, name)
		if !ok {
			t.Fatalf("say which page has the %s %s", role, name)
		}
		actual[place] = append(actual[place], options.Names(connector)...)
	}
	for _, c := range allSources() {
		add("source", c.Name, c.New(""))
	}
	for _, c := range allSinks(io.Discard) {
		add("sink", c.Name, c.New())
	}
	slices.Sort(index)
	if !slices.Equal(index, slices.Sorted(slices.Values(names))) {
		t.Errorf("docs/connectors.md lists %s, and the command has %s", index, names)
	}
	for place, taken := range actual {
		name, heading, _ := strings.Cut(place, "#")
		page := manual.Read(t, "docs/"+name+".md")
		mentioned := strings.Fields(strings.Join(manual.Code(page.Section(heading)), " "))
		for _, option := range taken {
			// A page introduces a path before its sections, and lists Kafka's properties without their prefix.
			if !slices.Contains(mentioned, option) && option != "path" && !strings.HasPrefix(option, "kafka.") {
				t.Errorf("%s lacks the option %s", place, option)
			}
		}
		for _, option := range manual.Column(page.Section(heading), "option") {
			if !slices.Contains(taken, option) && option != "PARTITIONED BY" {
				t.Errorf("%s has the option %s, but the connector does not", place, option)
			}
		}
	}
}
