// Package partition stores some columns of a table in the names of its folders, as Hive does: day=2024-01-31/.
//
// Values are escaped, so that no value can name a path outside its table.
package partition

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

const (
	// Null stands for NULL in a folder's name, and also for the empty string.
	Null = "__HIVE_DEFAULT_PARTITION__"
	// maxNameBytes is the longest name that file systems allow.
	maxNameBytes = 255
)

// escape percent-encodes Hive's special characters, and those that Windows forbids.
func escape(s string) string {
	var escaped strings.Builder
	for _, c := range []byte(s) {
		if c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7F{[]^<>|", c) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

// Folder returns the path of the partition with the given values. Each component has an
// equals sign and no slash, so a value can only lead one folder down.
func Folder(columns []string, values []*string) (string, error) {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = escape(column) + "=" + Null
		if values[i] != nil {
			parts[i] = escape(column) + "=" + escape(*values[i])
		}
		if len(parts[i]) > maxNameBytes {
			return "", fault.Failed("", "the partition %.60s... has a name of %d bytes, and a folder's can have %d",
				parts[i], len(parts[i]), maxNameBytes).
				WithHint("partition by something shorter, such as a prefix or a hash of %s", column)
		}
	}
	return strings.Join(parts, "/"), nil
}

// Parse splits the name of a partition's folder into its column and value. A nil value is NULL.
func Parse(folder string) (column string, value *string, ok bool) {
	column, text, ok := strings.Cut(folder, "=")
	if text != Null && text != "" {
		value = new(unescape(text))
	}
	return unescape(column), value, ok && column != ""
}
