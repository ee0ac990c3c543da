package postgres

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/io/pg"
)

// An appender appends a row's value in PostgreSQL's binary format, or returns why the server would reject it.
type appender func(buf []byte, row int) ([]byte, error)

// An encoder makes the appender for an array.
type encoder func(arr arrow.Array) appender

// An output is a column of the table that the query fills.
type output struct {
	tableColumn
	encode encoder
}

// maxRowBytes is within both of the server's limits: 1 GiB for a row, and 256 MiB for a jsonb value.
const maxRowBytes = 128 << 20

var (
	errNull     = errors.New("a key or a NOT NULL column must have a value")
	errRange    = errors.New("it is out of range")
	errTooLarge = errors.New("its row takes more than 128 MiB")
)

// Encode appends rows in the binary format of COPY.
func (t *target) Encode(chunk []byte, _ int, rows arrow.RecordBatch) (_ []byte, err error) {
	if len(chunk) == 0 {
		chunk = append(chunk, t.header...)
	}
	appenders := make([]appender, len(t.outputs))
	for i, out := range t.outputs {
		appenders[i] = out.encode(rows.Column(i))
	}
	for row := range int(rows.NumRows()) {
		start := len(chunk)
		chunk = binary.BigEndian.AppendUint16(chunk, uint16(len(appenders)))
		for i, appendValue := range appenders {
			if chunk, err = appendValue(chunk, row); err == nil && len(chunk)-start > maxRowBytes {
				err = errTooLarge
			}
			if err != nil {
				value := render.Display(rows.Column(i), t.fields[i].Type, t.request.TimeZone)(nil, row)
				return nil, fault.Failed("", "the column %q of %s, of type %s, cannot take %.60q: %w",
					t.outputs[i].Name, t.name, t.outputs[i].typeName, value, err).
					WithHint("filter such rows out or fix them in the query, or change the column; nothing of this batch was written")
			}
		}
	}
	return chunk, nil
}

// encoderOf returns the encoder that writes values of one type into a column, each
// preceded by its size. It returns nil if the column cannot hold that type.
func encoderOf(from *types.Type, to *valueType, zone *time.Location) encoder {
	content := contentEncoder(from, to, zone)
	if content == nil {
		return nil
	}
	return func(arr arrow.Array) appender {
		valid, appendContent := column.Valid(arr), content(arr)
		return func(buf []byte, row int) (_ []byte, err error) {
			// A size of -1 means NULL. It is overwritten below for other values.
			buf = append(buf, 0xFF, 0xFF, 0xFF, 0xFF)
			start := len(buf)
			switch {
			case !valid.Null(row):
				if buf, err = appendContent(buf, row); err == nil {
					binary.BigEndian.PutUint32(buf[start-4:], uint32(len(buf)-start))
				}
			case to.notNull:
				err = errNull
			}
			return buf, err
		}
	}
}

func contentEncoder(from *types.Type, to *valueType, zone *time.Location) encoder {
	switch kind := from.Kind; {
	case kind == types.KindNull:
		return func(arrow.Array) appender { return nil }
	case kind == types.KindBoolean && to.oid == pg.Bool:
		return encodeBools
	case kind == types.KindBinary && to.oid == pg.Bytea:
		return eachBytes(func(buf, value []byte) ([]byte, error) { return append(buf, value...), nil })
	case kind == types.KindString:
		return stringEncoder(to)
	case from.IsNumeric():
		return numberEncoder(from, to)
	case kind == types.KindArray && to.element != nil:
		return arrayEncoder(from, to, zone)
	case (from.IsNested() || kind == types.KindVariant) && (to.oid == pg.JSON || to.oid == pg.JSONB):
		return documentEncoder(from, to.oid, zone)
	}
	return timeEncoder(from, to, zone)
}

func each[T any](add func(buf []byte, value T) ([]byte, error)) encoder {
	return func(arr arrow.Array) appender {
		values := column.Values[T](arr)
		return func(buf []byte, row int) ([]byte, error) { return add(buf, values[row]) }
	}
}

func eachBytes(add func(buf, value []byte) ([]byte, error)) encoder {
	return func(arr arrow.Array) appender {
		values := column.StringsOf(arr)
		return func(buf []byte, row int) ([]byte, error) { return add(buf, values.Bytes(row)) }
	}
}

func encodeBools(arr arrow.Array) appender {
	values := column.Bools(arr)
	return func(buf []byte, row int) ([]byte, error) { return append(buf, values[row>>3]>>(row&7)&1), nil }
}

func arrayEncoder(from *types.Type, to *valueType, zone *time.Location) encoder {
	element := encoderOf(from.Elem, to.element, zone)
	if element == nil {
		return nil
	}
	return func(arr arrow.Array) appender {
		offsets, elements := column.Elements(arr)
		appendElement := element(elements)
		return func(buf []byte, row int) (_ []byte, err error) {
			// The header: one dimension, flags (which the server recomputes), the element
			// type, the length and the lower bound.
			for _, word := range [...]uint32{1, 0, to.elementOID, uint32(offsets[row+1] - offsets[row]), 1} {
				buf = binary.BigEndian.AppendUint32(buf, word)
			}
			for i := offsets[row]; i < offsets[row+1] && err == nil; i++ {
				buf, err = appendElement(buf, int(i))
			}
			return buf, err
		}
	}
}
