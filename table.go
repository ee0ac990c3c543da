package arrowstream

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

// A table is what CREATE TABLE declared: a source, a sink or both.
type table struct {
	*sql.CreateTable
	connectors connectors
	options    []options.Option
	source     sources.Source
	sink       sinks.Sink
	query      queryOptions
}

// queryOptions are the options of a sink table that are the query's, and not the connector's.
type queryOptions struct {
	Mode       sinks.Mode `option:"outputMode"`
	Checkpoint string     `option:"checkpointLocation"`
	LateRows   string     `option:"lateRowsTable"`
	FailedRows string     `option:"failedRowsTable"`
	Name       string     `option:"queryName"`
	Async      bool       `option:"asyncProgressTrackingEnabled"`
	// AsyncMillis may be zero, for a commit whenever the last one has ended.
	AsyncMillis *int64 `option:"asyncProgressTrackingCheckpointIntervalMs"`
}

const outputModeOption = "outputMode"

func (c connectors) table(declared *sql.CreateTable) (*table, error) {
	t := &table{CreateTable: declared, connectors: c}
	for _, option := range declared.Options {
		t.options = append(t.options, options.Option{Name: option.Name, Value: option.Value, Position: option.Pos()})
	}
	var formats []string
	for _, connector := range c.sources {
		formats = append(formats, connector.Name)
		if strings.EqualFold(connector.Name, t.Format.Name) {
			schema := ""
			if t.Columns != nil {
				schema = types.Struct(t.Columns...).DDL()
			}
			t.source = connector.New(schema)
		}
	}
	for _, connector := range c.sinks {
		formats = append(formats, connector.Name)
		if strings.EqualFold(connector.Name, t.Format.Name) {
			t.sink = connector.New()
		}
	}
	if t.source == nil && t.sink == nil {
		hint := fault.Suggest(t.Format.Name, slices.Compact(slices.Sorted(slices.Values(formats))))
		if formats == nil {
			hint = "list the connector in the session's Options, as in Sources: files.Connectors()"
		} else if t.Direct && containsFold(formats, t.Options[0].Value) { // a file's name, such as users.csv
			hint = fmt.Sprintf("did you mean %[2]s.`%[1]s.%[2]s`?", t.Format.Name, t.Options[0].Value)
		}
		return nil, fault.Invalid(t.Format.Pos(), "DATA_SOURCE_NOT_FOUND", "there is no connector %q", t.Format.Name).WithHint("%s", hint)
	}
	if t.Direct && !containsFold(slices.Concat(options.Names(t.source), options.Names(t.sink)), "path") {
		return nil, fault.Invalid(t.Pos(), "", "a %s table has no path to be named by", t.Format.Name).WithHint("declare it with CREATE TABLE")
	}
	if err := t.partition(); err != nil {
		return nil, err
	}
	return t, t.decode()
}

// partition spells PARTITIONED BY as the sink's option. A source finds its partitions by itself.
func (t *table) partition() error {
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

// decode fills the source and the sink, each skipping the options that only the other knows.
func (t *table) decode() error {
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
			return fault.Invalid(option.Position, "", "option %s is for a table that is written, and a %s table can only be read", option.Name, t.Format.Name).
				WithHint("remove it, or declare the table USING a format that is a sink")
		}
	}
	return options.Decode(t.source, t.options, sinkOptions...)
}

func (t *table) locate(err error) error { return options.Locate(err, t.options, t.Pos()) }

// Describe and Open make a table a source whose errors point at its declaration.
func (t *table) Describe(ctx context.Context) (sources.Description, error) {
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
	if err == nil && len(actual.Fields)-description.Added == len(t.Columns) && description.Added > 0 {
		actual = types.Struct(actual.Fields[:len(t.Columns)]...)
	}
	if err != nil || strings.EqualFold(actual.String(), types.Struct(t.Columns...).String()) {
		return err
	}
	return fault.Invalid(t.Table.Pos(), "", "a %s table has its own columns: %s", t.Format.Name, actual).WithHint("declare none, and derive others in a view, as with from_json")
}

func (t *table) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	reader, err := t.source.Open(ctx, request)
	return reader, t.locate(err)
}

// AsOf makes a table a plan.Versioned.
func (t *table) AsOf(option sql.Option) (sources.Source, error) {
	if !containsFold(options.Names(t.source), option.Name) {
		return nil, fault.Invalid(option.Pos(), "UNSUPPORTED_FEATURE.TIME_TRAVEL", "a %s table has no versions", t.Format.Name).WithHint("leave AS OF out, or use a Delta table")
	}
	return t.with(option)
}

// with returns the table with a further option.
func (t *table) with(option sql.Option) (*table, error) {
	declared := *t.CreateTable
	declared.Options = append(slices.Clip(declared.Options), option)
	return t.connectors.table(&declared)
}

func (t *table) target() stream.Target {
	return stream.Target{Sink: tableSink{t.sink, t}, Columns: t.Columns}
}

// tableSink is a sink whose errors point at its table's declaration.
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
