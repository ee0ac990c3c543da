package avro

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/arrowstream/arrowstream/internal/io/format/rowcodec"
)

// An op is the operation of an instruction. Those before opUnion read one value in the writer's schema, and append it to a builder.
type op uint8

const (
	opNull op = iota
	opBoolean
	opInt
	opLong
	opScaledTime
	opIntegerToFloat
	opIntegerToDouble
	opFloat
	opFloatToDouble
	opDouble
	opBytes
	opDecimal
	opEnum
	opRecord
	opArray
	opMap
	opUnion   // runs the instruction of the branch that was written
	opMember  // fills one field of the struct that stands for the reader's union
	opDefault // decodes the reader's default in place of the input
	opSkip    // skips a field that the reader lacks
	opRefuse  // fails, for a branch that the reader lacks
)

// An instruction decodes one value. A Program is a tree of them.
type instruction struct {
	op op
	// column is the field of the enclosing struct that the value goes to.
	column int
	// children are a record's fields, a union's branches, or the single nested instruction of any other op.
	children []instruction
	// number depends on op. It is the width of a fixed, the cost of an item, a union's
	// number of members, or the factor between two units of time.
	number         int64
	writer, reader *Schema
	// symbols holds the reader's symbol for each of the writer's, or "" if the reader has none.
	symbols []string
	// data is an encoded default.
	data []byte
	err  error
}

// A Program decodes the values of one schema as those of another. Goroutines may share it.
type Program struct{ root instruction }

// Compile resolves two schemas by Avro's rules. It fails if no value could be read;
// a branch or a symbol that the reader lacks fails only the values that have it.
func Compile(writer, reader *Schema) (*Program, error) {
	r := resolver{}
	root, err := r.resolve(writer, reader)
	if r.tooLarge() {
		err = errTooLarge
	}
	return &Program{root}, err
}

// maxProgramSize bounds the instructions, symbols and bytes of defaults in a
// program, which can far outnumber the types of either schema.
const maxProgramSize = 1 << 20

var errTooLarge = errors.New("the schemas and their defaults are too large to resolve")

// A resolver applies Avro's schema resolution rules, and keeps the size of the result bounded.
type resolver struct {
	// cost counts the values that decoding will produce, and work counts the effort that only resolution takes.
	cost, work int
}

func (r *resolver) tooLarge() bool { return r.cost+r.work > maxProgramSize }

func (r *resolver) resolve(writer, reader *Schema) (instruction, error) {
	r.cost++
	if r.tooLarge() {
		return instruction{}, errTooLarge
	}
	switch {
	case writer.kind == kindUnion:
		return r.fromUnion(writer, reader)
	case reader.kind == kindUnion:
		return r.intoUnion(writer, reader)
	case !promotes(writer, reader):
		return instruction{}, mismatch(writer, reader)
	case writer.kind == kindRecord:
		return r.record(writer, reader)
	case writer.kind == kindEnum:
		return r.enum(writer, reader), nil
	case writer.kind == kindArray, writer.kind == kindMap:
		before := r.cost
		item, err := r.resolve(writer.item, reader.item)
		s := instruction{op: opArray, children: []instruction{item}, number: int64(max(r.cost-before, writer.item.size, reader.item.size))}
		if writer.kind == kindMap {
			s.op = opMap
		}
		return s, err
	}
	return scalar(writer, reader)
}

func mismatch(writer, reader *Schema) error {
	return fmt.Errorf("%.200s was written, which cannot be read as %.200s", writer, reader)
}

// promotes reports whether the writer's kind can be read as the reader's. As in Java, names matter only within unions.
func promotes(writer, reader *Schema) bool {
	from, to := writer.kind, reader.kind
	return from == to && writer.width == reader.width || kindInt <= from && from < to && to <= kindDouble ||
		from == kindString && to == kindBytes || from == kindBytes && to == kindString
}

var plainOps = [...]op{
	kindNull: opNull, kindBoolean: opBoolean, kindInt: opInt, kindLong: opLong, kindFloat: opFloat, kindDouble: opDouble,
	kindBytes: opBytes, kindString: opBytes, kindFixed: opBytes,
}

// scalar resolves two scalar types. It reads a value in the writer's time unit and decimal scale, if the writer has them.
func scalar(writer, reader *Schema) (instruction, error) {
	s, integer := instruction{op: plainOps[reader.kind], number: int64(writer.width)}, writer.kind == kindInt || writer.kind == kindLong
	switch unit := cmp.Or(timeUnits[writer.logical], timeUnits[reader.logical]); {
	case reader.logical == "decimal":
		s.op, s.writer, s.reader = opDecimal, writer, reader
		if writer.logical == "" {
			s.writer = reader
		} else if writer.scale > reader.scale {
			return s, mismatch(writer, reader)
		}
	case timeUnits[reader.logical] != 0 && writer.logical == "date":
		return s, mismatch(writer, reader)
	case timeUnits[reader.logical] != 0 && unit != 1:
		s.op, s.number = opScaledTime, unit
	case integer && reader.kind == kindFloat:
		s.op = opIntegerToFloat
	case integer && reader.kind == kindDouble:
		s.op = opIntegerToDouble
	case writer.kind == kindFloat && reader.kind == kindDouble:
		s.op = opFloatToDouble
	}
	return s, nil
}

// fromUnion resolves each branch of the writer's union. It fails only if no branch can be read.
func (r *resolver) fromUnion(writer, reader *Schema) (instruction, error) {
	s, readable := instruction{op: opUnion}, false
	failure := mismatch(writer, reader)
	for _, branch := range writer.branches {
		inner, err := r.resolve(branch, reader)
		if err != nil {
			inner, failure = instruction{op: opRefuse, err: err}, err
		}
		s.children, readable = append(s.children, inner), readable || err == nil
	}
	if !readable {
		return s, failure
	}
	return s, nil
}

// intoUnion chooses the reader's branch that best matches the writer's type: by full name, then by unqualified name, then by promotion.
func (r *resolver) intoUnion(writer, reader *Schema) (instruction, error) {
	var branch *Schema
	for _, matches := range []func(b *Schema) bool{
		func(b *Schema) bool {
			return b.kind == writer.kind && (b.name == writer.name || slices.Contains(b.aliases, writer.name))
		},
		func(b *Schema) bool { return b.kind == writer.kind && unqualified(b.name) == unqualified(writer.name) },
		func(b *Schema) bool { return b.kind != writer.kind && promotes(writer, b) },
	} {
		if at := slices.IndexFunc(reader.branches, matches); at >= 0 {
			branch = reader.branches[at]
			break
		}
	}
	r.work += len(reader.branches) / 8
	switch merged := reader.merged(); {
	case branch == nil:
		return instruction{}, mismatch(writer, reader)
	case branch.kind == kindNull:
		return instruction{op: opNull}, nil
	case merged != nil:
		return r.resolve(writer, merged)
	}
	members := reader.members()
	inner, err := r.resolve(writer, branch)
	inner.column = slices.Index(members, branch)
	return instruction{op: opMember, children: []instruction{inner}, number: int64(len(members))}, err
}

func (r *resolver) record(writer, reader *Schema) (instruction, error) {
	s, written := instruction{op: opRecord}, map[string]int{}
	for i, f := range writer.fields {
		s.children, written[f.name] = append(s.children, instruction{op: opSkip, writer: f.schema}), i
	}
	r.work += len(writer.fields)
	// A match by name takes precedence over a match by alias.
	sources := make([]int, len(reader.fields))
	take := func(column int, name string) {
		if at, ok := written[name]; ok && sources[column] < 0 {
			sources[column] = at
			delete(written, name)
		}
	}
	for column, f := range reader.fields {
		sources[column] = -1
		take(column, f.name)
	}
	for column, f := range reader.fields {
		for _, alias := range f.aliases {
			take(column, alias)
		}
		var err error
		at := sources[column]
		if at >= 0 {
			s.children[at], err = r.resolve(writer.fields[at].schema, f.schema)
		} else {
			at, s.children = len(s.children), append(s.children, instruction{})
			s.children[at], err = r.resolveDefault(f)
		}
		if err != nil {
			return s, rowcodec.InField(f.name, err)
		}
		s.children[at].column = column
	}
	return s, nil
}

func (r *resolver) resolveDefault(f field) (instruction, error) {
	if !f.hasDefault {
		return instruction{}, errors.New("nothing was written, and the reader has no default")
	}
	data, err := encodeDefault(f, &r.cost)
	if err != nil {
		return instruction{}, err
	}
	inner, err := r.resolve(f.schema, f.schema)
	return instruction{op: opDefault, children: []instruction{inner}, data: data}, err
}

func (r *resolver) enum(writer, reader *Schema) instruction {
	s, known := instruction{op: opEnum, writer: writer}, map[string]string{}
	maxSymbolBytes := 0
	for _, symbol := range reader.symbols {
		known[symbol], maxSymbolBytes = symbol, max(maxSymbolBytes, len(symbol))
	}
	for _, symbol := range writer.symbols {
		s.symbols = append(s.symbols, cmp.Or(known[symbol], known[reader.defaultSymbol]))
	}
	r.cost, r.work = r.cost+maxSymbolBytes/8, r.work+(len(writer.symbols)+len(reader.symbols))/8
	return s
}
