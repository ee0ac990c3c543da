package arrowstream

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
)

// SQL returns the result of a query, such as "SELECT * FROM STREAM(clicks)".
// Statements before it, separated by semicolons, may declare tables and views
// and change settings. For INSERT, use Script.
func (s *Session) SQL(text string) DataFrame {
	writers, err := s.Script("", text, nil)
	if err == nil && (len(writers) != 1 || writers[0].target.Sink != nil) {
		err = fault.Invalid(dsl.Caller().Pos(), "", "SQL takes exactly one query, and no INSERT").WithHint("use Script for anything else")
	}
	if err != nil {
		return DataFrame{err: err}
	}
	return writers[0].frame
}

// Script carries out a script's declarations and settings, and returns a writer
// for each of its other statements, in order and not yet started. An INSERT
// writes to its table, and a query to results. Name is the script's in errors.
// For streaming tables and materialized views, or to run a script whole, use Pipeline.
func (s *Session) Script(name, text string, results sinks.Sink) (_ []Writer, err error) {
	defer s.hide(&err, nil, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	statements, err := s.parse(name, text)
	if err != nil {
		return nil, err
	}
	return s.carryOut(statements, results)
}

func (s *Session) parse(name, text string) ([]sql.Statement, error) {
	return sql.Parse(name, text, &lex.Variables{Values: s.variables, Env: s.options.Env})
}

func (s *Session) carryOut(statements []sql.Statement, results sinks.Sink) (writers []Writer, err error) {
	for _, statement := range statements {
		switch statement := statement.(type) {
		case *sql.Set:
			err = s.set(statement.Key, statement.Value, statement.Pos())
		case *sql.CreateTable:
			err = s.createTable(statement)
		case *sql.CreateView:
			err = s.create(statement.View, statement.Replace, &relation{query: s.catalog.close(statement.Query)})
		case *sql.DropTable:
			err = s.drop(statement)
		case *sql.CreateDataset, *sql.CreateFlow:
			err = fault.Invalid(statement.Pos(), "", "streaming tables, materialized views and flows run only as a whole pipeline, in one process").
				WithHint("use arrowstream run, or Session.Pipeline in Go; or write the step as CREATE TABLE and INSERT INTO")
		default:
			var w Writer
			w, err = s.writer(statement, results)
			writers = append(writers, w)
		}
		if err != nil {
			return nil, err
		}
	}
	return writers, nil
}

func (s *Session) relation(name sql.Ident) (*relation, error) {
	if r := s.catalog.find(name.Name); r != nil {
		return r, nil
	}
	return nil, fault.Invalid(name.Pos(), "TABLE_OR_VIEW_NOT_FOUND", "there is no table or view %q", name.Name).
		WithHint("%s", fault.Suggest(name.Name, s.catalog.Names()))
}

// mostRelations bounds a session's tables and views, since each view keeps a copy of their list.
const mostRelations = 2000

func (s *Session) create(name sql.Ident, replace bool, r *relation) error {
	old := s.catalog.find(name.Name)
	if old == nil && len(s.catalog.relations) >= mostRelations {
		return fault.Invalid(name.Pos(), "", "a session can have at most %d tables and views", mostRelations).WithHint("DROP those that are no longer needed")
	}
	if old != nil && (!replace || !old.isView()) {
		return fault.Invalid(name.Pos(), "TABLE_OR_VIEW_ALREADY_EXISTS", "%q is already declared", name.Name).
			WithHint("choose another name, or DROP the first")
	}
	s.define(name.Name, r)
	return nil
}

func (s *Session) createTable(statement *sql.CreateTable) error {
	if statement.IfNotExists && s.catalog.find(statement.Table.Name) != nil {
		return nil
	}
	t, err := s.catalog.table(statement)
	if err != nil {
		return err
	}
	return s.create(statement.Table, false, &relation{query: &sql.Source{At: statement.At, Source: t}, table: t})
}

func (s *Session) drop(statement *sql.DropTable) error {
	if statement.IfExists && s.catalog.find(statement.Table.Name) == nil {
		return nil
	}
	r, err := s.relation(statement.Table)
	if err != nil {
		return err
	}
	if statement.View && !r.isView() {
		return fault.Invalid(statement.Table.Pos(), "WRONG_COMMAND_FOR_OBJECT_TYPE", "%q is a table, not a view", statement.Table.Name).WithHint("use DROP TABLE")
	}
	s.define(statement.Table.Name, nil)
	return nil
}

func (s *Session) writer(statement sql.Statement, results sinks.Sink) (Writer, error) {
	switch statement := statement.(type) {
	case *sql.Select:
		return Writer{frame: s.frame(statement.Query), target: stream.Target{Sink: results}, at: statement.Pos()}, nil
	case *sql.Insert:
		return s.insert(statement)
	case *sql.Describe:
		frame := s.frame(statement.Query)
		frame.about = describe
		return Writer{frame: frame, target: stream.Target{Sink: results}, at: statement.Pos()}, nil
	case *sql.ShowFunctions:
		return s.writer(&sql.Select{At: statement.At, Query: showFunctions(statement, s.settings.Settings)}, results)
	case *sql.DescribeFunction:
		query, err := describeFunction(statement, s.settings.Settings)
		if err != nil {
			return Writer{}, err
		}
		return s.writer(&sql.Select{At: statement.At, Query: query}, results)
	case *sql.Optimize:
		return s.maintain(statement.Table, results, optimize)
	case *sql.Vacuum:
		return s.maintain(statement.Table, results, s.vacuum(statement))
	case *sql.Explain:
		w, err := s.writer(statement.Statement, results)
		w.frame.about = explain(w.outputMode(), s.secrets)
		return Writer{frame: w.frame, target: stream.Target{Sink: results}, at: statement.Pos(), explains: !w.declared}, err
	}
	return Writer{}, sql.Unsupported(statement.Pos(), "this statement", "see docs/sql.md for those that are")
}

// sinkTable returns the table of that name, if it can be written.
func (s *Session) sinkTable(name sql.Ident) (*table, error) {
	r, err := s.relation(name)
	if err != nil {
		return nil, err
	}
	if r.dataset != nil {
		return nil, fault.Invalid(name.Pos(), "", "%q is a %s, which only its own queries write", name.Name, r.dataset.kind()).
			WithHint("add a query to a streaming table with CREATE FLOW name AS INSERT INTO table BY NAME query")
	}
	if r.table == nil || r.table.sink == nil {
		return nil, s.readOnly(name.Pos(), strconv.Quote(name.Name))
	}
	return r.table, nil
}

func (s *Session) readOnly(at Position, what string) error {
	var formats []string
	for _, connector := range s.options.Sinks {
		formats = append(formats, connector.Name)
	}
	return fault.Invalid(at, "", "%s can only be read", what).WithHint("insert into a table declared USING one of %s", strings.Join(formats, ", "))
}

func (s *Session) insertedTable(statement *sql.Insert) (*table, error) {
	if statement.Direct == nil {
		return s.sinkTable(statement.Table)
	}
	t, err := s.catalog.table(statement.Direct)
	if err == nil && t.sink == nil {
		err = s.readOnly(t.Pos(), t.Format.Name+" files")
	}
	return t, err
}

func (s *Session) insert(statement *sql.Insert) (Writer, error) {
	t, err := s.insertedTable(statement)
	if err != nil {
		return Writer{}, err
	}
	if statement.Columns != nil {
		return Writer{}, sql.Unsupported(statement.Columns[0].Pos(), "a column list in INSERT", "select the columns in the table's order")
	}
	return s.writerInto(t, s.frame(statement.Query), statement.Pos())
}

// writerInto returns a writer that follows a table's options.
func (s *Session) writerInto(t *table, frame DataFrame, at Position) (Writer, error) {
	w := Writer{frame: frame, target: t.target(), at: at, declared: true, name: t.query.Name}
	var err error
	if w.late, err = s.sideTarget(t, "lateRowsTable", t.query.LateRows); err != nil {
		return w, err
	}
	if w.failed, err = s.sideTarget(t, "failedRowsTable", t.query.FailedRows); err != nil {
		return w, err
	}
	mode, refusal := parseMode(cmp.Or(t.query.Mode, sinks.Append))
	w.mode, w.checkpoint = mode, t.query.Checkpoint
	if refusal != nil {
		return w, t.locate(options.Blame(outputModeOption, refusal))
	}
	if millis := t.query.AsyncMillis; t.query.Async && millis != nil {
		w = w.AsyncProgressTracking(max(time.Duration(min(*millis, 1<<40))*time.Millisecond, 1))
	} else if t.query.Async {
		w = w.AsyncProgressTracking(0)
	}
	return w, nil
}

// sideTarget returns the table that one of t's options names for rows that are set aside. Without a name it has no sink.
func (s *Session) sideTarget(t *table, option, name string) (stream.Target, error) {
	if name == "" {
		return stream.Target{}, nil
	}
	side, err := s.sinkTable(sql.Ident{Name: name})
	if err != nil {
		return stream.Target{}, t.locate(options.Fault(option, err))
	}
	return side.target(), nil
}
