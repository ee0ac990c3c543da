package session

import (
	"context"
	"errors"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/sources"
)

// A dataset is a streaming table or a materialized view: a Delta table, and the flows that fill it.
// A flow is a named query that writes to a dataset. A materialized view has exactly one.
type dataset struct {
	*sql.CreateDataset
	location string
	// writtenName is its name as the statement has it. Table is the one under which the session keeps it.
	writtenName sql.Ident
	// storedName is its name in warehouse, which is nil if it lasts only for the session. isManaged means that it has no LOCATION.
	storedName metastore.Name
	warehouse  *warehouse
	isManaged  bool
	// table and replacement are the same Delta table. A write to table adds any new columns to the schema,
	// and a write to replacement overwrites the schema.
	table, replacement *table
	flows              []QuerySpec
	// resetForbidden is set by the property pipelines.reset.allowed = false, and forbids a full refresh.
	resetForbidden bool
}

func (d *dataset) kind() metastore.Kind {
	if d.Streaming {
		return metastore.StreamingTable
	}
	return metastore.MaterializedView
}

func (d *dataset) name() string { return d.Table.Name }

// findDataset returns the dataset of that name, or nil.
func findDataset(datasets []*dataset, name string) *dataset {
	for _, d := range datasets {
		if catalogKey(d.name()) == catalogKey(name) {
			return d
		}
	}
	return nil
}

// withRefreshHint rewrites a flow's error that advises a new checkpoint, so that it advises a full refresh of the dataset.
// If d is nil, it returns err unchanged.
func (d *dataset) withRefreshHint(err error) error {
	if e, ok := errors.AsType[*fault.Error](err); ok && d != nil && strings.Contains(e.Hint, fault.FreshStart) {
		return e.WithHint("%s", strings.ReplaceAll(e.Hint, fault.FreshStart, "--full-refresh "+d.name()))
	}
	return err
}

// A describer gives the columns of a dataset in place of its table, which may not exist while a pipeline is planned.
type describer func(context.Context, *dataset) (sources.Description, error)

// describedBy returns the query with a describer for the datasets that it reads.
func (q QuerySpec) describedBy(describe describer) QuerySpec {
	q.Frame.describe = describe
	if q.changer != nil {
		described := *q.changer
		described.frame.describe = describe
		q.Frame.Query = described.query()
	}
	return q
}

// A describingCatalog has the analyzer ask a describer about datasets, if there is one.
type describingCatalog struct {
	Catalog
	describe describer
	// pipeline is set for a flow, and has the datasets of its pipeline.
	pipeline []*dataset
}

// DescribeSource implements plan.SourceDescriber.
func (c describingCatalog) DescribeSource(ctx context.Context, source sources.Source) (sources.Description, error) {
	if d, ok := source.(*dataset); ok && c.describe != nil {
		return c.describe(ctx, d)
	}
	if changes, ok := source.(datasetChanges); ok {
		if err := changes.checkReadable(c.pipeline); err != nil {
			return sources.Description{}, err
		}
	}
	return source.Describe(ctx)
}

// Describe implements sources.Source.
func (d *dataset) Describe(ctx context.Context) (sources.Description, error) {
	return d.table.Describe(ctx)
}

// Open implements sources.Source.
func (d *dataset) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	return d.table.Open(ctx, request)
}

// AsOf implements plan.Versioned.
func (d *dataset) AsOf(option sql.Option) (sources.Source, error) { return d.table.AsOf(option) }
