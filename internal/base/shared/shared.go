// Package shared lets the connectors of one session have something in common,
// such as a listening address, though each is plain configuration and nothing is global.
package shared

import (
	"context"
	"reflect"
	"sync"
)

// Values holds one value of each type that is asked for. The zero value is empty.
type Values struct{ byType sync.Map }

type contextKey struct{}

// With returns a context in which Of finds the given values.
func With(ctx context.Context, values *Values) context.Context {
	return context.WithValue(ctx, contextKey{}, values)
}

// Of returns the session's T, which starts as the zero value. Outside a session, each call gives a new one.
func Of[T any](ctx context.Context) *T {
	values, ok := ctx.Value(contextKey{}).(*Values)
	if !ok {
		return new(T)
	}
	value, _ := values.byType.LoadOrStore(reflect.TypeFor[T](), new(T))
	return value.(*T)
}

// NotesKey is where a context has the func(source string) sources.Notes of a query's checkpoint, for sources.NotesOf.
type NotesKey struct{}
