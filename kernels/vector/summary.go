package vector

// A Summary is the least and the greatest of some values, and their sum, which may have wrapped.
type Summary struct{ Min, Max, Sum int64 }

// Summarize takes at least one value.
func Summarize(values []int64) Summary {
	s := Summary{Min: values[0], Max: values[0]}
	for _, v := range s.addVectors(values) {
		s = Summary{min(s.Min, v), max(s.Max, v), s.Sum + v}
	}
	return s
}

// AllBelow reports whether every value is from zero up to, and not including, limit.
func AllBelow(values []int32, limit int) bool {
	most, rest := greatestVectors(values)
	for _, v := range rest {
		most = max(most, uint32(v))
	}
	return len(values) == 0 || int32(most) >= 0 && int(most) < limit
}
