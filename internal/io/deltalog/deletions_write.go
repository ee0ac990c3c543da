package deltalog

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// WritesDeletionVectors reports whether the table asks writers to mark deleted rows instead of rewriting their files.
func (s *Snapshot) WritesDeletionVectors() bool {
	return s.Metadata.Is("delta.enableDeletionVectors", "true") && slices.Contains(s.Protocol.WriterFeatures, "deletionVectors")
}

// WriteVectors stores bitmaps of deleted rows in one new file. It returns a deletion vector for each, and the file's name.
func (l Log) WriteVectors(ctx context.Context, bitmaps []*roaring.Bitmap) (vectors []*DeletionVector, name string, err error) {
	const formatVersion = 1
	id := uuid.New()
	file := []byte{formatVersion}
	for _, rows := range bitmaps {
		data, err := formatVector(rows)
		if err != nil {
			return nil, "", err
		}
		vectors = append(vectors, &DeletionVector{
			StorageType: "u", PathOrInline: toZ85(id[:]), Offset: new(int32(len(file))),
			SizeInBytes: int32(len(data)), Cardinality: int64(rows.GetCardinality()),
		})
		file = binary.BigEndian.AppendUint32(file, uint32(len(data)))
		file = append(file, data...)
		file = binary.BigEndian.AppendUint32(file, crc32.ChecksumIEEE(data))
	}
	name = "deletion_vector_" + id.String() + ".bin"
	return vectors, name, objstore.Put(ctx, l.Store, name, file)
}

// formatVector is the inverse of parseVector.
func formatVector(rows *roaring.Bitmap) ([]byte, error) {
	const buckets, highBits = 1, 0
	data := binary.LittleEndian.AppendUint32(nil, vectorMagic)
	data = binary.LittleEndian.AppendUint64(data, buckets)
	data = binary.LittleEndian.AppendUint32(data, highBits)
	rows.RunOptimize()
	bitmap, err := rows.ToBytes()
	return append(data, bitmap...), err
}

// toZ85 is the inverse of fromZ85. The length of data must be a multiple of four.
func toZ85(data []byte) string {
	var text []byte
	for word := range slices.Chunk(data, 4) {
		value := binary.BigEndian.Uint32(word)
		for divisor := uint32(85 * 85 * 85 * 85); divisor > 0; divisor /= 85 {
			text = append(text, z85Digits[value/divisor%85])
		}
	}
	return string(text)
}

// WithDeletions returns the action that adds a file again, with another deletion vector. The protocol then requires the number of
// rows that are stored in the file, and a note that the bounds in its statistics may belong to deleted rows.
func (a Add) WithDeletions(vector *DeletionVector, storedRows int64) Action {
	var stats map[string]json.RawMessage
	if a.Stats == nil || json.Unmarshal([]byte(*a.Stats), &stats) != nil || stats == nil {
		stats = map[string]json.RawMessage{}
	}
	stats["numRecords"] = strconv.AppendInt(nil, storedRows, 10)
	stats["tightBounds"] = json.RawMessage("false")
	data, _ := json.Marshal(stats) // every value in it is valid JSON
	a.Stats = new(string(data))
	a.Deletions = vector
	a.DataChange = true
	return Action{Add: &a}
}
