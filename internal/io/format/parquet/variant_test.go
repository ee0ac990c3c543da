package parquet

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// Spark 4.1.2 wrote the file with its default settings, which shred variants. Its column s holds JSON text, v is parse_json(s),
// r is named_struct('v', v), and l is array(v).
func TestReadsShreddedVariants(t *testing.T) {
	data, err := os.ReadFile("testdata/shredded-variants.parquet")
	check.OK(t, err)
	inferred, err := InferSchema(t.Context(), formattest.File(data))
	check.OK(t, err)
	if want := "struct<id:int,s:string,v:variant,n:variant,r:struct<v:variant>,l:array<variant>>"; inferred.String() != want {
		t.Errorf("inferred %s", inferred)
	}
	rows, err := read(t, data, formattest.Schema(t, "s STRING, v VARIANT, r STRUCT<v: VARIANT>, l ARRAY<VARIANT>"), 4)
	if err != nil || len(rows) != 6 {
		t.Fatalf("read %d rows: %v", len(rows), err)
	}
	for _, row := range rows {
		var values []json.RawMessage
		check.OK(t, json.Unmarshal([]byte(row), &values))
		s := "null"
		check.OK(t, json.Unmarshal(values[0], &s))
		if want := "[" + string(values[0]) + "," + s + `,{"v":` + s + "},[" + s + "]]"; row != want {
			t.Errorf("got %s\nwant %s", row, want)
		}
	}
}

func TestVariantsRoundTripAndAreValidated(t *testing.T) {
	// In Base64, the metadata has no keys, and the first value is the integer 7.
	const seven, truncated = `{"metadata": "AQAA", "value": "DAc="}`, `{"metadata": "AQAA", "value": "DA=="}`
	const ddl = "v VARIANT, l ARRAY<VARIANT>"
	data := write(t, Snappy, batchOf(t, ddl, "["+seven+", null]", "[null, [null, "+seven+"]]"))
	rows, err := read(t, data, formattest.Schema(t, ddl), 10)
	if got := strings.Join(rows, " "); err != nil || got != "[7,null] [null,[null,7]]" {
		t.Errorf("got %s, %v", got, err)
	}
	_, err = read(t, write(t, Snappy, batchOf(t, "v VARIANT", "["+truncated+"]")), formattest.Schema(t, "v VARIANT"), 10)
	if err == nil || !strings.Contains(err.Error(), "a variant is malformed") {
		t.Errorf("a truncated variant gives %v", err)
	}
}
