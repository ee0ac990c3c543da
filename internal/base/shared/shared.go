// Package shared lets the connectors of one session share a resource, such as a listening address, even though each connector
// is plain configuration and there are no globals.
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

// NotesKey is the context key for the func(source string) sources.Notes of a query's checkpoint, which sources.NotesOf uses.
type NotesKey struct{}
