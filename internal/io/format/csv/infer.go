package csv

import (
	"bytes"
	"context"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

// maxColumns is the most columns that are inferred, as in Spark.
const maxColumns = 20480

// InferSchema returns a struct with a column for each field of the first record. The columns are strings unless typed is set, in which
// case the files are read in full. If some columns are already known, more are inferred only from a header that names the known ones.
func (o Options) InferSchema(
	ctx context.Context, files []format.File, text lines.Options, known *types.Type, typed bool,
) (*types.Type, error) {
	all := types.Struct()
	for _, file := range files {
		fields, byName, err := o.inferFile(ctx, file, text, known, typed)
		if err != nil {
			return nil, err
		}
		if all.Fields == nil {
			all.Fields, fields = fields, nil
		}
		for i, f := range fields {
			if byName {
				i = all.Index(f.Name)
			}
			if 0 <= i && i < len(all.Fields) {
				all.Fields[i].Type = lines.Wider(all.Fields[i].Type, f.Type)
			}
		}
		if all.Fields != nil && !typed {
			break
		}
	}
	for i, f := range all.Fields {
		if f.Type == types.Null {
			all.Fields[i].Type = types.String
		}
	}
	return all, nil
}

func (o Options) inferFile(
	ctx context.Context, file format.File, options lines.Options, known *types.Type, typed bool,
) ([]types.Field, bool, error) {
	text, err := lines.Open(ctx, file, options)
	if err != nil {
		return nil, false, err
	}
	l, err := o.layoutOf(ctx, text, known)
	if err != nil || len(l.head) == 0 || known != nil && l.names == nil {
		return nil, false, err
	}
	fields := name(l.header, o.Null)
	if l.header == nil {
		fields = name(make([]string, len(l.head[0].fields)), "")
	}
	if len(fields) > maxColumns {
		return nil, false, file.Unreadable("the first record has more than %d fields", maxColumns)
	}
	for i, name := range l.names {
		fields[i].Name = name
	}
	if typed {
		err = l.inferTypes(ctx, fields)
	}
	return fields, o.Auto.Order && l.header != nil, err
}

// inferTypes gives each field the type of its values. Numbers with decimal commas are doubles, unless the file has decimal points.
func (l *layout) inferTypes(ctx context.Context, fields []types.Field) error {
	// For each field, hasComma says whether some value has a comma, and needsPoint
	// whether some value is not a number under a decimal comma.
	hasComma, needsPoint := make([]bool, len(fields)), make([]bool, len(fields))
	var scratch [64]byte
	err := l.each(ctx, func(s *lines.Scanner, c *tokenizer) bool {
		c.reset(s.Record())
		for i := 0; i < len(fields) && c.more(); i++ {
			value, quoted := c.next()
			if isNull(value, quoted, l.Null) || fields[i].Type == types.String && needsPoint[i] {
				continue
			}
			fields[i].Type = lines.Wider(fields[i].Type, l.typeOf(column.AsString(value)))
			hasComma[i] = hasComma[i] || bytes.IndexByte(value, ',') >= 0
			needsPoint[i] = needsPoint[i] || plainNumber(scratch[:0], column.AsString(value), decimalComma) == ""
		}
		return true
	})
	takesComma := l.DecimalMark == "" && l.Auto.Rest && l.Separator != ","
	for i, f := range fields {
		takesComma = takesComma && (f.Type != types.Double || !needsPoint[i])
	}
	for i, f := range fields {
		if (takesComma || l.DecimalMark == decimalComma) && hasComma[i] && !needsPoint[i] {
			fields[i].Type = types.Double
		} else if l.DecimalMark == decimalComma && f.Type == types.Double && needsPoint[i] {
			fields[i].Type = types.String
		}
	}
	return err
}

// name returns a field for each name in a header. A name that is missing or repeated gets its position as a suffix, as in Spark.
func name(header []string, null string) (fields []types.Field) {
	uses := map[string]int{}
	for _, value := range header {
		name := strings.ToValidUTF8(value, "\uFFFD")
		if value == "" || value == null {
			name = "_c" + strconv.Itoa(len(fields))
		}
		uses[strings.ToLower(name)]++
		fields = append(fields, types.Field{Name: name, Type: types.Null})
	}
	for i, f := range fields {
		if uses[strings.ToLower(f.Name)] > 1 {
			fields[i].Name += strconv.Itoa(i)
		}
	}
	return fields
}

func (o Options) typeOf(s string) *types.Type {
	if n, ok := text.ParseInt(s); ok {
		if int64(int32(n)) == n {
			return types.Int
		}
		return types.Long
	}
	if digits := strings.TrimPrefix(s, "-"); digits != "" && len(digits) <= types.MaxPrecision && strings.Trim(digits, "0123456789") == "" {
		return types.Decimal(int32(max(len(digits), 20)), 0)
	}
	if _, ok := text.ParseFloat(text.Trim(s), 64); ok && isFloatSpelling(text.Trim(s)) {
		return types.Double
	}
	// Without a pattern, the date parser accepts a trailing time. Such a value must be
	// inferred as a timestamp, or the time would be lost.
	_, isDate := o.Times.Parse(types.KindDate, s)
	if isDate && (o.Times.Patterns[types.KindDate] != nil || len(s) == len("yyyy-MM-dd") && !strings.ContainsAny(s, " T")) {
		return types.Date
	}
	if _, ok := o.Times.Parse(types.KindTimestamp, s); ok {
		return types.Timestamp
	}
	if strings.EqualFold(s, "true") || strings.EqualFold(s, "false") {
		return types.Boolean
	}
	return types.String
}

// TypeOf infers a struct from one record.
func (o Options) TypeOf(record []byte) *types.Type {
	var fields []types.Field
	for c := (tokenizer{Dialect: o.Dialect, record: record}); c.more(); {
		field := types.Field{Name: "_c" + strconv.Itoa(len(fields)), Type: types.String}
		if value, quoted := c.next(); !isNull(value, quoted, o.Null) {
			field.Type = o.typeOf(column.AsString(value))
		}
		fields = append(fields, field)
	}
	return types.Struct(fields...)
}
