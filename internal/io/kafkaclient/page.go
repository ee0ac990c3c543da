package kafkaclient

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// The offsets of the fields in a record batch's header, and the bits of its attributes.
const (
	lengthAt, lengthEnd = 8, 12
	magicAt             = 16
	checkedFrom         = 21
	lastDeltaAt         = 23
	batchHeaderSize     = 61

	codecBits        = 0b111
	appendTimeBit    = 1 << 3
	transactionalBit = 1 << 4
	controlBit       = 1 << 5
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errMalformed = errors.New("they are malformed")
)

// A Page holds the records that one fetch returned. It decodes them in place, one at a time, whereas
// kgo.ProcessFetchPartition fills two structs for each. BenchmarkDecode compares the two.
type Page struct {
	// End is the offset from which the next page should be fetched.
	End int64
	// Lost means that the partition no longer has the offsets before End. If the log was truncated, End is math.MaxInt64.
	Lost bool
	// Epoch is the epoch of the leader that returned the page.
	Epoch int32

	partition    Partition
	from         int64
	decompressor *decompressor
	err          error
	// batches holds the batches after the current one. left is the number of records that remain in the current one.
	batches      []byte
	batch        kmsg.RecordBatch
	records      []byte
	left         int32
	decompressed []byte
	// aborts lists, in order, the aborted transactions that start after the current batch. aborting lists
	// the producers whose aborted transactions are open at the current batch.
	aborts   []kmsg.FetchResponseTopicPartitionAbortedTransaction
	aborting []int64
}

func newPage(p Partition, from int64, answer *kmsg.FetchResponseTopicPartition, committed bool, decompressor *decompressor) *Page {
	page := &Page{End: from, partition: p, from: from, decompressor: decompressor}
	if committed {
		page.aborts = answer.AbortedTransactions
		slices.SortFunc(page.aborts, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
			return cmp.Compare(a.FirstOffset, b.FirstOffset)
		})
	}
	// The broker may truncate the last batch at the size limit of the fetch.
	rest := answer.RecordBatches
	for len(rest) > magicAt && batchSize(rest) <= int64(len(rest)) {
		first := int64(binary.BigEndian.Uint64(rest))
		if magic := rest[magicAt]; magic != 2 {
			page.err = fault.Failed("",
				"offset %d of %s is in message format %d, and only format 2, of Kafka 0.11 and later, can be read", first, p, magic).
				WithHint("start after the old records, or copy them to a new topic")
			break
		}
		if batchSize(rest) < batchHeaderSize {
			page.fail(first, errMalformed)
			break
		}
		// A batch keeps its last offset even if compaction has removed that record.
		page.End = max(page.End, first+int64(binary.BigEndian.Uint32(rest[lastDeltaAt:]))+1)
		rest = rest[batchSize(rest):]
	}
	page.batches = answer.RecordBatches[:len(answer.RecordBatches)-len(rest)]
	return page
}

func batchSize(batches []byte) int64 {
	return lengthEnd + int64(binary.BigEndian.Uint32(batches[lengthAt:]))
}

func (p *Page) fail(offset int64, cause error) bool {
	p.left, p.batches = 0, nil
	p.err = fault.Failed("", "the records at offset %d of %s cannot be read: %w", offset, p.partition, cause).
		WithHint("check the broker's log files with kafka-dump-log")
	return false
}

// Err returns the error that ended the page early, if any.
func (p *Page) Err() error { return p.err }

// Next reads the next record, which is valid until the next call. It reports false if there is no record
// before the offset to. A later call with a higher limit continues from there.
func (p *Page) Next(r *Record, to int64) bool {
	for p.left > 0 || p.nextBatch() {
		size := r.decode(p.records)
		if size == 0 || r.Offset < 0 || r.Offset > int64(p.batch.LastOffsetDelta) || p.left == 1 && size < len(p.records) {
			return p.fail(p.batch.FirstOffset, errMalformed)
		}
		r.Offset += p.batch.FirstOffset
		if r.Offset >= to {
			return false
		}
		p.records, p.left = p.records[size:], p.left-1
		if r.Offset < p.from {
			continue
		}
		r.Millis += p.batch.FirstTimestamp
		r.AppendTime = p.batch.Attributes&appendTimeBit != 0
		if r.AppendTime {
			r.Millis = p.batch.MaxTimestamp
		}
		return true
	}
	return false
}

// nextBatch moves to the next batch that has records for the reader.
func (p *Page) nextBatch() bool {
	if p.decompressed != nil {
		p.decompressor.PutDecompressBytes(p.decompressed)
		p.decompressed = nil
	}
	for len(p.batches) > 0 {
		raw := p.batches[:batchSize(p.batches)]
		p.batches = p.batches[len(raw):]
		if err := p.batch.ReadFrom(raw); err != nil || p.batch.NumRecords < 0 {
			return p.fail(p.batch.FirstOffset, errMalformed)
		}
		if crc32.Checksum(raw[checkedFrom:], castagnoli) != uint32(p.batch.CRC) {
			return p.fail(p.batch.FirstOffset, errors.New("their checksum is wrong"))
		}
		if p.isHidden() || p.batch.NumRecords == 0 {
			continue
		}
		p.records, p.left = p.batch.Records, p.batch.NumRecords
		if codec := kgo.CompressionCodecType(p.batch.Attributes & codecBits); codec != kgo.CodecNone {
			var err error
			if p.decompressed, err = p.decompressor.Decompress(p.records, codec); err != nil {
				return p.fail(p.batch.FirstOffset, err)
			}
			p.records = p.decompressed
		}
		return true
	}
	return false
}

// isHidden tracks aborted transactions, and reports whether the current batch is a control batch or belongs to one of them.
func (p *Page) isHidden() bool {
	b := &p.batch
	for len(p.aborts) > 0 && p.aborts[0].FirstOffset <= b.FirstOffset+int64(b.LastOffsetDelta) {
		p.aborting, p.aborts = append(p.aborting, p.aborts[0].ProducerID), p.aborts[1:]
	}
	if b.Attributes&controlBit == 0 {
		return b.Attributes&transactionalBit != 0 && slices.Contains(p.aborting, b.ProducerID)
	}
	// A marker's key is a version and a type, of two bytes each. The type of an abort is 0.
	var marker Record
	if marker.decode(b.Records) > 0 && len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == 0 {
		p.aborting = slices.DeleteFunc(p.aborting, func(producer int64) bool { return producer == b.ProducerID })
	}
	return true
}

// An decompressor decompresses into buffers that it reuses. It is a kgo.PoolDecompressBytes.
type decompressor struct {
	kgo.Decompressor
	spare sync.Pool
}

func newDecompressor() *decompressor {
	i := &decompressor{}
	i.Decompressor = kgo.DefaultDecompressor(i)
	return i
}

func (i *decompressor) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	if buffer, ok := i.spare.Get().(*[]byte); ok {
		return *buffer
	}
	return nil
}

func (i *decompressor) PutDecompressBytes(buffer []byte) {
	if cap(buffer) > 0 {
		i.spare.Put(new(buffer))
	}
}
