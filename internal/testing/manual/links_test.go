package manual

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)|(?:src|srcset)="([^"]+)"`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	unanchored = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the anchors that GitHub generates for a page's headings.
func (p Page) anchors() (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(p.Prose, -1) {
		anchors = append(anchors, strings.ReplaceAll(unanchored.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range Pages(t) {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(page.Prose, ""), -1) {
			target := match[1] + match[2]
			if strings.Contains(target, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(target, "#")
			file = path.Join(path.Dir(page.Name), file)
			if target[0] == '#' {
				file = page.Name
			}
			if _, err := fs.Stat(root, file); err != nil {
				t.Errorf("%s links to %s, which does not exist", page.Name, target)
			} else if anchor != "" && !slices.Contains(Read(t, file).anchors(), anchor) {
				t.Errorf("%s links to %s, and there is no such heading", page.Name, target)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	contents := Read(t, "README.md").Section("Documentation")
	for _, page := range Pages(t) {
		if path.Dir(page.Name) == "docs" && !strings.Contains(contents, "("+page.Name+")") {
			t.Errorf("the table in README.md lacks %s", page.Name)
		}
	}
}

func TestTheCodeNamesPagesThatExist(t *testing.T) {
	page := regexp.MustCompile(`\bdocs/\w+\.md\b`)
	for name, text := range goFiles(t) {
		for _, named := range page.FindAllString(text, -1) {
			if _, err := fs.Stat(root, named); err != nil {
				t.Errorf("%s names %s, which does not exist", name, named)
			}
		}
	}
}
