package kafkaclient

import "math"

// A Record is one record of a Page, and shares its memory. A nil key or value is Kafka's null.
type Record struct {
	Offset, Millis int64
	// AppendTime means that the time is the broker's, and not the producer's.
	AppendTime bool
	Key, Value []byte
	// Headers is the number of key-value pairs that NextHeader returns.
	Headers int
	// Size is the record's uncompressed size in bytes.
	Size int

	headers Fields
}

// decode reads the first record in records, and returns its size, or 0 if it is malformed. The
// offset and the time that it reads are relative to those of the batch.
func (r *Record) decode(records []byte) (size int) {
	body, size := bytesAt(records, 0)
	r.Size = len(body)
	const attributes = 1 // the size of the attributes field, which is unused
	var at int
	r.Millis, at = numberAt(body, attributes)
	r.Offset, at = numberAt(body, at)
	r.Key, at = bytesAt(body, at)
	r.Value, at = bytesAt(body, at)
	headers, at := numberAt(body, at)
	r.Headers = int(headers)
	if headers > 0 && at != malformed {
		r.headers = Fields{Rest: body[at:]}
	}
	for ; headers > 0 && at != malformed; headers-- {
		_, at = bytesAt(body, at)
		_, at = bytesAt(body, at)
	}
	if headers != 0 || at != len(body) {
		return 0
	}
	return size
}

// NextHeader returns the next of the record's headers.
func (r *Record) NextHeader() (key, value []byte) { return r.headers.Bytes(), r.headers.Bytes() }

// Fields reads the two encodings that Kafka's records are made of.
type Fields struct {
	Rest []byte
	// Malformed is set by the first read that fails. All later reads return zero values.
	Malformed bool
}

// Number reads a zigzag varint.
func (f *Fields) Number() int64 {
	n, end := numberAt(f.Rest, 0)
	f.skip(end)
	return n
}

// Bytes reads a length and as many bytes. A negative length stands for nil.
func (f *Fields) Bytes() []byte {
	bytes, end := bytesAt(f.Rest, 0)
	f.skip(end)
	return bytes
}

func (f *Fields) skip(end int) {
	if end == malformed {
		*f = Fields{Malformed: true}
	} else {
		f.Rest = f.Rest[end:]
	}
}

// malformed is the end offset that a failed read returns. It is beyond any data, so the reads after it fail too.
const malformed = math.MaxInt

func numberAt(data []byte, at int) (n int64, end int) {
	var bits uint64
	for shift := 0; uint(at) < uint(len(data)) && shift < 64; shift += 7 {
		b := data[at]
		at++
		bits |= uint64(b&0x7F) << (shift & 63)
		if b < 0x80 {
			return int64(bits>>1) ^ -int64(bits&1), at
		}
	}
	return 0, malformed
}

func bytesAt(data []byte, at int) (bytes []byte, end int) {
	n, at := numberAt(data, at)
	switch {
	case n > int64(len(data)-at):
		return nil, malformed
	case n < 0:
		return nil, at
	}
	end = at + int(n)
	return data[at:end:end], end
}
