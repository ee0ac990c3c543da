//go:build !amd64 || purego

package vector

func prefetch[T any]([]T, []int32) {}

func maxVectors(values []int32) (uint32, []int32) { return 0, values }

func (*Summary) addVectors(values []int64) []int64 { return values }

func gatherFar[T any](_, _ []T, _ []int32) int { return 0 }
