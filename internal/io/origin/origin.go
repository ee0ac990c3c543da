// Package origin identifies the data that a source reads, however its address is spelled.
//
// A checkpoint stores the origin of each source, so that it knows a folder again under another path and notices when a
// path leads to another folder. A sink stores the origins of its rows, so that a new checkpoint does not write them again.
package origin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// An Origin is a root, such as a folder, and the names below the root that are read.
type Origin struct {
	// Absolute is the root, with symbolic links resolved and slashes between its parts.
	Absolute string `json:"absolute"`
	// Relative is the path to the root from the folder in which the origin is stored, if both are local.
	// It stays the same when a whole job is moved.
	Relative string `json:"relative,omitempty"`
	// Patterns are glob patterns below the root. Nil means everything that is not hidden.
	Patterns []string `json:"patterns,omitempty"`
}

const wildcards = "*?[{"

// anyDepth matches any number of folders. It can only be the second to last component of a pattern.
const anyDepth = "**"

// AtAnyDepth returns the pattern of the files whose names match a glob, in a folder and in all below it.
func AtAnyDepth(glob string) string { return anyDepth + "/" + glob }

// OfFolder returns the origin of the files in a folder. Anchor is the folder in which the origin will be stored, or empty.
func OfFolder(folder string, patterns []string, anchor string) Origin {
	root := Resolve(folder)
	o := Origin{Absolute: root, Patterns: patterns}
	if anchor == "" || isRemote(anchor) || isRemote(folder) {
		return o
	}
	relative, err := filepath.Rel(Resolve(anchor), root)
	if err == nil {
		o.Relative = filepath.ToSlash(relative)
	}
	return o
}

// OfNames returns the origin of data that a service knows by name, such as Kafka's topics.
func OfNames(service string, patterns []string) Origin {
	return Origin{Absolute: service + ":", Patterns: patterns}
}

// OfPath is OfFolder for a path as a user wrote it, which may name a file or hold wildcards.
func OfPath(address, anchor string) Origin {
	end := strings.IndexAny(address, wildcards)
	if end < 0 {
		info, err := os.Stat(address)
		if err != nil || info.IsDir() {
			return OfFolder(address, nil, anchor)
		}
		end = len(address)
	}
	folder, _ := path.Split(address[:end])
	return OfFolder(folder, []string{address[len(folder):]}, anchor)
}

func isRemote(address string) bool {
	scheme, _, found := strings.Cut(address, "://")
	return found && !strings.EqualFold(scheme, "file")
}

// sameScheme maps each alias of a scheme to its canonical name.
var sameScheme = map[string]string{"s3a": "s3", "s3n": "s3", "abfss": "abfs"}

// Resolve returns the canonical form of a folder's address. The folder need not exist.
func Resolve(address string) string {
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if isRemote(address) {
		scheme = strings.ToLower(scheme)
		if same, ok := sameScheme[scheme]; ok {
			scheme = same
		}
		return scheme + "://" + strings.TrimRight(rest, "/")
	}
	if hasScheme {
		address = rest
	}
	absolute, err := filepath.Abs(address)
	if err != nil {
		return filepath.ToSlash(filepath.Clean(address))
	}
	return filepath.ToSlash(followLinks(absolute))
}

// followLinks resolves the symbolic links in as much of an absolute path as exists.
func followLinks(absolute string) string {
	resolved, err := filepath.EvalSymlinks(absolute)
	if err == nil {
		return resolved
	}
	parent := filepath.Dir(absolute)
	if parent == absolute {
		return absolute
	}
	return filepath.Join(followLinks(parent), filepath.Base(absolute))
}

// Hashed returns the origin as it is stored: each literal name in it is replaced by a hash.
// It compares as the original does, and reveals no path or topic, which may be a secret.
func (o Origin) Hashed() Origin {
	hashed := Origin{Absolute: hashPath(o.Absolute), Relative: hashPath(o.Relative)}
	for _, pattern := range o.Patterns {
		names := split(pattern)
		for i, name := range names {
			if !isGlob(name) {
				names[i] = hashName(name)
			}
		}
		hashed.Patterns = append(hashed.Patterns, strings.Join(names, "/"))
	}
	return hashed
}

func hashPath(address string) string {
	names := split(address)
	for i, name := range names {
		names[i] = hashName(name)
	}
	if len(names) == 0 && address != "" {
		return "."
	}
	return strings.Join(names, "/")
}

const hashDigits = 12

// hashName returns "#" and a hash, after "_" if the name is hidden.
func hashName(name string) string {
	if name == ".." || isHash(name) {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	hash := fmt.Sprintf("#%x", sum[:hashDigits/2])
	if isHidden(name) {
		return "_" + hash
	}
	return hash
}

func isHash(name string) bool {
	name = strings.TrimPrefix(name, "_")
	return len(name) == 1+hashDigits && name[0] == '#'
}

func isHidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

func isGlob(name string) bool { return strings.ContainsAny(name, wildcards) }

func split(address string) []string {
	return slices.DeleteFunc(strings.Split(address, "/"), func(name string) bool { return name == "" || name == "." })
}

// SameRoot reports whether two origins have one root, or had before their job was moved.
func (o Origin) SameRoot(other Origin) bool {
	o, other = o.Hashed(), other.Hashed()
	return o.Absolute == other.Absolute || o.Relative != "" && o.Relative == other.Relative
}

// Equal reports whether two origins have the same root and the same patterns.
func (o Origin) Equal(other Origin) bool {
	return o.SameRoot(other) && slices.Equal(o.Hashed().Patterns, other.Hashed().Patterns)
}

// Overlaps reports whether some file or topic may belong to both origins. When in doubt, it reports true.
func (o Origin) Overlaps(other Origin) bool {
	if anyOverlap(o.below(o.Absolute), other.below(other.Absolute)) {
		return true
	}
	return o.Relative != "" && other.Relative != "" && anyOverlap(o.below(o.Relative), other.below(other.Relative))
}

// below returns the path components of each pattern, prefixed by those of root, which is the absolute or the relative root.
func (o Origin) below(root string) (paths [][]string) {
	names := split(root)
	for i, name := range names {
		if isGlob(name) { // a root is literal, whatever characters it holds
			names[i] = hashName(name)
		}
	}
	if o.Patterns == nil {
		return [][]string{names}
	}
	for _, pattern := range o.Patterns {
		paths = append(paths, slices.Concat(names, split(pattern)))
	}
	return paths
}

func anyOverlap(these, those [][]string) bool {
	return slices.ContainsFunc(these, func(a []string) bool {
		return slices.ContainsFunc(those, func(b []string) bool { return pathsOverlap(a, b) })
	})
}

// pathsOverlap reports whether two paths may match the same file. A path covers everything below it that is not hidden.
func pathsOverlap(a, b []string) bool {
	folderA, filterA := cutFilter(a)
	folderB, filterB := cutFilter(b)
	fileA, fileB := cmp.Or(filterA, fileName(a, len(folderB))), cmp.Or(filterB, fileName(b, len(folderA)))
	if cmp.Or(filterA, filterB) != "" && fileA != "" && fileB != "" && !namesOverlap(fileA, fileB) {
		return false
	}
	return foldersOverlap(folderA, folderB)
}

// cutFilter splits a path that ends in an AtAnyDepth pattern into its folder and its glob. Any other path has no filter.
func cutFilter(names []string) (folder []string, filter string) {
	if at := len(names) - 2; at >= 0 && names[at] == anyDepth {
		return names[:at], names[at+1]
	}
	return names, ""
}

// fileName returns the last component of a path that is deeper than folderDepth, if it is a glob with
// an extension and so is taken to match files only. Otherwise it returns "".
func fileName(names []string, folderDepth int) string {
	if len(names) <= folderDepth {
		return ""
	}
	last := names[len(names)-1]
	if !isGlob(last) || path.Ext(last) == "" {
		return ""
	}
	return last
}

func foldersOverlap(a, b []string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return slices.EqualFunc(a, b[:len(a)], namesOverlap) && !slices.ContainsFunc(b[len(a):], isHidden)
}

func namesOverlap(a, b string) bool {
	if isGlob(b) {
		a, b = b, a
	}
	switch {
	case !isGlob(a):
		return hashName(a) == hashName(b)
	case isGlob(b):
		return globsOverlap(a, b)
	case isHidden(b):
		return false
	case isHash(b), strings.Contains(a, "{"):
		return true
	}
	matches, err := path.Match(a, b)
	return matches || err != nil
}

// globsOverlap compares the literal text before the first wildcard and after the last.
func globsOverlap(a, b string) bool {
	prefix := func(glob string) string { return glob[:strings.IndexAny(glob, wildcards)] }
	suffix := func(glob string) string { return glob[strings.LastIndexAny(glob, wildcards+"]}")+1:] }
	startAlike := strings.HasPrefix(prefix(a), prefix(b)) || strings.HasPrefix(prefix(b), prefix(a))
	endAlike := strings.HasSuffix(suffix(a), suffix(b)) || strings.HasSuffix(suffix(b), suffix(a))
	return startAlike && endAlike
}
