// Package manual parses the project's Markdown pages for the tests that check their examples and links.
//
// The opening line of a code block, which readers do not see, tells the tests what to do with the block:
//
//	```sql              the command's tests plan it
//	```sql file=a.sql   they also save it as that file, for the blocks that follow
//	```sql postgres     it needs a server, so the PostgreSQL sink's tests run it
//	```sh run           it is run, and must print the text block that follows, if there is one
//	```sh               the flags of its arrowstream commands are checked
//	```go               the same code must appear in some Go file, so that it is compiled
package manual

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/checkout"
)

var root = os.DirFS(checkout.Root)

// A Page is a Markdown file.
type Page struct {
	// Name is its path from the module's root.
	Name string
	// Prose is its text without the Blocks.
	Prose  string
	Blocks []Block
}

// A Block is a fenced code block. Its opening line gives its Language and an optional Mark, such as "run".
type Block struct {
	Language, Mark, Text string
	Line                 int
	// Adjoins means that only blank lines separate it from the previous block.
	Adjoins bool
}

// Pages returns all the pages.
func Pages(t *testing.T) (pages []Page) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md"} {
		names, err := fs.Glob(root, pattern)
		if names == nil {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		for _, name := range names {
			pages = append(pages, Read(t, name))
		}
	}
	return pages
}

var fence = regexp.MustCompile("(?ms)^ *```(\\w*) ?([^\n]*)\n(.*?)^ *```$")

// Read returns one page.
func Read(t *testing.T, name string) Page {
	data, err := fs.ReadFile(root, name)
	if err != nil {
		t.Fatal(err)
	}
	text, end := string(data), 0
	page := Page{Name: name, Prose: fence.ReplaceAllString(text, "")}
	for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
		page.Blocks = append(page.Blocks, Block{
			Language: text[at[2]:at[3]], Mark: text[at[4]:at[5]], Text: text[at[6]:at[7]],
			Line: 1 + strings.Count(text[:at[0]], "\n"), Adjoins: strings.TrimSpace(text[end:at[0]]) == "",
		})
		end = at[1]
	}
	return page
}

var codeSpan = regexp.MustCompile("``.+?``|`([^`\n]+)`")

// Code returns the inline code spans in some Markdown.
func Code(markdown string) (spans []string) {
	for _, match := range codeSpan.FindAllStringSubmatch(markdown, -1) {
		spans = append(spans, match[1])
	}
	return spans
}

// Section returns the prose under a second-level heading. If heading is empty, it returns all the prose.
func (p Page) Section(heading string) string {
	if heading == "" {
		return p.Prose
	}
	_, rest, _ := strings.Cut(p.Prose, "\n## "+heading+"\n")
	section, _, _ := strings.Cut(rest, "\n## ")
	return section
}

// Column returns the code spans in the table columns that have the given header, across all the tables in some Markdown.
func Column(markdown, header string) (spans []string) {
	column := -1
	for line := range strings.Lines(markdown) {
		cells := strings.Split(strings.ReplaceAll(line, `\|`, ""), "|")
		if !strings.HasPrefix(line, "|") {
			column = -1
		} else if column >= 0 && column < len(cells) {
			spans = append(spans, Code(cells[column])...)
		}
		for i, cell := range cells {
			if column < 0 && i > 0 && strings.TrimSpace(cell) == header {
				column = i
			}
		}
	}
	return spans
}
