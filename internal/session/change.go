package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/rowedit"
)

// autoMergeSetting is Delta's setting that gives every MERGE schema evolution.
const autoMergeSetting = "spark.databricks.delta.schema.autoMerge.enabled"

// The results of the statements, as in Delta.
type (
	affectedRows struct {
		Affected int64 `sql:"num_affected_rows"`
	}
	mergedRows struct {
		Affected int64 `sql:"num_affected_rows"`
		Updated  int64 `sql:"num_updated_rows"`
		Deleted  int64 `sql:"num_deleted_rows"`
		Inserted int64 `sql:"num_inserted_rows"`
	}
)

// change returns the query for a MERGE, an UPDATE or a DELETE. Its source does the work when it is opened, and its row says what was done.
func (s *Session) change(statement *sql.Change, results sinks.Sink) (QuerySpec, error) {
	t, err := s.catalog.storedTable(statement.Table)
	if err != nil {
		return QuerySpec{}, err
	}
	if t == nil || t.sink == nil || s.catalog.isDataset(statement.Table) {
		return QuerySpec{}, fault.Invalid(statement.Table.Pos(), "UNSUPPORTED_FEATURE.TABLE_OPERATION",
			"%s cannot change a view, a pipeline's table or one that can only be read", statement.Verb).
			WithHint("name a table that is declared USING delta, or write delta.`path`")
	}
	if t, err = s.withWriteSettings(t); err != nil {
		return QuerySpec{}, err
	}
	open := rowedit.OpenerOf(t.sink)
	if open == nil {
		return QuerySpec{}, fault.Invalid(statement.Table.Pos(), "UNSUPPORTED_FEATURE.TABLE_OPERATION",
			"%s needs a Delta table, and this is a %s table", statement.Verb, t.Format.Name).
			WithHint("name one that is declared USING delta, or write delta.`path`")
	}
	c := changer{Change: statement, open: open, frame: s.frame(&sql.OneRow{At: statement.At})}
	c.evolves = statement.Source != nil && (statement.Evolves || s.autoMerge)
	query, err := s.queryFor(&sql.Select{At: statement.At, Query: c.query()}, results)
	query.changer = &c
	if statement.Verb == "DELETE" && statement.Condition == nil && !t.skipsRepeats() {
		query.empties = t.path()
	}
	return query, err
}

func (c Catalog) isDataset(name *sql.Table) bool {
	r, err := c.resolveTable(name)
	return err == nil && r.isDataset()
}

// query returns the query whose source runs the statement.
func (c changer) query() sql.Query {
	if c.Source == nil {
		return &sql.Source{At: c.At, Source: command[affectedRows](func(ctx context.Context) ([]affectedRows, error) {
			n, err := c.run(ctx)
			return []affectedRows{{n.Updated + n.Deleted}}, err
		})}
	}
	return &sql.Source{At: c.At, Source: command[mergedRows](func(ctx context.Context) ([]mergedRows, error) {
		n, err := c.run(ctx)
		return []mergedRows{{n.Updated + n.Deleted + n.Inserted, n.Updated, n.Deleted, n.Inserted}}, err
	})}
}

// A changer carries out a MERGE, an UPDATE or a DELETE as ordinary batch queries. They scan
// one version of the table with the IDs of its rows, and their results go to one rowedit.Edit.
type changer struct {
	*sql.Change
	open rowedit.Opener
	// frame has the catalog and settings under which the statement was made.
	frame   Frame
	evolves bool

	// The other fields belong to one run.
	edit rowedit.Edit
	// now is current_timestamp in all the queries.
	now time.Time
	// before and after are the table's columns, and generated has an entry for each of after.
	before, after *types.Type
	generated     []sql.Expr
	readsTable    bool
}

// run works on a copy of c, since a statement may be run many times.
func (c changer) run(ctx context.Context) (counts rowedit.Counts, err error) {
	settings := c.frame.settings
	c.now = c.frame.session.config.Clock()
	c.edit, err = c.open(ctx, rowedit.Options{
		Workers:  settings.Workers,
		TimeZone: settings.TimeZone,
		Compiler: physical.Compiler{Settings: settings.Settings},
		Logger:   c.frame.session.Logger(),
	})
	if errors.Is(err, rowedit.ErrRepeated) {
		return counts, nil
	}
	if err != nil {
		return counts, fault.At(c.Table.Pos(), err)
	}
	defer c.edit.Close()
	c.before = types.Struct()
	for _, column := range c.edit.Columns() {
		c.before.Fields = append(c.before.Fields, column.Field)
	}
	if c.Source != nil {
		err = c.merge(ctx)
	} else {
		err = c.updateOrDelete(ctx)
	}
	if err == nil {
		counts, err = c.edit.Commit(ctx, rowedit.Operation{Verb: c.Verb, ReadsTable: c.readsTable})
	}
	return counts, fault.At(c.Pos(), err)
}

func (c *changer) updateOrDelete(ctx context.Context) error {
	if err := c.begin(c.before); err != nil {
		return err
	}
	rows := c.target(nil)
	if c.Condition != nil {
		rows = &sql.Filter{At: c.At, Input: rows, Condition: c.Condition}
	}
	actions := c.unqualified(c.Matched)
	return c.execute(ctx, c.editQuery(rows, actions, c.Alias), c.applier(actions, nil))
}

// begin settles the columns that the table has after the statement.
func (c *changer) begin(columns *types.Type) (err error) {
	c.after = columns
	c.generated = make([]sql.Expr, len(columns.Fields))
	for i, column := range c.edit.Columns() {
		if column.Generation == "" {
			continue
		}
		if c.generated[i], err = sql.ParseExpr(column.Generation); err != nil {
			return err
		}
	}
	return c.edit.Begin(columns)
}

// target returns the scan of the table, under its alias. It may skip the files that have none of the keys.
func (c *changer) target(keys []rowedit.Key) sql.Query {
	source := &targetSource{edit: c.edit, columns: c.before, keys: keys}
	return &sql.Alias{At: c.Table.At, Name: c.Alias, Input: &sql.Source{At: c.Table.At, Source: source}}
}

// unqualified returns a copy of actions in which the assigned columns do not start with the table's alias.
func (c *changer) unqualified(actions []sql.Action) []sql.Action {
	actions = slices.Clone(actions)
	for i := range actions {
		assignments := slices.Clone(actions[i].Assignments)
		for j, a := range assignments {
			parts := a.Column.Parts
			if len(parts) < 2 || !containsFold(parts[:1], c.Alias) {
				continue
			}
			// As elsewhere, table.column comes before column.field.
			if c.before.Index(parts[1]) >= 0 || c.before.Index(parts[0]) < 0 {
				assignments[j].Column = &sql.Name{At: a.Column.At, Parts: parts[1:]}
			}
		}
		actions[i].Assignments = assignments
	}
	return actions
}

// editQuery returns the query that applies actions to rows. It starts with the row IDs of the tables
// that have the given aliases, of which the first is the target. The rows to insert have none.
func (c *changer) editQuery(rows sql.Query, actions []sql.Action, aliases ...string) sql.Query {
	edit := &sql.Edit{At: c.At, Input: rows, Actions: actions, Columns: c.after.Fields, Generated: c.generated, Evolves: c.evolves}
	for _, alias := range aliases {
		edit.Keep = append(edit.Keep, &sql.Name{At: c.At, Parts: []string{alias, ""}})
	}
	if len(aliases) > 0 {
		edit.Existing = len(c.before.Fields)
	}
	return edit
}

// bind returns the frame of one of the statement's queries.
func (c *changer) bind(query sql.Query) Frame {
	frame := c.frame
	frame.Query = frame.catalog.Bind(c.With(query))
	return frame
}

// analyze checks one of the statement's queries, and notes whether it reads the table by name.
func (c *changer) analyze(ctx context.Context, query sql.Query) (plan.Node, error) {
	analyzed, err := c.bind(query).Analyze(ctx)
	if err != nil {
		return nil, err
	}
	if plan.IsStreaming(analyzed) {
		return nil, fault.Invalid(c.Pos(), "", "%s cannot read a stream", c.Verb).
			WithHint("INSERT the stream INTO a table with the option primaryKey, or merge each micro-batch in ForeachBatch")
	}
	for scan := range plan.Scans(analyzed) {
		c.readsTable = c.readsTable || isSameFolder(scan.Description.Folder, c.edit.Folder())
	}
	return analyzed, nil
}

// execute runs one of the statement's queries to its end.
func (c *changer) execute(ctx context.Context, query sql.Query, sink sinks.Sink) error {
	if _, err := c.analyze(ctx, query); err != nil {
		return err
	}
	spec := QuerySpec{Frame: c.bind(query), Target: stream.Target{Sink: sink}, Position: c.Pos()}
	running, err := spec.Start(ctx, func(ctx context.Context, job stream.Job) (*stream.Query, error) {
		job.Clock = func() time.Time { return c.now }
		return stream.Start(ctx, job)
	})
	if err != nil {
		return err
	}
	err = running.Await(context.WithoutCancel(ctx))
	if err == nil {
		err = context.Cause(ctx) // A query that was stopped early has not seen all the rows.
	}
	return err
}
