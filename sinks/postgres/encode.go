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

// An appender adds a row's value in the server's binary form, or says why the server would refuse it.
type appender func(buf []byte, row int) ([]byte, error)

// An encoder makes the appender for an array.
type encoder func(arr arrow.Array) appender

// An output is a column of the table that the query fills.
type output struct {
	tableColumn
	encode encoder
}

// The server takes a row of up to 1 GiB, and a jsonb value of up to 256 MiB. One limit serves for both.
const largestRow = 128 << 20

var (
	errNull     = errors.New("a key or a NOT NULL column must have a value")
	errRange    = errors.New("it is out of range")
	errTooLarge = errors.New("its row takes more than 128 MiB")
)

// Encode appends rows as COPY takes them.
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
			if chunk, err = appendValue(chunk, row); err == nil && len(chunk)-start > largestRow {
				err = errTooLarge
			}
			if err != nil {
				value := render.Display(rows.Column(i), t.fields[i].Type, t.request.TimeZone)(nil, row)
				return nil, fault.Failed("", "the column %q of %s, of type %s, cannot take %.60q: %w", t.outputs[i].Name, t.name, t.outputs[i].typeName, value, err).
					WithHint("filter such rows out or mend them in the query, or change the column; nothing of this batch was written")
			}
		}
	}
	return chunk, nil
}

// encoderOf returns how values go into a column, each after its size. It is nil if they cannot.
func encoderOf(from *types.Type, to *valueType, zone *time.Location) encoder {
	content := contentEncoder(from, to, zone)
	if content == nil {
		return nil
	}
	return func(arr arrow.Array) appender {
		valid, appendContent := column.Valid(arr), content(arr)
		return func(buf []byte, row int) (_ []byte, err error) {
			buf = append(buf, 0xFF, 0xFF, 0xFF, 0xFF) // the size of NULL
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
	case from.IsNested() && (to.oid == pg.JSON || to.oid == pg.JSONB):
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
			// One dimension, flags that the server works out for itself, the type, the length and the first index.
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
