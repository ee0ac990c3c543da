// Package check holds the two assertions that tests of every package make.
package check

import "strings"

// T is the part of testing.TB that is also implemented by a property test's T.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// OK ends the test if there is an error.
func OK(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Error ends the test unless there is an error whose text has all the parts.
func Error(t T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
		return
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}
