// Package manual reads the project's Markdown, for the tests that keep it true.
//
// A page tells those tests what to do in ways that a reader does not see:
//
//	```sql              is planned by the command's tests
//	```sql file=a.sql   is also saved, for the blocks after it
//	```sql postgres     needs a server, and is left to the PostgreSQL sink's tests
//	```sh run           is run, and must print the text block that follows, if one does
//	```sh               has the flags of its arrowstream commands checked
//	```go               must stand, line for line, in some Go file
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

// A Block is fenced code. Its opening line has its Language and any Mark.
type Block struct {
	Language, Mark, Text string
	Line                 int
	// Adjoins means that only blank lines part it from the block before.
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

// Code returns what stands in backquotes in some Markdown.
func Code(markdown string) (spans []string) {
	for _, match := range codeSpan.FindAllStringSubmatch(markdown, -1) {
		spans = append(spans, match[1])
	}
	return spans
}

// Section returns the prose under a heading of the second level, or for the empty one, all.
func (p Page) Section(heading string) string {
	if heading == "" {
		return p.Prose
	}
	_, rest, _ := strings.Cut(p.Prose, "\n## "+heading+"\n")
	section, _, _ := strings.Cut(rest, "\n## ")
	return section
}

// Column returns the code in the cells under a header, of all the tables in some Markdown.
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
