package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec/userstate"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func (s scope) fields() []types.Field {
	return collect(s, func(b binding) types.Field { return types.Field{Name: b.name, Type: b.column.T} })
}

func (a *analyzer) derived(q *sql.Derived, in *relation, env environment) (*relation, error) {
	built, err := q.Build(&sql.Resolved{At: q.At, Relation: in}, in.scope.visible().fields())
	if err != nil {
		return nil, err
	}
	return a.query(built, env)
}

func (a *analyzer) stored(q *sql.Stored, in *relation) (*relation, error) {
	n, err := Store(in.result(), q.Columns, a.settings, q.Pos())
	if err != nil {
		return nil, err
	}
	return relationOf(n), nil
}

// process resolves an operator that runs the user's stateful code.
func (a *analyzer) process(q *sql.Process, in *relation, env environment) (*relation, error) {
	if len(q.Keys) == 0 {
		return nil, fault.Invalid(q.Pos(), "", "state needs a key").WithHint("group by a column, or by a constant for one state in all")
	}
	columns := in.scope.visible()
	keyed, err := a.selectList(q.Keys, nil, q.Pos(), in)
	if err != nil {
		return nil, err
	}
	keys := keyed.scope.visible()
	if err := checkComparable(keys.columns(), q.Pos()); err != nil {
		return nil, err
	}
	n := &Process{Unary: Unary{keyed.node}, Position: q.Pos()}
	given := userstate.Schemas{Keys: keys.fields(), Row: columns.fields()}
	for _, key := range keys {
		n.Keys = append(n.Keys, Named{&expr.Column{Name: key.name, T: key.column.T}, key.column})
	}
	var initial *Project
	if q.Initial != nil {
		if initial, err = a.initialState(q, keys, env); err != nil {
			return nil, err
		}
		given.Initial, given.HasInitial = scopeOf(initial.Output()[len(keys):]).fields(), true
	}
	if n.Step, err = q.Processor.Bind(given, q.Pos()); err != nil {
		return nil, fault.At(q.Pos(), err)
	}
	n.Row = collect(n.Step.Reads, func(i int) expr.Expr { return columns[i].column })
	if initial != nil {
		state := collect(n.Step.InitialReads, func(i int) Named {
			item := initial.Items[(len(keys)+i)%len(initial.Items)]
			return Named{new(*item.Column), item.Expr}
		})
		n.Initial = Optimize(&Project{initial.Unary, slices.Concat(initial.Items[:len(keys)], state)})
	}
	err = n.declareOutput(columns)
	return relationOf(n), err
}

// declareOutput creates the node's output columns, and identifies the event-time column of its input and of its output.
func (p *Process) declareOutput(input scope) error {
	for _, field := range p.Step.Output {
		p.Columns = append(p.Columns, &expr.Column{Name: field.Name, T: field.Type})
	}
	times := eventTimes(input.columns())
	if p.Step.Time == userstate.EventTime && len(times) > 0 {
		p.EventTime = times[0]
	} else if p.Step.Time == userstate.EventTime && IsStreaming(p) {
		return fault.Invalid(p.Position, "", "event-time timeouts and timers need a watermark").
			WithHint("call WithWatermark before GroupBy, and keep its column")
	}
	if p.Step.OutputTime == "" {
		return nil
	}
	at := indexFold(scopeOf(p.Columns).names(), p.Step.OutputTime)
	if at < 0 || p.Columns[at].T.Kind != types.KindTimestamp || p.Step.Time != userstate.EventTime {
		return fault.Invalid(p.Position, "", "%q cannot be the output's event time", p.Step.OutputTime).
			WithHint("name a time.Time field of the output, and use event time")
	}
	if len(times) > 0 {
		p.Columns[at].EventTime = times[0].EventTime
	}
	return nil
}

// initialState resolves the query for the initial state. Its output is the keys, cast to the keys' types, and then the other columns.
func (a *analyzer) initialState(q *sql.Process, keys scope, env environment) (*Project, error) {
	r, err := a.query(q.Initial, env)
	if err != nil {
		return nil, err
	}
	if IsStreaming(r.node) {
		return nil, fault.Invalid(q.Pos(), "", "the initial state cannot be a stream").WithHint("make it with Read, not ReadStream")
	}
	p, rest := &Project{Unary: Unary{r.node}}, r.scope.visible()
	for _, key := range keys {
		at := indexFold(rest.names(), key.name)
		if at < 0 {
			return nil, fault.Invalid(q.Pos(), "UNRESOLVED_COLUMN.WITH_SUGGESTION", "the initial state has no column for the key %q", key.name).
				WithHint("%s", fault.Suggest(key.name, rest.names()))
		}
		value, err := a.functions(q.Pos()).Cast(rest[at].column, key.column.T)
		if err != nil {
			return nil, err
		}
		p.Items = append(p.Items, Named{&expr.Column{Name: key.name, T: key.column.T}, value})
		rest = slices.Delete(rest, at, at+1)
	}
	for _, b := range rest {
		p.Items = append(p.Items, Named{&expr.Column{Name: b.name, T: b.column.T}, b.column})
	}
	return p, nil
}
