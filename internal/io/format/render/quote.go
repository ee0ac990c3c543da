package render

// AppendJSONString adds s to buf, in quotes and with JSON's escapes.
func AppendJSONString(buf, s []byte) []byte {
	buf = append(buf, '"')
	if isClean(s) {
		return append(append(buf, s...), '"')
	}
	return append(appendEscaped(buf, s), '"')
}
