// Package shared holds the environment of connectors, which is the only value that a context carries.
//
// A connector is plain configuration, and there are no globals. So whatever it needs of its session or
// its query, such as a listening address that it shares with other connectors, comes with the context of each call.
package shared

import (
	"context"
	"reflect"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/task"
)

// An Environment is what connectors know of the session and the query that use them. The zero value belongs to neither.
type Environment struct {
	// Values are the session's. They include its object stores.
	Values *Values
	// NotesOf returns the notes that a source has kept in the query's checkpoint. It is nil if the query has none.
	NotesOf func(source string) Notes
	// Task is nil unless the query is one task of a group.
	Task *task.Task
	// TimeParserPolicy is the query's spark.sql.legacy.timeParserPolicy. It is empty outside a session.
	TimeParserPolicy string
}

// Notes has the methods of sources.Notes, which this package is below.
type Notes interface {
	Put(ctx context.Context, name string, data []byte) error
	Get(ctx context.Context, name string) ([]byte, error)
	Delete(ctx context.Context, name string) error
}

type contextKey struct{}

// With returns a context that carries an environment, in place of any that ctx has.
func With(ctx context.Context, env Environment) context.Context {
	return context.WithValue(ctx, contextKey{}, env)
}

// From returns the environment of a context.
func From(ctx context.Context) Environment {
	env, _ := ctx.Value(contextKey{}).(Environment)
	return env
}

// Values holds one value of each type that is asked for. The zero value is empty.
type Values struct{ byType sync.Map }

// Get returns the T of some values, which starts as the zero value. If values is nil, each call gives a new one.
func Get[T any](values *Values) *T {
	if values == nil {
		return new(T)
	}
	value, _ := values.byType.LoadOrStore(reflect.TypeFor[T](), new(T))
	return value.(*T)
}

// Of returns the T of the session that a context belongs to.
func Of[T any](ctx context.Context) *T { return Get[T](From(ctx).Values) }
