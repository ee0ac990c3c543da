// Package byteplane transposes fixed-width values into byte planes: all first bytes, then all second bytes, and so on. In that
// form they compress several times better and faster.
package byteplane

import "encoding/binary"

// Split rewrites n values of equal width so that byte b of value i lands at planes[b*n+i].
func Split(planes, values []byte, n int) {
	if n == 0 {
		return
	}
	width, done := len(values)/n, splitVectors(planes, values, n)
	if width == 8 {
		for ; done+8 <= n; done += 8 {
			transpose(planes[done:], n, values[done*8:], 8)
		}
	}
	for b := range width {
		for i := done; i < n; i++ {
			planes[b*n+i] = values[i*width+b]
		}
	}
}

// Join is the inverse of Split.
func Join(values, planes []byte, n int) {
	if n == 0 {
		return
	}
	width, done := len(values)/n, 0
	if width == 8 {
		for ; done+8 <= n; done += 8 {
			transpose(values[done*8:], 8, planes[done:], n)
		}
	}
	for b := range width {
		for i := done; i < n; i++ {
			values[i*width+b] = planes[b*n+i]
		}
	}
}

// transpose transposes a matrix of 8 by 8 bytes, whose rows are a stride apart. It works in registers, by swapping the
// off-diagonal halves, then quarters, then eighths.
func transpose(to []byte, toStride int, from []byte, fromStride int) {
	row := func(i int) uint64 { return binary.LittleEndian.Uint64(from[i*fromStride:]) }
	swap := func(x, y uint64, shift uint, mask uint64) (uint64, uint64) {
		differ := (x>>shift ^ y) & mask
		return x ^ differ<<shift, y ^ differ
	}
	const halves, quarters, eighths = 0x00000000FFFFFFFF, 0x0000FFFF0000FFFF, 0x00FF00FF00FF00FF
	r0, r4 := swap(row(0), row(4), 32, halves)
	r1, r5 := swap(row(1), row(5), 32, halves)
	r2, r6 := swap(row(2), row(6), 32, halves)
	r3, r7 := swap(row(3), row(7), 32, halves)
	r0, r2 = swap(r0, r2, 16, quarters)
	r1, r3 = swap(r1, r3, 16, quarters)
	r4, r6 = swap(r4, r6, 16, quarters)
	r5, r7 = swap(r5, r7, 16, quarters)
	put := func(i int, x, y uint64) {
		x, y = swap(x, y, 8, eighths)
		binary.LittleEndian.PutUint64(to[i*toStride:], x)
		binary.LittleEndian.PutUint64(to[(i+1)*toStride:], y)
	}
	put(0, r0, r1)
	put(2, r2, r3)
	put(4, r4, r5)
	put(6, r6, r7)
}
