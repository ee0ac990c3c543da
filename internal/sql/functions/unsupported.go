package functions

import (
	"path"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// unsupported lists the Spark functions that are not implemented, as patterns for
// path.Match. Each group has a hint on what to use instead.
var unsupported = []struct{ patterns, remedy string }{
	{"hll_* theta_*", "count with approx_count_distinct or count(DISTINCT ...)"},
	{"kll_*", "use percentile, or group by width_bucket"},
	{"approx_top_k* count_min_sketch", "count with GROUP BY"},
	{"time current_time make_time to_time try_to_time time_diff time_trunc", "there is no TIME type: use a timestamp or an interval"},
	{"collate collation collations", "strings compare by their bytes: use lower to ignore letter case"},
	{"input_file_block_*", "keep what tells the rows apart in a column of the data"},
	{"sentences", "use split or regexp_extract_all"},
	{"st_* java_method reflect try_reflect sql_keywords python_worker_logs", "SHOW FUNCTIONS lists those that are"},
}

// CheckSupported returns an error if name is a Spark function that is not implemented.
func CheckSupported(at fault.Position, name string) error {
	for _, group := range unsupported {
		for pattern := range strings.FieldsSeq(group.patterns) {
			if matches, _ := path.Match(pattern, strings.ToLower(name)); matches {
				return fault.Invalid(at, "UNSUPPORTED_FEATURE", "the function %s is not supported", name).WithHint("%s", group.remedy)
			}
		}
	}
	return nil
}

// unknown returns the error for a function that is not in the registry: either it is not supported, or its name is misspelled.
func unknown(at fault.Position, name string) error {
	if err := CheckSupported(at, name); err != nil {
		return err
	}
	return fault.Invalid(at, "UNRESOLVED_ROUTINE", "there is no function %q", name).WithHint("%s", fault.Suggest(name, Names()))
}
