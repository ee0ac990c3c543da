package functions

import (
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// describeParser classifies the options of from_json or from_csv by the values that
// they can change. The options' names must be in lower case.
func describeParser(options map[string]string, byPosition bool) *expr.Parser {
	parser := &expr.Parser{ByPosition: byPosition}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		option := name + "=" + options[name] + "\n"
		switch {
		case name == "mode", name == "columnnameofcorruptrecord", strings.HasPrefix(name, "allow"):
			// These affect only how malformed input is treated.
		case name == "timezone", strings.HasSuffix(name, "format"):
			parser.TimeOptions += option
		default:
			parser.Options += option
		}
	}
	return parser
}
