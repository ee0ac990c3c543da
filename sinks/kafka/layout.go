package kafka

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A layout holds the index of the column for each part of a record, or -1 if there is no such column.
type layout struct {
	key, value, headers, topic, partition int
	unused                                []string
}

func isBytes(t *types.Type) bool  { return t.Kind == types.KindString || t.Kind == types.KindBinary }
func isString(t *types.Type) bool { return t.Kind == types.KindString }
func isInt(t *types.Type) bool    { return t.Kind == types.KindInt }

func isHeaders(t *types.Type) bool {
	if t.Kind != types.KindArray || len(t.Elem.Fields) != 2 {
		return false
	}
	key, value := t.Elem.Fields[0], t.Elem.Fields[1]
	return strings.EqualFold(key.Name, "key") && isString(key.Type) && strings.EqualFold(value.Name, "value") && isBytes(value.Type)
}

// findColumns finds the parts of a record among the query's columns, and checks their types.
func findColumns(schema *arrow.Schema, hasTopic bool) (l layout, err error) {
	row, err := types.FromSchema(schema)
	if err != nil {
		return l, err
	}
	find := func(name, wanted string, fits func(*types.Type) bool) int {
		named := func(f types.Field) bool { return strings.EqualFold(f.Name, name) }
		i := slices.IndexFunc(row.Fields, named)
		switch {
		case i < 0:
		case slices.ContainsFunc(row.Fields[i+1:], named):
			err = fault.Invalid(fault.Position{}, "AMBIGUOUS_REFERENCE", "the Kafka sink is given two columns named %s", name).WithHint("drop one")
		case !fits(row.Fields[i].Type):
			err = fault.Invalid(fault.Position{}, "", "the Kafka sink's column %s must be %s, not %s", name, wanted, row.Fields[i].Type).
				WithHint("convert it with CAST, or with to_json")
		}
		return i
	}
	l.key = find("key", "STRING or BINARY", isBytes)
	l.value = find("value", "STRING or BINARY", isBytes)
	l.headers = find("headers", "ARRAY<STRUCT<key: STRING, value: BINARY>>", isHeaders)
	l.partition = find("partition", "INT", isInt)
	l.topic = -1
	if !hasTopic {
		l.topic = find("topic", "STRING", isString)
	}
	for i, f := range row.Fields {
		if !slices.Contains([]int{l.key, l.value, l.headers, l.topic, l.partition}, i) {
			l.unused = append(l.unused, f.Name)
		}
	}
	switch {
	case l.value < 0:
		return l, fault.Invalid(fault.Position{}, "", "the Kafka sink needs a column named value").
			WithHint("for instance: SELECT to_json(struct(*)) AS value")
	case l.topic < 0 && !hasTopic:
		return l, fault.Invalid(fault.Position{}, "", "the Kafka sink needs a topic").
			WithHint("add OPTIONS (topic 'name'), or select a column named topic")
	}
	return l, err
}
