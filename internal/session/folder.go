package session

import (
	"path/filepath"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql"
)

// canonicalFolder gives all addresses of a folder the same spelling, which ends with a slash.
func canonicalFolder(address string) string {
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if hasScheme && !strings.EqualFold(scheme, "file") {
		return joinAddress(strings.ToLower(scheme)+"://"+rest, "")
	}
	if hasScheme {
		address = rest
	}
	if absolute, err := filepath.Abs(address); err == nil {
		address = absolute
	}
	return joinAddress(filepath.ToSlash(address), "")
}

// isSameFolder reports whether two addresses name one folder. An empty address equals only another empty one.
func isSameFolder(a, b string) bool {
	return a == b || a != "" && b != "" && canonicalFolder(a) == canonicalFolder(b)
}

// joinAddress returns the address of an entry in a folder.
func joinAddress(folder, name string) string { return strings.TrimRight(folder, "/") + "/" + name }

func checkFolderName(name sql.Ident) error {
	if metastore.IsValidName(name.Name) {
		return nil
	}
	return fault.Invalid(name.Pos(), "INVALID_SCHEMA_OR_RELATION_NAME", "%q cannot name a folder", name.Name).
		WithHint("use up to 100 letters, digits, _ and -")
}
