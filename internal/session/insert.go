package session

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/tabledef"
)

func (s *Session) insert(statement *sql.Insert) (QuerySpec, error) {
	t, err := s.catalog.insertTarget(statement)
	if err != nil {
		return QuerySpec{}, err
	}
	if t, err = s.withWriteSettings(t); err != nil {
		return QuerySpec{}, err
	}
	if statement.Overwrite {
		if t, err = overwriting(t, statement); err != nil {
			return QuerySpec{}, err
		}
	}
	query, err := s.catalog.queryInto(t, s.frame(insertedRows(statement)), statement.Pos())
	query.Target.Arrangement = plan.Arrangement{Listed: statement.Columns != nil, ByName: statement.ByName, Static: len(statement.Partition)}
	// Under BY NAME, a Delta table matches the columns itself, down to the fields of structs.
	if _, isDelta := tabledef.TableOf(t.sink); t.byPosition && (!isDelta || !query.Target.Arrangement.ByName) {
		query.positional = t
	}
	if overwritesAll(statement, t) {
		query.empties = t.path()
	}
	query.inheritsCheckpoint = t.managed != nil && t.managed.planned == nil
	return query, err
}

// overwriting returns a copy of a table whose sink replaces the rows that a statement covers.
func overwriting(t *table, statement *sql.Insert) (*table, error) {
	overwriter, ok := t.sink.(sinks.Overwriter)
	if !ok {
		return nil, sql.Unsupported(statement.Pos(), "overwriting a "+t.Format.Name+" table", "use a Delta table, or INSERT INTO a new path")
	}
	scope := sinks.Scope{Where: statement.ReplaceWhere}
	if len(statement.Partition) > 0 {
		scope.Partition = map[string]string{}
	}
	for _, column := range statement.Partition {
		scope.Partition[column.Name] = column.Text
	}
	changed := *t
	changed.sink = overwriter.Overwriting(scope)
	return &changed, nil
}

// insertedRows returns an INSERT's query under the names of its column list, followed by the values of its PARTITION clause.
func insertedRows(statement *sql.Insert) sql.Query {
	rows := statement.Query
	if statement.Columns != nil {
		at := statement.Columns[0].At
		var names []string
		for _, column := range statement.Columns {
			names = append(names, column.Name)
		}
		rows = &sql.Derived{At: at, Input: rows, Build: func(input sql.Query, given []types.Field) (sql.Query, error) {
			if len(given) != len(names) {
				return nil, fault.Invalid(at.Pos(), plan.ArityCondition(len(given), len(names)),
					"the number of columns is %d in the list, and %d in the query", len(names), len(given)).
					WithHint("select, in this order: %s", strings.Join(names, ", "))
			}
			return &sql.Alias{At: at, Input: input, Columns: names}, nil
		}}
	}
	if len(statement.Partition) == 0 {
		return rows
	}
	items := []sql.Expr{&sql.Star{At: statement.At}}
	for _, column := range statement.Partition {
		items = append(items, &sql.As{At: column.At, Expr: column.Value, Names: []string{column.Name}})
	}
	return &sql.Project{At: statement.At, Input: rows, Items: items}
}

// insertTarget returns the table that an INSERT names, by name or by path.
func (c Catalog) insertTarget(statement *sql.Insert) (*table, error) {
	if statement.Direct == nil {
		return c.writableTable(statement.Table)
	}
	name := &sql.Table{At: statement.Table.At, Name: []string{statement.Direct.Format.Name, statement.Direct.Options[0].Value}}
	if !c.meansFiles(context.Background(), name) {
		return c.writableTable(name.Ident()) // The name only has backquotes, as in sales.`orders`.
	}
	t, err := c.connectors.newTable(statement.Direct)
	if err == nil && t.sink == nil {
		err = c.readOnlyError(t.Pos(), t.Format.Name+" files")
	}
	return t, err
}

// writableTable returns the table of that name, or an error if it cannot be written.
func (c Catalog) writableTable(name sql.Ident) (*table, error) {
	r, err := c.resolve(name)
	if err != nil {
		return nil, err
	}
	if r.isDataset() {
		return nil, fault.Invalid(name.Pos(), "", "%q is a %s, which only its own queries write", name.Name, r.kind()).
			WithHint("add a query to a streaming table with CREATE FLOW name AS INSERT INTO table BY NAME query")
	}
	if r.table == nil || r.table.sink == nil {
		return nil, c.readOnlyError(name.Pos(), strconv.Quote(name.Name))
	}
	return r.table, nil
}

func (c Catalog) readOnlyError(at fault.Position, what string) error {
	var formats []string
	for _, connector := range c.connectors.Sinks {
		formats = append(formats, connector.Name)
	}
	return fault.Invalid(at, "", "%s can only be read", what).
		WithHint("insert into a table declared USING one of %s", strings.Join(formats, ", "))
}

// queryInto returns the query that writes a frame to a table, configured by the table's options.
func (c Catalog) queryInto(t *table, frame Frame, at fault.Position) (QuerySpec, error) {
	late, err := c.sideOutput(t, "lateRowsTable", t.query.LateRows)
	if err != nil {
		return QuerySpec{}, err
	}
	failed, err := c.sideOutput(t, "failedRowsTable", t.query.FailedRows)
	if err != nil {
		return QuerySpec{}, err
	}
	mode, invalid := parseMode(cmp.Or(t.query.Mode, sinks.Append))
	if invalid != nil {
		return QuerySpec{}, t.locate(options.Blame(outputModeOption, invalid))
	}
	return QuerySpec{
		Frame:            frame,
		Target:           t.target(),
		Late:             late,
		Failed:           failed,
		Name:             t.query.Name,
		ProgressInterval: t.query.progressInterval(),
		Position:         at,
		mode:             mode,
		checkpoint:       t.query.Checkpoint,
		isInsert:         true,
	}, nil
}

// sideOutput returns the table that an option of t names for late or failed rows. Without a name, the target has no sink.
func (c Catalog) sideOutput(t *table, option, name string) (stream.Target, error) {
	if name == "" {
		return stream.Target{}, nil
	}
	side, err := c.writableTable(sql.Ident{Name: name})
	if err != nil {
		return stream.Target{}, t.locate(options.Fault(option, err))
	}
	return side.target(), nil
}

// queryOptions are the options of a table that configure the query which writes it, and not its connector.
type queryOptions struct {
	Mode       sinks.Mode `option:"outputMode"`
	Checkpoint string     `option:"checkpointLocation"`
	LateRows   string     `option:"lateRowsTable"`
	FailedRows string     `option:"failedRowsTable"`
	Name       string     `option:"queryName"`
	Async      bool       `option:"asyncProgressTrackingEnabled"`
	// AsyncMillis may be zero, which starts a commit as soon as the previous one has ended.
	AsyncMillis *int64 `option:"asyncProgressTrackingCheckpointIntervalMs"`
}

const outputModeOption = "outputMode"

// DefaultProgressInterval is the time between commits under asynchronous progress tracking, unless another is given.
const DefaultProgressInterval = time.Second

// progressInterval returns the time between commits, or zero if progress is tracked synchronously.
func (o queryOptions) progressInterval() time.Duration {
	const maxMillis = 1 << 40 // More would overflow a Duration.
	switch {
	case !o.Async:
		return 0
	case o.AsyncMillis == nil:
		return DefaultProgressInterval
	}
	return max(time.Duration(min(*o.AsyncMillis, maxMillis))*time.Millisecond, time.Nanosecond)
}
