package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/sinks"
)

const resetProperty = "pipelines.reset.allowed"

// definitions collects the datasets and flows of one script. They may refer to each other in any order, so it takes three
// passes: declare puts every dataset's name in the catalog, defineDataset and defineFlow take each statement in its turn,
// under the settings that hold there, and attachFlows gives each flow to its dataset.
type definitions struct {
	session  *Session
	datasets []*dataset
	flows    []namedFlow
}

type namedFlow struct {
	name, table sql.Ident
	frame       Frame
}

// declareAll declares each dataset in the database that the USE statements before it choose.
func (ds *definitions) declareAll(statements []sql.Statement) (err error) {
	database := ds.session.catalog.database
	for _, statement := range statements {
		switch statement := statement.(type) {
		case *sql.Use:
			database, err = databaseName(statement.Database)
		case *sql.CreateDataset:
			err = ds.declare(statement, database)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// declare puts a dataset in the catalog. It replaces a dataset of the same name that an earlier script defined.
// database is the current one where the statement stands.
func (ds *definitions) declare(statement *sql.CreateDataset, database string) (err error) {
	s, d := ds.session, &dataset{CreateDataset: statement}
	there := Catalog{database: database}
	if d.storedName, err = there.qualify(d.Table); err != nil {
		return err
	}
	d.writtenName, d.Table = d.Table, there.sessionName(d.Table)
	if old := s.catalog.find(d.name()); old != nil && old.dataset != nil && !slices.Contains(ds.datasets, old.dataset) {
		s.catalog = s.catalog.without(d.name())
	}
	ds.datasets = append(ds.datasets, d)
	s.catalog, err = s.catalog.create(d.Table, &relation{query: &sql.Source{At: d.At, Source: d}, dataset: d}, false)
	return err
}

func (ds *definitions) defineFlow(statement *sql.CreateFlow) error {
	table := ds.session.catalog.sessionName(statement.Table)
	ds.flows = append(ds.flows, namedFlow{name: statement.Flow, table: table, frame: ds.session.frame(statement.Query)})
	return checkFolderName(statement.Flow)
}

// defineDataset completes a declared dataset. The query after its AS is a flow with the dataset's own name.
func (ds *definitions) defineDataset(statement *sql.CreateDataset) error {
	if statement.Query != nil {
		ds.flows = append(ds.flows, namedFlow{name: statement.Table, table: statement.Table, frame: ds.session.frame(statement.Query)})
	}
	d := findDataset(ds.datasets, statement.Table.Name)
	if ds.session.catalog.sessionName(d.writtenName) != d.Table {
		return sql.Unsupported(d.Table.Pos(), "a "+string(d.kind())+" after USE of a computed name", "put the database in the table's name")
	}
	if err := ds.makeTables(d); err != nil {
		return err
	}
	return ds.readProperties(d)
}

// makeTables sets a dataset's location, table and replacement.
func (ds *definitions) makeTables(d *dataset) (err error) {
	declared := d.CreateTable
	// The pipeline enforces the declared columns itself. The source would read them as a projection of the table's.
	declared.Columns = nil
	declared.Options = nil
	d.warehouse = ds.session.catalog.warehouse
	d.location, d.isManaged = d.warehouse.locate(d.storedName.Folder()), true
	for _, option := range d.Options {
		switch strings.ToLower(option.Name) {
		case "path":
			d.location, d.isManaged = option.Value, false
		case "mergeschema", "overwriteschema", "checkpointlocation":
			return fault.Invalid(option.Pos(), "", "a %s cannot have the option %s, which the pipeline decides", d.kind(), option.Name).
				WithHint("remove it")
		default:
			declared.Options = append(declared.Options, option)
		}
	}
	if err := ds.checkNoOverlap(d); err != nil {
		return err
	}
	declared.Options = append(declared.Options,
		sql.Option{At: d.At, Name: "path", Value: d.location},
		sql.Option{At: d.At, Name: "mergeSchema", Value: "true"},
	)
	if d.table, err = ds.session.catalog.connectors.newTable(&declared); err != nil {
		return err
	}
	if d.table.source == nil || d.table.sink == nil {
		return fault.Invalid(d.Pos(), "DATA_SOURCE_NOT_FOUND", "a %s is a Delta table that is both read and written", d.kind()).
			WithHint("list the delta connectors in both Sources and Sinks of the session's Options")
	}
	d.replacement, err = d.table.withOption(sql.Option{At: d.At, Name: "overwriteSchema", Value: "true"})
	return err
}

// checkNoOverlap refuses a dataset whose folder equals, contains or lies inside another's.
// Delta treats every file under a table's folder as belonging to that table.
func (ds *definitions) checkNoOverlap(d *dataset) error {
	for _, other := range ds.datasets {
		if other == d || other.table == nil {
			continue
		}
		for _, pair := range [][2]*dataset{{d, other}, {other, d}} {
			outer, inner := pair[0].location, pair[1].location
			if strings.HasPrefix(canonicalFolder(inner), canonicalFolder(outer)) {
				return fault.Invalid(d.Table.Pos(), "", "%q and %q are both kept in %s", other.name(), d.name(), outer).
					WithHint("give each a LOCATION of its own, and neither inside the other")
			}
		}
	}
	return nil
}

func (ds *definitions) readProperties(d *dataset) error {
	for _, property := range d.Properties {
		if !strings.EqualFold(property.Name, resetProperty) {
			if err := d.setProperty(property); err != nil {
				ds.session.warn(fault.At(property.Pos(), fmt.Errorf("this property is ignored: %w", err)))
			}
			continue
		}
		allowed, err := options.ParseBool(property.Value)
		if err != nil {
			return fault.At(property.Pos(), err)
		}
		d.resetForbidden = !allowed
	}
	return nil
}

// setProperty gives a property to the table that a dataset's first write creates.
func (d *dataset) setProperty(property sql.Option) error {
	if !strings.HasPrefix(strings.ToLower(property.Name), "delta.") {
		return fmt.Errorf("only %s and those that start with delta. are understood", resetProperty)
	}
	for _, t := range []*table{d.table, d.replacement} {
		configurable, ok := t.sink.(sinks.Configurable)
		if !ok {
			return errors.New("the table has no properties")
		}
		configured, err := configurable.WithProperties(map[string]string{property.Name: property.Value})
		if err != nil {
			return err
		}
		t.sink = configured
	}
	return nil
}

// attachFlows gives each dataset its flows, and refuses a dataset that has none.
func (ds *definitions) attachFlows() error {
	for i, flow := range ds.flows {
		if err := ds.attachFlow(flow, ds.flows[:i]); err != nil {
			return err
		}
	}
	for _, d := range ds.datasets {
		if d.flows == nil {
			return fault.Invalid(d.Table.Pos(), "PIPELINE_DATASET_WITHOUT_FLOW", "no query fills the streaming table %q", d.name()).
				WithHint("end its statement with AS and a query, or add CREATE FLOW name AS INSERT INTO %s BY NAME query", d.name())
		}
	}
	return nil
}

func (ds *definitions) attachFlow(flow namedFlow, earlier []namedFlow) error {
	d := findDataset(ds.datasets, flow.table.Name)
	hasSameName := func(other namedFlow) bool { return catalogKey(other.name.Name) == catalogKey(flow.name.Name) }
	switch {
	case d == nil:
		return fault.Invalid(flow.table.Pos(), "TABLE_OR_VIEW_NOT_FOUND", "this script defines no streaming table %q", flow.table.Name).
			WithHint("add CREATE STREAMING TABLE %s", flow.table.Name)
	case !d.Streaming && flow.name != d.Table:
		return fault.Invalid(flow.table.Pos(), "MATERIALIZED_VIEW_WITH_MULTIPLE_QUERIES",
			"a flow cannot add to the materialized view %q", d.name()).
			WithHint("use UNION ALL in the view's query, or make it a streaming table")
	case slices.ContainsFunc(earlier, hasSameName):
		return fault.Invalid(flow.name.Pos(), "PIPELINE_DUPLICATE_IDENTIFIERS.FLOW", "there are two flows named %q", flow.name.Name).
			WithHint("rename the newer one; the query after a table's AS has the table's name")
	}
	query, err := ds.session.catalog.queryInto(d.table, flow.frame, flow.name.Pos())
	if err != nil {
		return err
	}
	if query.Failed.Sink != nil && !d.Streaming {
		invalid := fault.Invalid(fault.Position{}, "", "a materialized view would set the same rows aside at each refresh").
			WithHint("set them aside in a streaming table that the view reads, or use a try_ function")
		return d.table.locate(options.Blame("failedRowsTable", invalid))
	}
	if query.mode != sinks.Append && d.Streaming {
		invalid := fault.Invalid(fault.Position{}, "", "a streaming table's flows only append").
			WithHint("for a result whose rows change, use CREATE MATERIALIZED VIEW")
		return d.table.locate(options.Blame(outputModeOption, invalid))
	}
	query.Name = flow.name.Name
	d.flows = append(d.flows, query)
	return nil
}
