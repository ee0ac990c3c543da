package avro

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
)

// A defaultEncoder turns the JSON of a default into Avro's binary encoding.
type defaultEncoder struct {
	buf []byte
	// cost counts toward maxProgramSize, because defaults can contain other defaults and so grow exponentially.
	cost *int
}

func encodeDefault(f field, cost *int) ([]byte, error) {
	e := defaultEncoder{cost: cost}
	if !e.add(f.schema, f.defaultValue) {
		return nil, errors.New("the default is not of the field's type")
	}
	return e.buf, nil
}

// add encodes a value, and reports whether it is valid for the schema.
func (e *defaultEncoder) add(s *Schema, value any) bool {
	*e.cost++
	if *e.cost > maxProgramSize {
		return false
	}
	if s.kind == kindUnion {
		start := len(e.buf)
		for i, branch := range s.branches {
			e.buf = binary.AppendVarint(e.buf[:start], int64(i))
			if e.add(branch, value) {
				return true
			}
		}
		return false
	}
	switch value := value.(type) {
	case bool:
		e.buf = appendBool(e.buf, value)
		return s.kind == kindBoolean
	case json.Number:
		return e.addNumber(s, string(value))
	case string:
		*e.cost += len(value)
		return e.addText(s, value)
	case []any:
		e.buf = appendCount(e.buf, len(value))
		ok := s.kind == kindArray && !slices.ContainsFunc(value, func(item any) bool { return !e.add(s.item, item) })
		e.buf = append(e.buf, 0)
		return ok
	case map[string]any:
		return s.kind == kindRecord && e.addRecord(s, value) || s.kind == kindMap && e.addMap(s, value)
	}
	return s.kind == kindNull
}

func (e *defaultEncoder) addNumber(s *Schema, text string) bool {
	n, notInteger := strconv.ParseInt(text, 10, 64)
	f, notFloat := strconv.ParseFloat(text, 64)
	switch s.kind {
	case kindInt, kindLong:
		e.buf = binary.AppendVarint(e.buf, n)
		return notInteger == nil && (s.kind == kindLong || n == int64(int32(n)))
	case kindFloat:
		e.buf = binary.LittleEndian.AppendUint32(e.buf, math.Float32bits(float32(f)))
	case kindDouble:
		e.buf = binary.LittleEndian.AppendUint64(e.buf, math.Float64bits(f))
	default:
		return false
	}
	return notFloat == nil
}

func (e *defaultEncoder) addText(s *Schema, text string) bool {
	switch s.kind {
	case kindString:
		e.buf = appendBytes(e.buf, []byte(text))
		return true
	case kindEnum:
		at := slices.Index(s.symbols, text)
		e.buf = binary.AppendVarint(e.buf, int64(at))
		return at >= 0
	case kindFloat, kindDouble: // JSON has no other way to write NaN
		return e.addNumber(s, text)
	}
	var data []byte
	for _, c := range text {
		data = append(data, byte(c))
		if c > 0xFF {
			return false
		}
	}
	if s.kind == kindFixed {
		e.buf = append(e.buf, data...)
		return len(data) == s.width
	}
	e.buf = appendBytes(e.buf, data)
	return s.kind == kindBytes
}

func (e *defaultEncoder) addRecord(s *Schema, values map[string]any) bool {
	for _, f := range s.fields {
		value, given := values[f.name]
		if !given {
			value, given = f.defaultValue, f.hasDefault
		}
		if !given || !e.add(f.schema, value) {
			return false
		}
	}
	return true
}

func (e *defaultEncoder) addMap(s *Schema, values map[string]any) bool {
	e.buf = appendCount(e.buf, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		*e.cost += len(key)
		e.buf = appendBytes(e.buf, []byte(key))
		if !e.add(s.item, values[key]) {
			return false
		}
	}
	e.buf = append(e.buf, 0)
	return true
}
