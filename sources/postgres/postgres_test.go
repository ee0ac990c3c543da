package postgres

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/io/pg"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
)

// These tests need no server. Those that use one are in sinks/postgres.

// numericModifier returns the type modifier of numeric(precision, scale).
func numericModifier(precision, scale int32) int32 { return (precision<<16 | scale&0x7FF) + 4 }

func TestColumnTypes(t *testing.T) {
	for _, c := range []struct {
		oid      pg.OID
		modifier int32
		want     *types.Type
	}{
		{pg.Int2, -1, types.Short},
		{pg.Timestamp, -1, types.Timestamp},
		{pg.UUID, -1, types.String},
		{1016, -1, types.Array(types.Long)},
		{pg.Numeric, -1, types.Decimal(38, 18)},
		{pg.Numeric, numericModifier(9, 2), types.Decimal(9, 2)},
		{pg.Numeric, numericModifier(50, 20), types.Decimal(38, 8)},
		{pg.Numeric, numericModifier(3, -2), types.Decimal(5, 0)},
	} {
		if got := sqlType(c.oid, c.modifier); !got.Equal(c.want) {
			t.Errorf("type %d with modifier %d is %s, want %s", c.oid, c.modifier, got, c.want)
		}
	}
}

func TestTheStatementQuotesAndCastsTheWantedColumns(t *testing.T) {
	r := relation{name: "sales", from: `"sales"`}
	found := columns{{Name: `I"d`, DataTypeOID: pg.Int4}, {Name: "ok", DataTypeOID: pg.Bool}, {Name: "note", DataTypeOID: pg.Text}}
	got, _, err := r.selectStatement(found, formattest.Schema(t, "ok STRING, `i\"D` BIGINT").Fields, time.UTC)
	const want = `SELECT CASE num_nulls("ok") WHEN 0 THEN concat("ok") END, "I""d"::bigint FROM "sales"`
	if err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
	_, _, err = r.selectStatement(found, formattest.Schema(t, "nte STRING").Fields, time.UTC)
	check.Error(t, err, `has no column "nte"`, `"note"`)
	_, _, err = r.selectStatement(found, formattest.Schema(t, "note ARRAY<ARRAY<INT>>").Fields, time.UTC)
	check.Error(t, err, "cannot be read as")
}

// wire encodes numbers as the server sends them.
func wire[T int32 | int64](t *testing.T, numbers ...T) []byte {
	data, err := binary.Append(nil, binary.BigEndian, numbers)
	check.OK(t, err)
	return data
}

func TestDecoding(t *testing.T) {
	ints := types.Array(types.Int)
	for name, c := range map[string]struct {
		as     *types.Type
		stored pg.OID
		value  []byte
		want   string
		err    error
	}{
		"int":                  {types.Int, pg.Int4, wire[int32](t, -7), "[-7]", nil},
		"short int":            {types.Int, pg.Int4, []byte{1}, "", errMalformed},
		"date":                 {types.Date, pg.Date, wire[int32](t, 1), `["2000-01-02"]`, nil},
		"infinite date":        {types.Date, pg.Date, wire[int32](t, math.MaxInt32), `["9999-12-31"]`, nil},
		"instant":              {types.Timestamp, pg.TimestampTZ, wire[int64](t, 0), `["2000-01-01T00:00:00Z"]`, nil},
		"local time":           {types.Timestamp, pg.Timestamp, wire[int64](t, 0), `["1999-12-31T23:00:00Z"]`, nil},
		"overflowing time":     {types.Timestamp, pg.Timestamp, wire[int64](t, math.MaxInt64-1), "", errTooLate},
		"array":                {ints, 1007, wire[int32](t, 1, 1, 23, 2, 1, 4, 5, -1), "[[5,null]]", nil},
		"empty array":          {ints, 1007, wire[int32](t, 0, 0, 23), "[[]]", nil},
		"truncated array":      {ints, 1007, wire[int32](t, 1, 0, 23, 1, 1, 4), "", errMalformed},
		"two array dimensions": {ints, 1007, wire[int32](t, 2, 0, 23), "", errDimensions},
	} {
		t.Run(name, func(t *testing.T) {
			_, decode := decoderOf(c.as, c.stored, time.FixedZone("", 3600))
			b := column.NewBuilder(columntest.Arena(t), c.as.Arrow(), 1)
			if err := decode(b, c.value); !errors.Is(err, c.err) {
				t.Fatalf("got the error %v, want %v", err, c.err)
			}
			if c.err != nil {
				return
			}
			got, want := columntest.JSON(t, b.Finish()), columntest.JSON(t, columntest.Parse(t, c.as.Arrow(), c.want))
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestAQueryIsKeptOutOfTheNameAndMayEndInAComment(t *testing.T) {
	r, err := Source{URL: "postgresql://127.0.0.1/shop", Password: "hunter2", Query: "SELECT 'secret' -- note ;"}.locate()
	check.OK(t, err)
	if strings.Contains(r.name, "secret") || strings.Contains(r.name, "hunter2") || r.from != "(SELECT 'secret' -- note\n) AS query" {
		t.Errorf("%s is read from %q", r.name, r.from)
	}
}

func TestOpenRefuses(t *testing.T) {
	const url = "postgresql://127.0.0.1/shop"
	for _, source := range []Source{{URL: url}, {URL: url, Table: "t", Query: "SELECT 1"}} {
		_, err := source.Open(t.Context(), sources.Request{})
		check.Error(t, err, "one of the options dbtable and query")
	}
	_, err := Source{URL: url, Table: "t"}.Open(t.Context(), sources.Request{Streaming: true})
	check.Error(t, err, "cannot be read as a stream")
}
