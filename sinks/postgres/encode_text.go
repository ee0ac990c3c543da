package postgres

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strconv"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/io/pg"
)

var (
	errText     = errors.New("text must be UTF-8, without the character U+0000")
	errTooLong  = errors.New("it is too long")
	errLabel    = errors.New("the enum had no such label when the query started")
	errUUID     = errors.New("it is not a UUID")
	errJSON     = errors.New("it is not JSON")
	errJSONSize = errors.New("it nests more than 1000 deep, or has a number of more than 4000 digits or an exponent beyond 9999")
)

func stringEncoder(to *valueType) encoder {
	switch {
	case to.labels != nil:
		return eachBytes(func(buf, value []byte) ([]byte, error) {
			if !to.labels[string(value)] {
				return buf, errLabel
			}
			return append(buf, value...), nil
		})
	case to.oid == pg.Text, to.oid == pg.Varchar, to.oid == pg.Char:
		maxLength := int(to.modifier - 4)
		return eachBytes(func(buf, value []byte) ([]byte, error) {
			// The server drops trailing spaces that make a value too long.
			if maxLength >= 0 && len(value) > maxLength && utf8.RuneCount(bytes.TrimRight(value, " ")) > maxLength {
				return buf, errTooLong
			}
			return append(buf, value...), checkText(value)
		})
	case to.oid == pg.UUID:
		return eachBytes(appendUUID)
	case to.oid == pg.JSON, to.oid == pg.JSONB:
		return eachBytes(func(buf, value []byte) ([]byte, error) {
			return append(startJSON(buf, to.oid), value...), checkJSON(value, to.oid)
		})
	}
	return nil
}

func checkText(value []byte) error {
	if bytes.IndexByte(value, 0) >= 0 || !utf8.Valid(value) {
		return errText
	}
	return nil
}

func appendUUID(buf, value []byte) (_ []byte, err error) {
	start := len(buf)
	for group := range bytes.SplitSeq(value, []byte("-")) {
		if buf, err = hex.AppendDecode(buf, group); err != nil || len(group) == 0 {
			return buf, errUUID
		}
	}
	if len(buf)-start != 16 {
		return buf, errUUID
	}
	return buf, nil
}

// documentEncoder writes a struct, map, array or variant as JSON.
func documentEncoder(from *types.Type, to pg.OID, zone *time.Location) encoder {
	return func(arr arrow.Array) appender {
		appendJSON := render.JSON(arr, from, render.JSONOptions{TimeZone: zone, KeepNulls: true, Exact: true})
		return func(buf []byte, row int) ([]byte, error) {
			buf = startJSON(buf, to)
			start := len(buf)
			buf = appendJSON(buf, row)
			return buf, checkJSON(buf[start:], to)
		}
	}
}

func startJSON(buf []byte, to pg.OID) []byte {
	if to == pg.JSONB {
		return append(buf, 1) // The version of jsonb's binary format.
	}
	return buf
}

// checkJSON rejects a document that is invalid, or that exceeds the server's limits on nesting, text and numbers.
func checkJSON(document []byte, to pg.OID) error {
	if !json.Valid(document) {
		return errJSON
	}
	depth, digits, maxDigits := 0, 0, 0
	for i := 0; i < len(document); i++ {
		switch c := document[i]; {
		case '0' <= c && c <= '9':
			digits++
		case c == 'e', c == 'E':
			digits, maxDigits = 0, 4
		case c == '-', c == '+', c == '.':
		case c == '[', c == '{':
			depth++
		case c == ']', c == '}':
			depth--
		case c == '"':
			size, fits := scanString(document[i+1:])
			i += size
			if !fits && to == pg.JSONB {
				return errText
			}
		default:
			digits, maxDigits = 0, 0
		}
		if depth > 1000 || digits > cmp.Or(maxDigits, 4000) {
			return errJSONSize
		}
	}
	return checkText(document)
}

// scanString scans a valid JSON string from after its opening quote. It returns the size,
// and whether jsonb accepts every escape: it rejects NUL and unpaired surrogates.
func scanString(s []byte) (size int, fits bool) {
	var high rune // The first half of a surrogate pair.
	for fits = true; s[size] != '"'; size++ {
		code := rune(-1)
		if s[size] == '\\' {
			size++
			if s[size] == 'u' {
				n, _ := strconv.ParseUint(column.AsString(s[size+1:size+5]), 16, 16)
				code, size = rune(n), size+4
			}
		}
		switch {
		case high != 0:
			fits = fits && utf16.DecodeRune(high, code) != utf8.RuneError
			high = 0
		case utf16.IsSurrogate(code):
			high = code
		case code == 0:
			fits = false
		}
	}
	return size + 1, fits && high == 0
}
