package avro

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
)

// Decode appends the value at the start of a record to a builder of the reader's type. If the record is
// malformed, it appends nothing. Like Spark, it ignores any bytes after the value.
func (p *Program) Decode(record []byte, b *column.Builder) error {
	in, rows := input{data: record, budget: min(valuesPerByte*int64(len(record)+64), maxValues)}, b.Len()
	in.run(&p.root, b)
	if in.err != nil {
		b.Truncate(rows)
		return fmt.Errorf("at byte %d, %w", in.failedAt, in.err)
	}
	return nil
}

// run executes one instruction, which decodes a value from the input and appends it to b.
func (in *input) run(s *instruction, b *column.Builder) {
	switch s.op {
	case opNull:
		b.AppendNull()
	case opBoolean:
		value := in.take(1)
		if len(value) == 0 || value[0] > 1 {
			in.fail(errBoolean)
			return
		}
		b.AppendBool(value[0] == 1)
	case opInt:
		n := in.long()
		column.Append(b, int32(n))
		if n != int64(int32(n)) {
			in.fail(errRange)
		}
	case opLong:
		column.Append(b, in.long())
	case opScaledTime:
		n := in.long()
		column.Append(b, n*s.number)
		if n*s.number/s.number != n {
			in.fail(errRange)
		}
	case opIntegerToFloat:
		column.Append(b, float32(in.long()))
	case opIntegerToDouble:
		column.Append(b, float64(in.long()))
	case opFloat:
		column.Append(b, in.uint32())
	case opFloatToDouble:
		column.Append(b, float64(math.Float32frombits(in.uint32())))
	case opDouble:
		column.Append(b, in.uint64())
	case opBytes:
		b.AppendBytes(in.bytes(s.number))
	case opDecimal:
		column.Append(b, in.decimal(s))
	case opEnum:
		b.AppendString(in.symbol(s))
	case opRecord:
		in.record(s, b)
	case opArray, opMap:
		in.items(s, b)
	case opUnion:
		if at, ok := in.index(len(s.children)); ok {
			in.run(&s.children[at], b)
		}
	case opMember:
		in.member(s, b)
	case opDefault:
		in.applyDefault(s, b)
	case opRefuse:
		in.fail(s.err)
	}
}

func (in *input) record(s *instruction, b *column.Builder) {
	for i := range s.children {
		if f := &s.children[i]; f.op == opSkip {
			in.skip(f.writer)
		} else {
			in.run(f, b.Child(f.column))
		}
	}
	b.EndStruct()
}

func (in *input) items(s *instruction, b *column.Builder) {
	item, items := &s.children[0], b.Child(0)
	for count := in.block(s.number); count > 0; count = in.block(s.number) {
		for ; count > 0 && in.err == nil; count-- {
			if s.op == opArray {
				in.run(item, items)
				continue
			}
			items.Child(0).AppendBytes(in.bytes(0))
			in.run(item, items.Child(1))
			items.EndStruct()
		}
	}
	b.EndList()
}

// member appends the struct that represents a union: one field gets the value, and the others are NULL.
func (in *input) member(s *instruction, b *column.Builder) {
	for i := range int(s.number) {
		if i == s.children[0].column {
			in.run(&s.children[0], b.Child(i))
		} else {
			b.Child(i).AppendNull()
		}
	}
	b.EndStruct()
}

// applyDefault decodes a field's default value, by reading from its encoding in place of the record.
func (in *input) applyDefault(s *instruction, b *column.Builder) {
	if in.err != nil {
		return
	}
	data, at := in.data, in.at
	in.data, in.at = s.data, 0
	in.run(&s.children[0], b)
	in.data, in.at = data, at
	if in.err != nil {
		in.at, in.failedAt = len(data), at
	}
}

func (in *input) symbol(s *instruction) string {
	at, ok := in.index(len(s.symbols))
	if !ok {
		return ""
	}
	if s.symbols[at] == "" {
		in.fail(fmt.Errorf("the reader's enum has no symbol %s, and no default", s.writer.symbols[at]))
	}
	return s.symbols[at]
}

// decimal reads a big-endian two's complement integer of any width, and rescales it to the reader's precision and scale.
func (in *input) decimal(s *instruction) decimal.Num {
	data := in.bytes(s.number)
	if len(data) == 0 {
		in.fail(errShort)
		return decimal.Num{}
	}
	high := int64(int8(data[0])) >> 7
	low := uint64(high)
	for _, b := range data {
		if high>>55 != high>>63 {
			in.fail(errRange)
		}
		high, low = high<<8|int64(low>>56), low<<8|uint64(b)
	}
	n, ok := decimal.Of(decimal128.New(high, low), s.writer.scale).Fit(s.reader.precision, s.reader.scale)
	if !ok {
		in.fail(errRange)
	}
	return n
}
