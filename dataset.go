package arrowstream

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

const (
	warehouseSetting = "spark.sql.warehouse.dir"
	resetProperty    = "pipelines.reset.allowed"
)

// A dataset is a streaming table or a materialized view: a Delta table, and the flows that fill it.
type dataset struct {
	*sql.CreateDataset
	location string
	// table gains the columns that it is given, and replacement has them in place of its own.
	table, replacement *table
	// flows are named, and a view has one.
	flows []Writer
	// precious forbids a full refresh.
	precious bool
}

func (d *dataset) kind() string {
	if d.Streaming {
		return "streaming table"
	}
	return "materialized view"
}

func (d *dataset) name() string { return d.Table.Name }

// remedied returns the error of one of the dataset's flows, for which the way to start anew is a full refresh.
func (d *dataset) remedied(err error) error {
	if e, ok := errors.AsType[*Error](err); ok && d != nil && strings.Contains(e.Hint, fault.FreshStart) {
		return e.WithHint("%s", strings.ReplaceAll(e.Hint, fault.FreshStart, "--full-refresh "+d.name()))
	}
	return err
}

// A describer stands in for the tables of a pipeline's datasets, which need not exist yet.
type describer func(context.Context, *dataset) (sources.Description, error)

type describerKey struct{}

func (d describer) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, describerKey{}, d)
}

// Describe, Open and AsOf make a dataset a source like its table.
func (d *dataset) Describe(ctx context.Context) (sources.Description, error) {
	if describe, ok := ctx.Value(describerKey{}).(describer); ok {
		return describe(ctx, d)
	}
	return d.table.Describe(ctx)
}

func (d *dataset) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	return d.table.Open(ctx, request)
}

func (d *dataset) AsOf(option sql.Option) (sources.Source, error) { return d.table.AsOf(option) }

// definitions gathers one script's datasets and flows, which may name each other in any order.
type definitions struct {
	session  *Session
	datasets []*dataset
	flows    []namedFlow
}

type namedFlow struct {
	name, table sql.Ident
	frame       DataFrame
}

// plainName is one that can be a folder's in any store.
var plainName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\pL\pN_][\pL\pN_-]{0,99}$`)
})

func checkPlain(name sql.Ident) error {
	if plainName().MatchString(name.Name) {
		return nil
	}
	return fault.Invalid(name.Pos(), "INVALID_SCHEMA_OR_RELATION_NAME", "%q cannot name a folder", name.Name).WithHint("use up to 100 letters, digits, _ and -")
}

// announce puts a dataset in the catalog ahead of its statement's turn. It replaces any that an earlier script defined.
func (ds *definitions) announce(statement *sql.CreateDataset) error {
	s, d := ds.session, &dataset{CreateDataset: statement}
	if err := checkPlain(d.Table); err != nil {
		return err
	}
	if old := s.catalog.find(d.name()); old != nil && old.dataset != nil && !slices.Contains(ds.datasets, old.dataset) {
		s.define(d.name(), nil)
	}
	ds.datasets = append(ds.datasets, d)
	return s.create(d.Table, false, &relation{query: &sql.Source{At: d.At, Source: d}, dataset: d})
}

func (ds *definitions) named(name string) *dataset {
	if at := slices.IndexFunc(ds.datasets, func(d *dataset) bool { return catalogKey(d.name()) == catalogKey(name) }); at >= 0 {
		return ds.datasets[at]
	}
	return nil
}

func (ds *definitions) names() (names []string) {
	for _, d := range ds.datasets {
		names = append(names, d.name())
	}
	return names
}

// define reports whether a statement is a definition, and if so takes it under the settings that now hold.
func (ds *definitions) define(statement sql.Statement) (bool, error) {
	switch statement := statement.(type) {
	case *sql.CreateFlow:
		ds.flows = append(ds.flows, namedFlow{statement.Flow, statement.Table, ds.session.frame(statement.Query)})
		return true, checkPlain(statement.Flow)
	case *sql.CreateDataset:
		if statement.Query != nil {
			ds.flows = append(ds.flows, namedFlow{statement.Table, statement.Table, ds.session.frame(statement.Query)})
		}
		d := ds.named(statement.Table.Name)
		if err := ds.place(d); err != nil {
			return true, err
		}
		return true, ds.readProperties(d)
	}
	return false, nil
}

// place gives a dataset its tables.
func (ds *definitions) place(d *dataset) (err error) {
	declared := d.CreateTable
	declared.Columns = nil // they are the pipeline's to keep to, and a source would take them for a choice among the table's
	d.location = within(ds.session.warehouse, catalogKey(d.name()))
	declared.Options = nil
	for _, option := range d.Options {
		switch strings.ToLower(option.Name) {
		case "path":
			d.location = option.Value
		case "mergeschema", "overwriteschema", "checkpointlocation":
			return fault.Invalid(option.Pos(), "", "a %s cannot have the option %s, which the pipeline decides", d.kind(), option.Name).WithHint("remove it")
		default:
			declared.Options = append(declared.Options, option)
		}
	}
	if err := ds.checkApart(d); err != nil {
		return err
	}
	declared.Options = append(declared.Options, sql.Option{At: d.At, Name: "path", Value: d.location}, sql.Option{At: d.At, Name: "mergeSchema", Value: "true"})
	if d.table, err = ds.session.catalog.table(&declared); err != nil {
		return err
	}
	if d.table.source == nil || d.table.sink == nil {
		return fault.Invalid(d.Pos(), "DATA_SOURCE_NOT_FOUND", "a %s is a Delta table that is both read and written", d.kind()).
			WithHint("list the delta connectors in both Sources and Sinks of the session's Options")
	}
	d.replacement, err = d.table.with(sql.Option{At: d.At, Name: "overwriteSchema", Value: "true"})
	return err
}

// checkApart refuses a dataset whose folder is, holds or lies in another's. Delta counts all that is in a table's folder as the table's.
func (ds *definitions) checkApart(d *dataset) error {
	for _, other := range ds.datasets {
		if other == d || other.table == nil {
			continue
		}
		for _, pair := range [][2]*dataset{{d, other}, {other, d}} {
			if outer, inner := pair[0].location, pair[1].location; strings.HasPrefix(canonicalFolder(inner), canonicalFolder(outer)) {
				return fault.Invalid(d.Table.Pos(), "", "%q and %q are both kept in %s", other.name(), d.name(), outer).
					WithHint("give each a LOCATION of its own, and neither inside the other")
			}
		}
	}
	return nil
}

// canonicalFolder spells all addresses of a folder alike, with a slash at the end.
func canonicalFolder(address string) string {
	if scheme, rest, found := strings.Cut(address, "://"); found && !strings.EqualFold(scheme, "file") {
		return within(strings.ToLower(scheme)+"://"+rest, "")
	} else if found {
		address = rest
	}
	if absolute, err := filepath.Abs(address); err == nil {
		address = absolute
	}
	return within(filepath.ToSlash(address), "")
}

// within returns the address of something in a folder.
func within(folder, name string) string { return strings.TrimRight(folder, "/") + "/" + name }

func (ds *definitions) readProperties(d *dataset) error {
	for _, property := range d.Properties {
		if !strings.EqualFold(property.Name, resetProperty) {
			ds.session.options.Logger.Warn(fault.Invalid(property.Pos(), "", "this property is ignored: only %s is understood", resetProperty).Error())
			continue
		}
		allowed, err := options.ParseBool(property.Value)
		d.precious = !allowed
		if err != nil {
			return fault.At(property.Pos(), err)
		}
	}
	return nil
}

// connect gives each dataset its flows.
func (ds *definitions) connect() error {
	for i, f := range ds.flows {
		d := ds.named(f.table.Name)
		switch {
		case d == nil:
			return fault.Invalid(f.table.Pos(), "TABLE_OR_VIEW_NOT_FOUND", "this script defines no streaming table %q", f.table.Name).
				WithHint("add CREATE STREAMING TABLE %s", f.table.Name)
		case !d.Streaming && f.name != d.Table:
			return fault.Invalid(f.table.Pos(), "MATERIALIZED_VIEW_WITH_MULTIPLE_QUERIES", "a flow cannot add to the materialized view %q", d.name()).
				WithHint("use UNION ALL in the view's query, or make it a streaming table")
		case slices.ContainsFunc(ds.flows[:i], func(other namedFlow) bool { return catalogKey(other.name.Name) == catalogKey(f.name.Name) }):
			return fault.Invalid(f.name.Pos(), "PIPELINE_DUPLICATE_IDENTIFIERS.FLOW", "there are two flows named %q", f.name.Name).
				WithHint("rename the newer one; the query after a table's AS has the table's name")
		}
		w, err := ds.session.writerInto(d.table, f.frame, f.name.Pos())
		if err != nil {
			return err
		}
		if w.failed.Sink != nil && !d.Streaming {
			return d.table.locate(options.Blame("failedRowsTable", fault.Invalid(Position{}, "", "a materialized view would set the same rows aside at each refresh").
				WithHint("set them aside in a streaming table that the view reads, or use a try_ function")))
		}
		if w.mode != sinks.Append && d.Streaming {
			return d.table.locate(options.Blame(outputModeOption, fault.Invalid(Position{}, "", "a streaming table's flows only append").
				WithHint("for a result whose rows change, use CREATE MATERIALIZED VIEW")))
		}
		d.flows = append(d.flows, w.QueryName(f.name.Name))
	}
	for _, d := range ds.datasets {
		if d.flows == nil {
			return fault.Invalid(d.Table.Pos(), "PIPELINE_DATASET_WITHOUT_FLOW", "no query fills the streaming table %q", d.name()).
				WithHint("end its statement with AS and a query, or add CREATE FLOW name AS INSERT INTO %s BY NAME query", d.name())
		}
	}
	return nil
}
