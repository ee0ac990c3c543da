package vector

// A Summary is the minimum, the maximum and the sum of some values. The sum may have wrapped around.
type Summary struct{ Min, Max, Sum int64 }

// Summarize returns the summary of values, which must not be empty.
func Summarize(values []int64) Summary {
	s := Summary{Min: values[0], Max: values[0]}
	for _, v := range s.addVectors(values) {
		s = Summary{min(s.Min, v), max(s.Max, v), s.Sum + v}
	}
	return s
}

// AllBelow reports whether every value is from zero up to, and not including, limit.
func AllBelow(values []int32, limit int) bool {
	maximum, rest := maxVectors(values)
	for _, v := range rest {
		maximum = max(maximum, uint32(v))
	}
	return len(values) == 0 || int32(maximum) >= 0 && int(maximum) < limit
}
