package session

import (
	"context"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// StoredFunction implements plan.FunctionStore.
func (c Catalog) StoredFunction(ctx context.Context, parts []string) (*sql.CreateFunction, plan.Catalog, error) {
	name, invalid := c.qualify(sql.Ident{Name: strings.Join(parts, ".")})
	if invalid != nil {
		return nil, nil, nil // No stored function can have the name.
	}
	state, err := c.warehouse.state(ctx)
	if err != nil {
		return nil, nil, err
	}
	entry, exists := state.Functions[name]
	if !exists {
		return nil, nil, nil
	}
	function, err := sql.ParseStored[*sql.CreateFunction]("function "+name.String(), entry.Text)
	if err != nil {
		return nil, nil, err
	}
	function.Function.Name = name.String()
	if c.within != nil && c.within.newFunction == name {
		return function, c.scopeForChecking(entry), nil
	}
	return function, c.scopeOf(entry), nil
}

// storedFunctionNames returns the names of the current database's functions, in full.
func (c Catalog) storedFunctionNames() (names []string, err error) {
	state, err := c.warehouse.state(context.Background())
	if err != nil {
		return nil, err
	}
	for name := range state.Functions {
		if name.Database == c.database {
			names = append(names, sql.CatalogName+"."+name.String())
		}
	}
	return names, nil
}

func (s *Session) createStoredFunction(statement *sql.CreateFunction) ([]QuerySpec, error) {
	written := statement.Function
	name, err := s.catalog.qualify(written)
	if err == nil {
		err = s.checkNoSecrets(statement.At, statement.Source)
	}
	if err != nil {
		return nil, err
	}
	if functions.IsBuiltIn(name.Object) {
		s.warn(fault.Invalid(written.Pos(), "", "the built-in function %s hides this one, unless it is called as %s", name.Object, name))
	}
	entry := s.storedText(statement.Source.Text)
	put := func(state *metastore.State) error {
		if err := checkDatabase(state, written.At, name.Database); err != nil {
			return err
		}
		switch _, exists := state.Functions[name]; {
		case exists && statement.IfNotExists:
			return metastore.ErrUnchanged
		case exists && !statement.Replace:
			return fault.Invalid(written.Pos(), "ROUTINE_ALREADY_EXISTS", "there is already a function %q", written.Name).
				WithHint("choose another name, or write CREATE OR REPLACE")
		}
		entry.Created = time.Now().UTC()
		state.Functions[name] = entry
		return nil
	}
	if _, err := s.foresee(put); err != nil {
		return nil, fault.At(statement.Pos(), err)
	}
	w, scope := s.catalog.warehouse, s.catalog.scopeForChecking(entry)
	scope.within.newFunction = name
	run := func(ctx context.Context, trial Frame) error {
		if _, err := trial.Analyze(ctx); err != nil {
			return err
		}
		return w.update(ctx, "", put)
	}
	d := &ddl{title: "Create the function " + name.String(), run: run, isDeclaration: true}
	return d.query(s.frame(scope.Bind(trialCall(statement, name))), statement.At), nil
}

// trialCall returns a query that calls a function with NULL for each parameter. Analyzing it checks the function's body.
func trialCall(function *sql.CreateFunction, name metastore.Name) sql.Query {
	at := function.At
	call := &sql.Call{At: at, Qualifier: []string{name.Database}, Name: name.Object}
	for _, parameter := range function.Parameters {
		call.Args = append(call.Args, &sql.Literal{At: at, Value: expr.Null(parameter.Type)})
	}
	if function.Query != nil {
		return &sql.TableFunction{At: at, Call: call}
	}
	return &sql.Project{At: at, Input: &sql.OneRow{At: at}, Items: []sql.Expr{call}}
}

func (s *Session) dropStoredFunction(statement *sql.DropFunction) ([]QuerySpec, error) {
	name, err := s.catalog.qualify(statement.Function)
	if err != nil {
		return nil, err
	}
	return s.changeCatalog(statement.At, &ddl{title: "Drop the function " + name.String()}, "", func(state *metastore.State) error {
		switch _, exists := state.Functions[name]; {
		case !exists && statement.IfExists:
			return metastore.ErrUnchanged
		case !exists:
			return fault.Invalid(statement.Function.Pos(), "UNRESOLVED_ROUTINE", "there is no SQL function %q", statement.Function.Name).
				WithHint("write DROP FUNCTION IF EXISTS")
		}
		delete(state.Functions, name)
		return nil
	})
}
