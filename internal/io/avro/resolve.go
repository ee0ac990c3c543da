package avro

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// An op is what a step does. The first few read one value of the writer's, and add it to a builder.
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
	opUnion   // runs the step of the branch that was written
	opMember  // fills one field of the struct that stands for the reader's union
	opDefault // decodes the reader's default in place of the input
	opSkip    // passes over a field that the reader lacks
	opRefuse  // stands for a branch that the reader lacks
)

// A step decodes one value.
type step struct {
	op op
	// column is the field of the enclosing struct that the value goes to.
	column int
	// steps are a record's fields, a union's branches, or the one step that is inside.
	steps []step
	// number is the width of a fixed, the cost of an item, the members of a union, or the ratio of two units of time.
	number         int64
	writer, reader *Schema
	// symbols holds what the reader calls each of the writer's, or "".
	symbols []string
	// data is an encoded default.
	data []byte
	err  error
}

// A Program decodes the values of one schema as those of another. Goroutines may share it.
type Program struct{ root step }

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

// largestProgram bounds the steps, symbols and bytes of defaults, which can far outnumber the types of either schema.
const largestProgram = 1 << 20

var errTooLarge = errors.New("the schemas and their defaults are too large to resolve")

type resolver struct {
	// cost counts what decoding will have to produce, and work what only resolving has to do.
	cost, work int
}

func (r *resolver) tooLarge() bool { return r.cost+r.work > largestProgram }

func (r *resolver) resolve(writer, reader *Schema) (step, error) {
	r.cost++
	if r.tooLarge() {
		return step{}, errTooLarge
	}
	switch {
	case writer.kind == kindUnion:
		return r.fromUnion(writer, reader)
	case reader.kind == kindUnion:
		return r.intoUnion(writer, reader)
	case !promotes(writer, reader):
		return step{}, mismatch(writer, reader)
	case writer.kind == kindRecord:
		return r.record(writer, reader)
	case writer.kind == kindEnum:
		return r.enum(writer, reader), nil
	case writer.kind == kindArray, writer.kind == kindMap:
		before := r.cost
		item, err := r.resolve(writer.item, reader.item)
		s := step{op: opArray, steps: []step{item}, number: int64(max(r.cost-before, writer.item.size, reader.item.size))}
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

// promotes reports whether the writer's kind can be read as the reader's. As in Java, names count only within unions.
func promotes(writer, reader *Schema) bool {
	from, to := writer.kind, reader.kind
	return from == to && writer.width == reader.width || kindInt <= from && from < to && to <= kindDouble ||
		from == kindString && to == kindBytes || from == kindBytes && to == kindString
}

var plainOps = [...]op{
	kindNull: opNull, kindBoolean: opBoolean, kindInt: opInt, kindLong: opLong, kindFloat: opFloat, kindDouble: opDouble,
	kindBytes: opBytes, kindString: opBytes, kindFixed: opBytes,
}

// scalar goes by the writer's unit of time and the writer's scale, where it has them.
func scalar(writer, reader *Schema) (step, error) {
	s, integer := step{op: plainOps[reader.kind], number: int64(writer.width)}, writer.kind == kindInt || writer.kind == kindLong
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

func (r *resolver) fromUnion(writer, reader *Schema) (step, error) {
	s, readable := step{op: opUnion}, false
	failure := mismatch(writer, reader)
	for _, branch := range writer.branches {
		inner, err := r.resolve(branch, reader)
		if err != nil {
			inner, failure = step{op: opRefuse, err: err}, err
		}
		s.steps, readable = append(s.steps, inner), readable || err == nil
	}
	if !readable {
		return s, failure
	}
	return s, nil
}

// intoUnion takes the branch that is most like the writer's type: by its full name, by its last, or by promotion.
func (r *resolver) intoUnion(writer, reader *Schema) (step, error) {
	var branch *Schema
	for _, suits := range []func(b *Schema) bool{
		func(b *Schema) bool {
			return b.kind == writer.kind && (b.name == writer.name || slices.Contains(b.aliases, writer.name))
		},
		func(b *Schema) bool { return b.kind == writer.kind && unqualified(b.name) == unqualified(writer.name) },
		func(b *Schema) bool { return b.kind != writer.kind && promotes(writer, b) },
	} {
		if at := slices.IndexFunc(reader.branches, suits); at >= 0 {
			branch = reader.branches[at]
			break
		}
	}
	r.work += len(reader.branches) / 8
	switch merged := reader.merged(); {
	case branch == nil:
		return step{}, mismatch(writer, reader)
	case branch.kind == kindNull:
		return step{op: opNull}, nil
	case merged != nil:
		return r.resolve(writer, merged)
	}
	members := reader.members()
	inner, err := r.resolve(writer, branch)
	inner.column = slices.Index(members, branch)
	return step{op: opMember, steps: []step{inner}, number: int64(len(members))}, err
}

func (r *resolver) record(writer, reader *Schema) (step, error) {
	s, written := step{op: opRecord}, map[string]int{}
	for i, f := range writer.fields {
		s.steps, written[f.name] = append(s.steps, step{op: opSkip, writer: f.schema}), i
	}
	r.work += len(writer.fields)
	// A field's own name comes before any other's alias.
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
			s.steps[at], err = r.resolve(writer.fields[at].schema, f.schema)
		} else {
			at, s.steps = len(s.steps), append(s.steps, step{})
			s.steps[at], err = r.fallback(f)
		}
		if err != nil {
			return s, inField(f.name, err)
		}
		s.steps[at].column = column
	}
	return s, nil
}

func (r *resolver) fallback(f field) (step, error) {
	if !f.hasFallback {
		return step{}, errors.New("nothing was written, and the reader has no default")
	}
	data, err := encodeDefault(f, &r.cost)
	if err != nil {
		return step{}, err
	}
	inner, err := r.resolve(f.schema, f.schema)
	return step{op: opDefault, steps: []step{inner}, data: data}, err
}

func (r *resolver) enum(writer, reader *Schema) step {
	s, known := step{op: opEnum, writer: writer}, map[string]string{}
	longest := 0
	for _, symbol := range reader.symbols {
		known[symbol], longest = symbol, max(longest, len(symbol))
	}
	for _, symbol := range writer.symbols {
		s.symbols = append(s.symbols, cmp.Or(known[symbol], known[reader.fallback]))
	}
	r.cost, r.work = r.cost+longest/8, r.work+(len(writer.symbols)+len(reader.symbols))/8
	return s
}
