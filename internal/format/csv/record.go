package csv

import (
	"strconv"

	"github.com/arrowstream/arrowstream/internal/column"
	"github.com/arrowstream/arrowstream/internal/format/lines"
	"github.com/arrowstream/arrowstream/internal/types"
)

// NewRecordDecoder returns a decoder of single records with the fields of a
// struct. Unlike a file's, it takes a blank one as a row.
func (o Options) NewRecordDecoder(t *types.Type) lines.Decoder {
	return recordDecoder{(&layout{Options: o, stored: t}).newDecoder(&lines.Pass{}, t)}
}

type recordDecoder struct{ *decoder }

func (d recordDecoder) Decode(record []byte, rows *column.Builder) *lines.Problem {
	return d.decode(record, rows)
}

// TypeOf infers a struct from one record.
func (o Options) TypeOf(record []byte) *types.Type {
	var fields []types.Field
	for c := (cutter{Dialect: o.Dialect, record: record}); c.more(); {
		field := types.Field{Name: "_c" + strconv.Itoa(len(fields)), Type: types.String}
		if value, quoted := c.next(); !isNull(value, quoted, o.Null) {
			field.Type = o.typeOf(column.AsString(value))
		}
		fields = append(fields, field)
	}
	return types.Struct(fields...)
}
