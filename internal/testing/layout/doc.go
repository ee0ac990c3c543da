// Package layout holds no code. Its tests keep the module pure Go, its imports pointing one way,
// and a program on files free of network clients.
package layout
