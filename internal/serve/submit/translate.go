package submit

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// Options say how a script is to run.
type Options struct {
	// Folder is the absolute path against which relative paths are resolved.
	Folder string
	// Checkpoint, if set, gets a folder for each stream, which is named after the table that it writes.
	Checkpoint string
	// Trigger is as --trigger spells it. Empty means as data arrives.
	Trigger string
	// Mode is the output mode of a bare SELECT. Empty means append.
	Mode string
	// Settings are those of --set.
	Settings [][2]string
	// Env is like os.LookupEnv. Its values are only checked, and are never copied into the program.
	Env func(name string) (string, bool)
	// OneMachine means that Spark runs on this machine alone.
	OneMachine bool
}

// A Translation is a script for Spark.
type Translation struct {
	// Program is the text of a Python file.
	Program string
	// Modules lists the Spark modules that the program needs and that Spark does not ship with.
	Modules []string
	findings
	// places holds the folders that Spark's streams will write.
	places []place
}

// Translate returns the program for a script, or an error that lists everything in it that Spark cannot do.
func Translate(file, script string, o Options) (*Translation, error) {
	t := &translator{Options: o, env: newEnvironment(o.Env), relations: map[string]*relation{}, streams: map[string]bool{}}
	t.pipeline = pipeline{Folder: o.Folder, Settings: defaultSettings()}
	if o.Trigger != "" {
		t.setTrigger(fault.Position{}, o.Trigger)
	}
	variables := lex.Variables{Values: map[string]string{}, Env: t.env.placeholder}
	for _, setting := range o.Settings {
		variables.Values[setting[0]] = setting[1]
		t.set(&sql.Set{Key: setting[0], Value: setting[1]})
	}
	statements, err := sql.Parse(file, script, &variables)
	if err != nil {
		return nil, err
	}
	for i, words := range tokenLists(file, script, statements, variables) {
		t.statement(statements[i], words)
	}
	program, err := t.pipeline.program()
	if t.env.isIn(program) {
		t.fail(fault.Position{File: file}, "write the name out, or give it with --set",
			"${env:...} is in the name of a table, a column or an option, which Spark must be told beforehand")
	}
	if err = cmp.Or(errors.Join(t.refusals...), err); err != nil {
		return nil, err
	}
	return &Translation{program, t.modules, t.findings, t.places}, nil
}

// A translator builds a pipeline from a script, one statement at a time.
type translator struct {
	Options
	env      environment
	pipeline pipeline
	// relations and streams, the tables that streams write, are keyed by name in lower case.
	relations map[string]*relation
	streams   map[string]bool
	// named holds the relations that steps have defined for the current statement, and
	// direct counts the files that are read by path.
	named  map[reading]bool
	direct int

	findings
	modules []string
	places  []place
}

// A relation is a table or a view.
type relation struct {
	table *sql.CreateTable
	view  *sql.CreateView
	// The other fields are set only for a view.
	words     tokenList
	columns   []string
	streaming bool
}

type reading struct {
	relation  *relation
	streaming bool
}

func (t *translator) add(s step) { t.pipeline.Steps = append(t.pipeline.Steps, s) }

// statement translates one statement. Tables and views are only recorded, and become steps when a query uses them.
func (t *translator) statement(statement sql.Statement, words tokenList) {
	t.named = map[reading]bool{}
	switch s := statement.(type) {
	case *sql.Set:
		t.set(s)
	case *sql.CreateStoredView, *sql.CreateDatabase, *sql.AlterDatabase, *sql.DropDatabase, *sql.Use, *sql.AlterTable, *sql.Truncate:
		t.refuseCatalog(s.Pos())
	case *sql.CreateTable:
		if needsCatalog(s) {
			t.refuseCatalog(s.Pos())
		}
		if !s.IfNotExists || t.relations[strings.ToLower(s.Table.Name)] == nil {
			t.declare(s.Table, &relation{table: s})
		}
	case *sql.CreateView:
		r := &relation{view: s, words: words}
		if alias, ok := s.Query.(*sql.Alias); ok && alias.At == s.View.At {
			r.columns, s.Query = alias.Columns, alias.Input
		}
		t.declare(s.View, r)
	case *sql.DropTable:
		if t.relations[strings.ToLower(s.Table.Name)] != nil {
			t.fail(s.Pos(), "remove the statement", "a table or view cannot be dropped from a script for Spark")
		} else if !s.IfExists {
			t.refuseCatalog(s.Pos())
		}
	case *sql.Select:
		t.write(s.Query, words, consoleTable(s.At, t.Mode))
	case *sql.Insert:
		if s.Overwrite || s.Columns != nil || s.ByName || s.Partition != nil {
			t.fail(s.Pos(), "use a plain INSERT INTO, or give this statement to arrowstream run",
				"an INSERT with OVERWRITE, REPLACE WHERE, PARTITION, BY NAME or a column list cannot be submitted to Spark")
		} else if into := s.Direct; into != nil {
			// The name gives the stream its checkpoint, so it must not depend on the script's other statements.
			into.Table.Name = into.Format.Name + "." + t.env.names(into.Options[0].Value)
			t.write(s.Query, afterInsert(s, words), into)
		} else if r := t.relations[strings.ToLower(s.Table.Name)]; r != nil && r.table != nil {
			t.write(s.Query, afterInsert(s, words), r.table)
		} else {
			t.fail(s.Table.Pos(), "declare it with CREATE TABLE", "there is no table %q", s.Table.Name)
		}
	case *sql.Change:
		t.fail(s.Pos(), "give this statement to arrowstream sql, or to spark-sql", "%s cannot be submitted to Spark", s.Verb)
	case *sql.CreateDataset, *sql.CreateFlow:
		t.fail(s.Pos(), "write the step as CREATE TABLE and INSERT INTO, or give the script to arrowstream run",
			"streaming tables, materialized views and flows cannot be submitted to Spark")
	default:
		t.fail(statement.Pos(),
			"write the pipeline with CREATE TABLE, CREATE TEMPORARY VIEW, SET, SELECT and INSERT INTO, or give this statement to arrowstream run",
			"this statement cannot be submitted to Spark")
	}
}

// declare allows each name only one definition, so that on Spark a view refers to the same tables as it does here.
func (t *translator) declare(name sql.Ident, r *relation) {
	key := strings.ToLower(name.Name)
	if t.relations[key] != nil {
		t.fail(name.Pos(), "give the second another name", "%q cannot be declared twice in a script for Spark", name.Name)
		return
	}
	t.relations[key] = r
}

// consoleTable returns the table that a bare SELECT writes.
func consoleTable(at sql.At, mode string) *sql.CreateTable {
	return &sql.CreateTable{At: at, Table: sql.Ident{Name: "select"}, Format: sql.Ident{At: at, Name: "console"}, Options: []sql.Option{
		{At: at, Name: "numRows", Value: "100"},
		{At: at, Name: "truncate", Value: "false"},
		{At: at, Name: "outputMode", Value: cmp.Or(mode, "append")},
	}}
}

func (t *translator) write(q sql.Query, words tokenList, into *sql.CreateTable) {
	at := words[0].Position
	translated, streaming := t.query(q, words)
	for i, column := range into.Columns {
		translated.Names = append(translated.Names, fmt.Sprint("_", i+1))
		translated.Columns = append(translated.Columns, cast(translated.Names[i], column))
	}
	switch name := strings.ToLower(into.Table.Name); {
	case !streaming && len(t.streams) > 0:
		t.fail(at, "move it before the streams", "a query that reads no stream cannot follow one that does")
	case streaming && t.streams[name]:
		t.refuse(at, "two streams into one table", "join them with UNION ALL")
	case streaming:
		t.streams[name] = true
		if len(t.streams) == 2 {
			t.warn(at,
				"on Spark each stream is a query of its own: it reads its sources anew, has its own watermark, and commits apart from the others")
		}
	}
	t.add(step{Output: t.sink(into, streaming), Query: translated})
}
