package functions

import (
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// describeParser sorts the options of from_json or from_csv, whose names are in lower case, by the values that they can change.
func describeParser(options map[string]string, byPosition bool) *expr.Parser {
	parser := &expr.Parser{ByPosition: byPosition}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		option := name + "=" + options[name] + "\n"
		switch {
		case name == "mode", name == "columnnameofcorruptrecord", strings.HasPrefix(name, "allow"):
			// These decide only what becomes of malformed input.
		case name == "timezone", strings.HasSuffix(name, "format"):
			parser.TimeOptions += option
		default:
			parser.Options += option
		}
	}
	return parser
}
