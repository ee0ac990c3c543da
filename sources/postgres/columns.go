package postgres

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/pg"
)

// columns are a relation's columns, as the server describes them. A domain appears as its base type.
type columns []pgconn.FieldDescription

// sqlTypes follows Spark's mapping. Whatever is not here is read as text.
var sqlTypes = map[pg.OID]*types.Type{
	pg.Bool: types.Boolean, pg.Int2: types.Short, pg.Int4: types.Int, pg.Int8: types.Long, pg.Float4: types.Float, pg.Float8: types.Double,
	pg.Bytea: types.Binary, pg.Date: types.Date, pg.Timestamp: types.Timestamp, pg.TimestampTZ: types.Timestamp,
}

// elements holds the element type of each built-in array type that is read as an array.
var elements = map[pg.OID]pg.OID{
	199: pg.JSON, 1000: pg.Bool, 1001: pg.Bytea, 1005: pg.Int2, 1007: pg.Int4, 1009: pg.Text, 1014: pg.Char, 1015: pg.Varchar,
	1016: pg.Int8, 1021: pg.Float4, 1022: pg.Float8, 1115: pg.Timestamp, 1182: pg.Date, 1185: pg.TimestampTZ, 1231: pg.Numeric,
	2951: pg.UUID, 3807: pg.JSONB,
}

func (cs columns) row() *types.Type {
	fields := make([]types.Field, len(cs))
	for i, c := range cs {
		fields[i] = types.Field{Name: c.Name, Type: sqlType(c.DataTypeOID, c.TypeModifier)}
	}
	return types.Struct(fields...)
}

func sqlType(oid pg.OID, modifier int32) *types.Type {
	if element, ok := elements[oid]; ok {
		return types.Array(sqlType(element, modifier))
	}
	if oid != pg.Numeric {
		return cmp.Or(sqlTypes[oid], types.String)
	}
	precision, scale, limited := pg.NumericLimits(modifier)
	if !limited {
		return types.Decimal(types.MaxPrecision, 18)
	}
	// If not all digits fit, those before the decimal point take priority.
	whole := min(max(precision-scale, 0), types.MaxPrecision)
	scale = min(max(scale, 0), types.MaxPrecision-whole)
	return types.Decimal(whole+scale, scale)
}

// selectStatement returns a SELECT in which the server casts each wanted column to a type that its decoder reads.
func (r relation) selectStatement(
	found columns, wanted []types.Field, zone *time.Location,
) (statement string, decoders []decoder, err error) {
	var names, items []string
	for _, c := range found {
		names = append(names, c.Name)
	}
	for _, field := range wanted {
		at := pg.Find(names, field.Name)
		if at < 0 {
			return "", nil, fault.Invalid(fault.Position{}, "UNRESOLVED_COLUMN.WITH_SUGGESTION", "%s has no column %q", r.name, field.Name).
				WithHint("%s", fault.Suggest(field.Name, names))
		}
		cast, decode := decoderOf(field.Type, found[at].DataTypeOID, zone)
		if decode == nil {
			return "", nil, fault.Invalid(fault.Position{}, "UNSUPPORTED_DATATYPE",
				"the column %q of %s cannot be read as %s", field.Name, r.name, field.Type).
				WithHint("declare it as a STRING, and convert that with CAST or from_json")
		}
		items = append(items, selectItem(pg.Quote(names[at]), found[at].DataTypeOID, cast))
		decoders = append(decoders, decode)
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM " + r.from, decoders, nil
}

// selectItem returns the expression that casts a column. A cast to text can differ from the server's output format: it adds
// /32 to an inet, spells out a boolean and trims a char(n). concat uses the output format, which is what Spark gets over JDBC.
func selectItem(name string, stored pg.OID, cast string) string {
	// Unlike IS NULL, num_nulls does not treat a row whose fields are all NULL as NULL.
	printed := func(value string) string {
		return "CASE num_nulls(" + value + ") WHEN 0 THEN concat(" + value + ") END"
	}
	switch {
	case cast == "text" && stored != pg.Text && stored != pg.Varchar:
		return printed(name)
	case cast == "text[]" && slices.Contains(printedArrays, stored):
		return "(" + printed(name) + ")::text[]"
	}
	return name + "::" + cast
}

// printedArrays are the arrays of boolean, char(n) and inet, whose elements a cast to text would change.
var printedArrays = []pg.OID{1000, 1014, 1041}
