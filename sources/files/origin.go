package files

import (
	"cmp"
	"strings"

	origins "github.com/arrowstream/arrowstream/internal/io/origin"
)

// origin returns the folder to which the files' names are relative, and globs that cover the files that are read.
func (f *folder) origin() (root string, patterns []string) {
	root = cmp.Or(f.store.Locate(""), ".")
	switch {
	case f.only != "":
		return root, []string{f.only}
	case f.steps == nil:
		for _, name := range f.filter {
			// The filter also applies to the files in partitions and other sub-folders.
			patterns = append(patterns, origins.AtAnyDepth(name))
		}
		return root, patterns
	case len(f.steps) == 1:
		return root, f.steps[0]
	}
	names := make([]string, len(f.steps))
	for i, step := range f.steps {
		names[i] = "*"
		if len(step) == 1 {
			names[i] = step[0]
		}
	}
	return root, []string{strings.Join(names, "/")}
}
