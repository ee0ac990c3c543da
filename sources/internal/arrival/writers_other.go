//go:build !linux

package arrival

// UseOf can tell only on Linux.
func UseOf(string) Use { return Unknown }
