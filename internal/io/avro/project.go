package avro

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
)

// A Projection decodes a file's records as rows of a table. Fields match by name, ignoring letter case. A field
// that the file lacks is NULL, and a narrower type is widened. Goroutines may share it.
type Projection struct {
	root instruction
	// cost estimates the number of values in a row, not counting the items of its arrays and maps.
	cost int64
}

// IsRecord reports whether the schema's values can be rows.
func (s *Schema) IsRecord() bool { return s.kind == kindRecord }

// Project resolves the schema of a record with a struct of the wanted columns.
func Project(writer *Schema, row *types.Type) (*Projection, error) {
	r := resolver{}
	root, err := r.projectFields(writer.fields, row, "")
	return &Projection{root, int64(r.cost)}, err
}

func (r *resolver) project(writer *Schema, want *types.Type, path string) (instruction, error) {
	r.cost++
	if r.tooLarge() {
		return instruction{}, errTooLarge
	}
	switch {
	case writer.kind == kindNull:
		return instruction{op: opNull}, nil
	case writer.kind == kindUnion && (writer.merged() != nil || want.Kind == types.KindStruct):
		return r.projectUnion(writer, want, path)
	case writer.kind == kindRecord && want.Kind == types.KindStruct:
		return r.projectFields(writer.fields, want, path+".")
	case writer.kind == kindArray && want.Kind == types.KindArray:
		return r.projectItems(opArray, writer.item, want.Elem, path+".element")
	case writer.kind == kindMap && want.Kind == types.KindMap && types.String.WidensTo(want.Key):
		return r.projectItems(opMap, writer.item, want.Elem, path+".value")
	}
	stored, err := writer.Type(Naming{})
	switch {
	case err != nil:
		return instruction{}, fault.Failed("", "cannot read the column %q: %w", path, err).WithHint("leave the column out of the query")
	case !stored.WidensTo(want):
		return instruction{}, format.Mismatch(path, stored, want)
	case writer.kind == kindEnum:
		return r.enum(writer, writer), nil
	case want.Kind == types.KindString, want.Kind == types.KindBinary:
		return scalar(writer, writer)
	}
	return scalar(writer, schemaOf(want))
}

func (r *resolver) projectItems(op op, item *Schema, want *types.Type, path string) (instruction, error) {
	before := r.cost
	inner, err := r.project(item, want, path)
	return instruction{op: op, children: []instruction{inner}, number: int64(max(r.cost-before, item.size))}, err
}

// projectUnion resolves each branch of a union. If the union maps to a struct, a branch is read as a record with only that field.
func (r *resolver) projectUnion(writer *Schema, want *types.Type, path string) (s instruction, err error) {
	s = instruction{op: opUnion, children: make([]instruction, len(writer.branches))}
	merged, members := writer.merged(), writer.members()
	for i, branch := range writer.branches {
		switch {
		case branch.kind == kindNull:
		case merged == nil:
			branch = &Schema{kind: kindRecord, fields: []field{{name: "member" + strconv.Itoa(slices.Index(members, branch)), schema: branch}}}
		case len(members) > 1:
			if stored := merged.scalarType(); !stored.WidensTo(want) {
				return s, format.Mismatch(path, stored, want)
			}
			branch = &Schema{kind: branch.kind} // the merged type is not a logical one
		}
		if s.children[i], err = r.project(branch, want, path); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (r *resolver) projectFields(fields []field, want *types.Type, prefix string) (s instruction, err error) {
	columns := make(map[string]int, len(want.Fields))
	for at, f := range want.Fields {
		columns[strings.ToLower(f.Name)] = at
	}
	s, filledBy := instruction{op: opRecord}, make([]string, len(want.Fields))
	for _, f := range fields {
		next := instruction{op: opSkip, writer: f.schema}
		if at, wanted := columns[strings.ToLower(f.name)]; wanted {
			path := prefix + want.Fields[at].Name
			if filledBy[at] != "" {
				return s, fault.Failed("", "the column %q matches both %q and %q in the file", path, filledBy[at], f.name).
					WithHint("leave the column out of the query")
			}
			if next, err = r.project(f.schema, want.Fields[at].Type, path); err != nil {
				return s, err
			}
			next.column, filledBy[at] = at, f.name
		}
		s.children = append(s.children, next)
	}
	for at, name := range filledBy {
		if name == "" {
			s.children, r.cost = append(s.children, instruction{op: opNull, column: at}), r.cost+1
		}
	}
	return s, nil
}

// A Block is a sequence of records without separators, as in a container file. The zero value is empty.
type Block struct {
	in input
	// records is the number of records left, and values is the remaining budget for the items of their arrays and maps.
	records, values int64
}

var errLeftOver = errors.New("it has more bytes than its records take")

// NewBlock returns a block with the given number of records. It refers to data.
func NewBlock(data []byte, records int64) (Block, error) {
	values := valuesPerByte * int64(len(data)+64)
	switch {
	case records < 0 || records > values:
		return Block{}, fmt.Errorf("it claims %d records in %d bytes", records, len(data))
	case records == 0 && len(data) > 0:
		return Block{}, errLeftOver
	}
	return Block{input{data: data}, records, values}, nil
}

// Done reports whether every record has been decoded.
func (b *Block) Done() bool { return b.records == 0 }

// Decode appends records from a block to a builder of structs, until the builder has the given number of rows or about room
// bytes have been added. It returns the room that is left. After an error, the builder must be discarded.
func (p *Projection) Decode(block *Block, b *column.Builder, rows int, room int64) (int64, error) {
	const valueBytes = 8
	in := &block.in
	for ; block.records > 0 && b.Len() < rows && room > 0; block.records-- {
		start, budget := in.at, min(block.values, maxValues)
		in.budget = budget
		in.record(&p.root, b)
		if in.err != nil {
			return 0, fmt.Errorf("at byte %d of its records, %w", in.failedAt, in.err)
		}
		block.values -= budget - in.budget
		room -= int64(in.at-start) + valueBytes*(p.cost+budget-in.budget)
	}
	if block.Done() && in.at < len(in.data) {
		return 0, errLeftOver
	}
	return room, nil
}
