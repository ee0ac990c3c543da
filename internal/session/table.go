package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

// Connectors are the sources and sinks that a table can name after USING.
type Connectors struct {
	Sources []sources.Connector
	Sinks   []sinks.Connector
}

// A table is a CREATE TABLE statement and the connectors that it has configured: a source, a sink or both.
// It is itself a sources.Source, whose errors point at the declaration.
type table struct {
	*sql.CreateTable
	connectors Connectors
	options    []options.Option
	// source is nil if the table cannot be read, and sink is nil if it cannot be written.
	source sources.Source
	sink   sinks.Sink
	query  queryOptions
	// managed is set for a table of the warehouse.
	managed *managedTable
	// byPosition means that an INSERT matches columns by position, although Columns may be nil.
	byPosition bool
}

func (t *table) relation() *relation {
	return &relation{query: &sql.Source{At: t.At, Source: t}, table: t}
}

// tableAt returns the table that format.`path` stands for.
func (c Connectors) tableAt(format, path string) (*table, error) {
	return c.newTable(sql.DirectTable(sql.At{}, format, path))
}

// newTable finds the connectors of a declaration's format, and configures them from its options.
func (c Connectors) newTable(declared *sql.CreateTable) (*table, error) {
	t := &table{CreateTable: declared, connectors: c}
	for _, option := range declared.Options {
		t.options = append(t.options, options.Option{Name: option.Name, Value: option.Value, Position: option.Pos()})
	}
	var formats []string
	for _, connector := range c.Sources {
		formats = append(formats, connector.Name)
		if strings.EqualFold(connector.Name, t.Format.Name) {
			schema := ""
			if t.Columns != nil {
				schema = types.Struct(t.Columns...).DDL()
			}
			t.source = connector.New(schema)
		}
	}
	for _, connector := range c.Sinks {
		formats = append(formats, connector.Name)
		if strings.EqualFold(connector.Name, t.Format.Name) {
			t.sink = connector.New()
		}
	}
	if kept, ok := t.sink.(memorySink); ok {
		t.source = &memorySource{sink: kept, declared: t.Columns}
	}
	if t.source == nil && t.sink == nil {
		hint := fault.Suggest(t.Format.Name, slices.Compact(slices.Sorted(slices.Values(formats))))
		if formats == nil {
			hint = "list the connector in the session's Options, as in Sources: files.Connectors()"
		} else if t.Direct && containsFold(formats, t.Options[0].Value) { // The user wrote a file's name, such as users.csv.
			hint = fmt.Sprintf("did you mean %[2]s.`%[1]s.%[2]s`?", t.Format.Name, t.Options[0].Value)
		}
		return nil, fault.Invalid(t.Format.Pos(), "DATA_SOURCE_NOT_FOUND", "there is no connector %q", t.Format.Name).WithHint("%s", hint)
	}
	if t.Direct && !containsFold(slices.Concat(options.Names(t.source), options.Names(t.sink)), "path") {
		return nil, fault.Invalid(t.Pos(), "", "a %s table has no path to be named by", t.Format.Name).
			WithHint("declare it with CREATE TABLE")
	}
	if err := t.addPartitionOption(); err != nil {
		return nil, err
	}
	return t, t.decodeOptions()
}

// addPartitionOption turns PARTITIONED BY into the sink's option. A source finds its partitions by itself.
func (t *table) addPartitionOption() error {
	if t.PartitionedBy == nil {
		return nil
	}
	var names []string
	for _, column := range t.PartitionedBy {
		if declared := types.Struct(t.Columns...); t.Columns != nil && declared.Index(column.Name) < 0 {
			return fault.Invalid(column.Pos(), "COLUMN_NOT_DEFINED_IN_TABLE", "the table has no column %q to partition by", column.Name).
				WithHint("%s", fault.Suggest(column.Name, declared.Names()))
		}
		names = append(names, column.Name)
		if strings.Contains(column.Name, ",") {
			return sql.Unsupported(column.Pos(), "a comma in the name of a partition column", "rename the column")
		}
	}
	const option = "partitionBy"
	if !containsFold(options.Names(t.sink), option) {
		return sql.Unsupported(t.PartitionedBy[0].Pos(), "PARTITIONED BY for a "+t.Format.Name+" table", "leave it out")
	}
	t.options = append(t.options, options.Option{Name: option, Value: strings.Join(names, ","), Position: t.PartitionedBy[0].Pos()})
	return nil
}

// decodeOptions configures the source, the sink and the query. Each skips the options that only the others know.
func (t *table) decodeOptions() error {
	options.NameTable(t.source, t.Table.Name)
	options.NameTable(t.sink, t.Table.Name)
	sinkOptions := options.Names(t.sink)
	if t.sink != nil {
		sourceOptions, forQuery := options.Names(t.source), options.Names(&t.query)
		err := cmp.Or(
			options.Decode(t.sink, t.options, slices.Concat(sourceOptions, forQuery)...),
			options.Decode(&t.query, t.options, slices.Concat(sourceOptions, sinkOptions)...),
		)
		if err != nil {
			return err
		}
		sinkOptions = append(sinkOptions, forQuery...)
	}
	if t.source == nil {
		return nil
	}
	for _, option := range t.options {
		if t.sink == nil && containsFold(options.Names(&t.query), option.Name) {
			return fault.Invalid(option.Position, "",
				"option %s is for a table that is written, and a %s table can only be read", option.Name, t.Format.Name).
				WithHint("remove it, or declare the table USING a format that is a sink")
		}
	}
	return options.Decode(t.source, t.options, sinkOptions...)
}

// locate gives an error the position of the option that caused it, or else that of the declaration.
func (t *table) locate(err error) error { return options.Locate(err, t.options, t.Pos()) }

// Describe implements sources.Source.
func (t *table) Describe(ctx context.Context) (sources.Description, error) {
	if t.managed != nil && t.managed.planned != nil {
		return t.describePlanned(ctx)
	}
	if t.source == nil {
		return sources.Description{}, fault.Invalid(fault.Position{}, "", "the %s table %q can only be written", t.Format.Name, t.Table.Name).
			WithHint("use it after INSERT INTO")
	}
	description, err := t.source.Describe(ctx)
	if err == nil && t.Columns != nil && description.Schema != nil {
		err = t.checkColumns(description)
	}
	return description, t.locate(err)
}

// checkColumns refuses declared columns that the connector has ignored.
func (t *table) checkColumns(description sources.Description) error {
	actual, err := types.FromSchema(description.Schema)
	// A connector may add columns of its own after the declared ones.
	if err == nil && len(actual.Fields)-description.Added == len(t.Columns) && description.Added > 0 {
		actual = types.Struct(actual.Fields[:len(t.Columns)]...)
	}
	if err != nil || strings.EqualFold(actual.String(), types.Struct(t.Columns...).String()) {
		return err
	}
	return fault.Invalid(t.Table.Pos(), "", "a %s table has its own columns: %s", t.Format.Name, actual).
		WithHint("declare none, and derive others in a view, as with from_json")
}

// Open implements sources.Source.
func (t *table) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	t, err := t.asCreated(ctx)
	if err != nil {
		return nil, err
	}
	reader, err := t.source.Open(ctx, request)
	return reader, t.locate(err)
}

// AsOf implements plan.Versioned.
func (t *table) AsOf(option sql.Option) (sources.Source, error) {
	if !containsFold(options.Names(t.source), option.Name) {
		return nil, fault.Invalid(option.Pos(), "UNSUPPORTED_FEATURE.TIME_TRAVEL", "a %s table has no versions", t.Format.Name).
			WithHint("leave AS OF out, or use a Delta table")
	}
	return t.withOption(option)
}

// withOption returns a copy of the table that has one more option.
func (t *table) withOption(option sql.Option) (*table, error) {
	declared := *t.CreateTable
	declared.Options = append(slices.Clip(declared.Options), option)
	changed, err := t.connectors.newTable(&declared)
	if err != nil {
		return nil, err
	}
	changed.managed, changed.byPosition = t.managed, t.byPosition
	return changed, nil
}

func (t *table) target() stream.Target {
	return stream.Target{Sink: tableSink{t.sink, t}, Columns: t.Columns}
}

// A tableSink is a sink whose errors point at its table's declaration. It passes on the sink's optional interfaces.
type tableSink struct {
	sinks.Sink
	table *table
}

func (s tableSink) Unstaged() sinks.Sink {
	if sink, ok := s.Sink.(sinks.Unstager); ok {
		s.Sink = sink.Unstaged()
	}
	return s
}

func (s tableSink) ForView(name string, takeOver bool) sinks.Sink {
	if sink, ok := s.Sink.(sinks.Materializer); ok {
		s.Sink = sink.ForView(name, takeOver)
	}
	return s
}

func (s tableSink) Describe(ctx context.Context, schema *arrow.Schema) (sinks.Description, error) {
	description, err := s.Sink.Describe(ctx, schema)
	return description, s.table.locate(err)
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
