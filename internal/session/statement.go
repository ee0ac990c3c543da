package session

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
)

// Script executes a script's declarations and settings, and returns its other statements in order, not yet started.
// An INSERT writes to its table, and any other statement to results. Errors refer to the script by name.
// It refuses streaming tables, materialized views and flows, which need Pipeline.
func (s *Session) Script(name, text string, results sinks.Sink) (queries []QuerySpec, err error) {
	defer s.redact(&err, nil, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	statements, err := s.parse(name, text)
	if err != nil {
		return nil, err
	}
	for _, statement := range statements {
		if statement, err = s.fill(statement); err != nil {
			return nil, err
		}
		more, err := s.execute(statement, results)
		if err != nil {
			return nil, err
		}
		queries = append(queries, more...)
	}
	return slices.DeleteFunc(queries, QuerySpec.isNeedless), nil
}

// parse reads a script, and prepares the session to execute it.
func (s *Session) parse(name, text string) ([]sql.Statement, error) {
	statements, err := sql.Parse(name, text, &lex.Variables{Values: s.variables, Env: s.config.Env})
	s.reopenWarehouse()
	s.declaredByScript = s.catalog.connectors.declaredBy(statements)
	return statements, err
}

// execute applies a statement that changes the session, and returns nothing. For any other, it returns the query to run.
// The caller holds s.mu.
func (s *Session) execute(statement sql.Statement, results sinks.Sink) (_ []QuerySpec, err error) {
	switch statement := statement.(type) {
	case *sql.Set:
		err = s.set(statement.Key, statement.Value, statement.Pos())
	case *sql.CreateTable:
		return s.createTable(statement)
	case *sql.CreateView:
		s.catalog, err = s.catalog.CreateView(statement.View, s.catalog.Bind(statement.Query), statement.Replace)
	case *sql.DropTable:
		return s.dropTable(statement)
	case *sql.CreateStoredView:
		return s.createStoredView(statement)
	case *sql.AlterTable:
		return s.alterTable(statement)
	case *sql.Truncate:
		return s.truncate(statement)
	case *sql.CreateDatabase:
		return s.createDatabase(statement)
	case *sql.AlterDatabase:
		return s.alterDatabase(statement)
	case *sql.DropDatabase:
		return s.dropDatabase(statement)
	case *sql.Use:
		err = s.use(statement.Database)
	case *sql.CreateFunction:
		if !statement.Temporary {
			return s.createStoredFunction(statement)
		}
		err = s.declareFunction(statement)
	case *sql.DropFunction:
		if !statement.Temporary && s.catalog.TemporaryFunction(statement.Function.Name) == nil {
			return s.dropStoredFunction(statement)
		}
		err = s.dropFunction(statement)
	case *sql.Declare:
		err = s.declareVariables(statement)
	case *sql.DropVariable:
		err = s.dropVariable(statement)
	case *sql.SetVariables:
		return s.setVariables(statement)
	case *sql.Execute:
		return s.executeImmediate(statement, results)
	case *sql.CreateDataset, *sql.CreateFlow:
		err = fault.Invalid(statement.Pos(), "", "streaming tables, materialized views and flows run only as a whole pipeline, in one process").
			WithHint("use arrowstream run, or Session.Pipeline in Go; or write the step as CREATE TABLE and INSERT INTO")
	default:
		query, err := s.queryFor(statement, results)
		if err != nil {
			return nil, err
		}
		return []QuerySpec{query}, nil
	}
	return nil, err
}

// queryFor returns the query that carries out a statement which reads or writes rows.
func (s *Session) queryFor(statement sql.Statement, results sinks.Sink) (_ QuerySpec, err error) {
	var frame Frame
	var explainsQuery bool
	position := statement.Pos()
	switch statement := statement.(type) {
	case *sql.Insert:
		return s.insert(statement)
	case *sql.Change:
		return s.change(statement, results)
	case *sql.Optimize:
		return s.maintain(statement.Table, results, optimize)
	case *sql.Vacuum:
		return s.maintain(statement.Table, results, s.vacuum(statement))
	case *sql.Restore:
		return s.restore(statement, results)
	case *sql.DescribeHistory:
		return s.describeHistory(statement, results)
	case *sql.DescribeDetail:
		return s.describeDetail(statement, results)
	case *sql.Select:
		frame = s.frame(statement.Query)
	case *sql.Describe:
		frame = s.describe(statement.Query)
	case *sql.Show:
		frame, err = s.show(statement)
	case *sql.DescribeTable:
		frame, err = s.describeTable(statement)
	case *sql.DescribeDatabase:
		frame, err = s.describeDatabase(statement)
	case *sql.ShowFunctions:
		frame, err = s.showFunctions(statement)
	case *sql.DescribeFunction:
		frame, err = s.describeFunction(statement)
	case *sql.Explain:
		explained, err := s.queryFor(statement.Statement, results)
		if err != nil {
			return QuerySpec{}, err
		}
		if explained.changer != nil {
			return QuerySpec{}, sql.Unsupported(position, "EXPLAIN of "+explained.changer.Verb, "explain a SELECT with the same join or condition")
		}
		frame = explained.Frame
		frame.inspect = explainPlan(explained.outputMode(), s.secrets)
		explainsQuery = !explained.isInsert
	default:
		return QuerySpec{}, sql.Unsupported(position, "this statement", "see docs/sql.md for those that are")
	}
	return QuerySpec{Frame: frame, Target: stream.Target{Sink: results}, Position: position, explainsQuery: explainsQuery}, err
}
