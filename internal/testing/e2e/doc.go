// Package e2e holds the tests that run whole queries through the public API. Their cases are in the module's testdata.
package e2e
