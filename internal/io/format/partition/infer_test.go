package partition

import (
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/types"
)

// The types are Spark 4.1's, except in the last two cases, where its double would lose digits.
func TestInferredTypes(t *testing.T) {
	for _, c := range [][2]string{
		{"1|007", "int"}, {"1|3000000000", "bigint"}, {"1|1.5", "double"}, {"2d|NaN", "double"},
		{"1e5", "decimal(6,0)"}, {"12|1e5", "decimal(10,0)"},
		{"3000000000|1.5", "string"}, {"12|1e5|2d", "string"}, {"1|123456789012345678901", "decimal(21,0)"},
		{"true", "string"}, {"inf", "string"},
		{"2024-01-31", "date"}, {"2024-01-31|2024-01-31 10:00:00", "timestamp"}, {"2024-1-31", "string"}, {"2024-01", "string"},
		{"2024-01-31T10:00:00", "string"}, {"1|2024-01-31", "string"},
		{"0.12345678901234567890", "string"}, {strings.Repeat("12", 20), "string"},
	} {
		got := types.Null
		for value := range strings.SplitSeq(c[0], "|") {
			got = Widen(got, TypeOf(value))
		}
		if got.String() != c[1] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[1])
		}
	}
}
