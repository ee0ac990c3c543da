//go:build !amd64 || purego

package byteplane

func splitVectors(_, _ []byte, _ int) int { return 0 }
