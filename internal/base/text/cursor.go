package text

// A cursor reads text from the front, and remembers whether any step failed.
type cursor struct {
	rest   string
	failed bool
}

func (c *cursor) require(ok bool) { c.failed = c.failed || !ok }

// done reports whether all of the text was read without a failure.
func (c *cursor) done() bool { return !c.failed && c.rest == "" }

// skip consumes a character if it is next.
func (c *cursor) skip(char byte) bool {
	if c.rest == "" || c.rest[0] != char {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

// sign consumes an optional sign, and returns 1 or -1.
func (c *cursor) sign() int {
	var negative bool
	c.rest, negative = cutSign(c.rest)
	if negative {
		return -1
	}
	return 1
}

// number reads a number of minDigits to maxDigits digits, as many as it can. MaxDigits is at most 18.
func (c *cursor) number(minDigits, maxDigits int) int {
	n, i := 0, 0
	for ; i < maxDigits && i < len(c.rest) && isDigit(c.rest[i]); i++ {
		n = n*10 + int(c.rest[i]-'0')
	}
	c.rest = c.rest[i:]
	c.require(i >= minDigits)
	return n
}

// fraction reads the fractional digits of a second as microseconds, and drops any further digits.
func (c *cursor) fraction(minDigits, maxDigits int) int64 {
	digits, _ := CutDigits(c.rest[:min(maxDigits, len(c.rest))])
	c.rest = c.rest[len(digits):]
	c.require(len(digits) >= minDigits)
	var micros int64
	for i := range 6 {
		micros *= 10
		if i < len(digits) {
			micros += int64(digits[i] - '0')
		}
	}
	return micros
}
