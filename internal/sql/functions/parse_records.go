package functions

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// This file holds the code that from_json and from_csv share.

// A decodeFunc appends one record to a builder, with NULL for whatever it cannot parse.
type decodeFunc func(record []byte, rows *column.Builder) *lines.Problem

// A decoderFactory returns a decoder for records of the given type.
type decoderFactory func(*types.Type) decodeFunc

// A recordParser parses text records for one call.
type recordParser struct {
	format   string
	failFast bool
	// decoded is the result type without the corrupt-record column. corrupt is that column's index in the result, or -1 if there is none.
	result, decoded arrow.DataType
	corrupt         int
	// decoders reuses decoders across batches, so that they keep what they have learned, such as the order of keys.
	decoders sync.Pool
}

// parseSchema reads a type or a list of columns.
func parseSchema(ddl string) (*types.Type, error) {
	if t, err := types.Parse(ddl); err == nil {
		return t, nil
	}
	return types.ParseSchema(ddl)
}

func failsFast(mode string) (bool, error) {
	failFast := strings.EqualFold(mode, "FAILFAST")
	if !failFast && !strings.EqualFold(mode, "PERMISSIVE") {
		return false, fault.Failed("PARSE_MODE_UNSUPPORTED", "a function has no mode %q", mode).WithHint("choose from PERMISSIVE, FAILFAST")
	}
	return failFast, nil
}

func parseBoolOption(name, value string) (bool, error) {
	on, ok := text.ParseBool(value)
	if !ok {
		return false, fault.Failed("INVALID_OPTIONS", "%s must be true or false, not %q", name, value)
	}
	return on, nil
}

func newRecordParser(format string, result *types.Type, corruptColumn string, failFast bool, newDecoder decoderFactory) *recordParser {
	p, decoded := &recordParser{format: format, failFast: failFast, result: result.Arrow(), corrupt: -1}, result
	if result.Kind == types.KindStruct {
		decoded, p.corrupt = lines.WithoutColumn(result, corruptColumn)
	}
	p.decoded = decoded.Arrow()
	p.decoders.New = func() any { return newDecoder(decoded) }
	return p
}

// parsing returns the call that parses its first argument.
func (c *call) parsing(format string, result *types.Type, corruptColumn string, failFast bool, newDecoder decoderFactory) *expr.Call {
	p := newRecordParser(format, result, corruptColumn, failFast, newDecoder)
	if failFast {
		return c.custom(result, alwaysFails, p.parse)
	}
	e := c.custom(result, neverFails, p.parse)
	e.Total = c.TimeParser != text.Exception
	e.Lenient = true
	return e
}

func (p *recordParser) parse(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
	decode := p.decoders.Get().(decodeFunc)
	defer p.decoders.Put(decode)
	records, given := column.StringsOf(args[0]), column.Valid(args[0])
	out, malformed := column.NewBuilder(a, p.decoded, rows), column.NewBitmap(a, rows)
	var failures expr.Malformed
	for row := range rows {
		if given.Null(row) {
			out.AppendNull()
			continue
		}
		problem := decode(records.Bytes(row), out)
		if problem == nil || problem.Tolerated {
			continue
		}
		if problem.Fatal != nil {
			return nil, problem.Fatal
		}
		if p.failFast {
			return nil, fault.Failed("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", "malformed %s %.80q at byte %d: %s",
				p.format, records.String(row), problem.Offset, problem.Cause).WithHint("set mode to PERMISSIVE to get NULLs instead")
		}
		malformed.Set(row)
		failures.Add(func() error {
			return fmt.Errorf("malformed %s at byte %d: %s", p.format, problem.Offset, problem.Cause)
		})
	}
	parsed := out.Finish()
	if p.corrupt < 0 {
		return parsed, failures.Err()
	}
	fields := slices.Insert(column.Fields(parsed), p.corrupt, column.Mask(a, args[0], column.Validity(malformed)))
	return column.NewStruct(a, p.result, rows, fields, column.Valid(parsed)), failures.Err()
}
