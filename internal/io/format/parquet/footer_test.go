package parquet

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// withKeys returns a file with keys in its footer, and in that of its first column. A key without =value has no value.
func withKeys(t *testing.T, file []byte, keys ...string) []byte {
	const none = "(none)"
	start := len(file) - trailerBytes - int(binary.LittleEndian.Uint32(file[len(file)-trailerBytes:]))
	var metadata meta.FileMetaData
	_, err := unmarshal(file[start:], &metadata)
	check.OK(t, err)
	for _, key := range keys {
		key, value, _ := strings.Cut(key+"="+none, "=")
		metadata.KeyValueMetadata = append(metadata.KeyValueMetadata, meta.KeyValue{Key: key, Value: strings.TrimSuffix(value, "="+none)})
	}
	metadata.RowGroups[0].Columns[0].MetaData.KeyValueMetadata = metadata.KeyValueMetadata
	footer, err := marshal(&metadata)
	check.OK(t, err)
	footer = bytes.ReplaceAll(footer, []byte("\x18\x06"+none), nil) // the field's header and length, and then its bytes
	return slices.Concat(file[:start], footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(magic))
}

func TestAKeyNeedsNoValue(t *testing.T) {
	file := withKeys(t, write(t, Snappy, batchOf(t, "n INT", `[7]`)), "flag")
	_, err := unmarshal(file[len(file)-trailerBytes-int(binary.LittleEndian.Uint32(file[len(file)-trailerBytes:])):], new(meta.FileMetaData))
	check.Error(t, err, "missing required field")
	rows, err := read(t, file, formattest.Schema(t, "n INT"), 10)
	check.OK(t, err)
	sameRows(t, rows, []string{"[7]"})
}

// The stored numbers are those that Spark 4.1 writes for these values in its LEGACY mode.
func TestTheCalendarOfSpark2IsRebased(t *testing.T) {
	const columns, spark = "d DATE, ts TIMESTAMP", "org.apache.spark."
	inUTC := write(t, Snappy, batchOf(t, columns, `[-719164, null, -141428, -141427]`, `[-62135769600000000, null, -12219292800000001, 0]`))
	rebased := []string{
		`["0001-01-01","0001-01-01T00:00:00.000Z"]`, `[null,null]`,
		`["1582-10-04","1582-10-04T23:59:59.999999Z"]`, `["1582-10-15","1970-01-01T00:00:00.000Z"]`,
	}
	for _, c := range []struct {
		keys   []string
		legacy bool
	}{
		{nil, false},
		{[]string{spark + "version=3.0.0"}, false},
		{[]string{spark + "version=4.1.2", spark + "legacyINT96="}, false},
		{[]string{spark + "version=2.4.8"}, true},
		{[]string{spark + "version=4.1.2", spark + "legacyDateTime"}, true},
	} {
		rows, err := read(t, withKeys(t, inUTC, c.keys...), formattest.Schema(t, columns), 10)
		if err != nil || slices.Equal(rows, rebased) != c.legacy {
			t.Errorf("%v: got %v, %v", c.keys, rows, err)
		}
	}

	inLosAngeles := write(t, Snappy, batchOf(t, "ts ARRAY<TIMESTAMP>", `[[-30609763200000000, -3786796800000000]]`))
	inLosAngeles = withKeys(t, inLosAngeles, spark+"version=4.1.2", spark+"legacyDateTime=", spark+"timeZone=America/Los_Angeles")
	rows, err := read(t, inLosAngeles, formattest.Schema(t, "ts ARRAY<TIMESTAMP>"), 10)
	check.OK(t, err)
	sameRows(t, rows, []string{`[["1000-01-01T07:52:58.000Z","1850-01-01T07:52:58.000Z"]]`})
}

func TestNumbersDriftOnlyIfNoValueChanges(t *testing.T) {
	data := write(t, Snappy, batchOf(t, "n BIGINT, odd BIGINT, x DOUBLE, half DOUBLE, large DOUBLE, none DOUBLE",
		`[-3, null]`, `["9007199254740993", 1]`, `[2, null]`, `[1, 0.5]`, `[9223372036854775808, 1]`, `[null, null]`))
	for ddl, want := range map[string]string{
		"n DOUBLE, x BIGINT": `[-3.0,2] [null,null]`,
		"x INT, none STRING": `[2,null] [null,null]`,
		"odd DOUBLE":         `f: [FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH] cannot read the column "odd"`,
		"half BIGINT":        `would change its value, 0.5`,
		"large BIGINT":       `would change its value`,
	} {
		rows, err := read(t, data, formattest.Schema(t, ddl), 10)
		if got := strings.Join(rows, " "); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v\nwant %s", ddl, got, err, want)
		}
	}
}
