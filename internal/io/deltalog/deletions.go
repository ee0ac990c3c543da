package deltalog

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/arrowstream/arrowstream/internal/io/format"
)

// A DeletionVector locates the bitmap of a file's deleted rows.
type DeletionVector struct {
	StorageType  string `json:"storageType" sql:"storageType"`
	PathOrInline string `json:"pathOrInlineDv" sql:"pathOrInlineDv"`
	Offset       *int32 `json:"offset,omitempty" sql:"offset"`
	SizeInBytes  int32  `json:"sizeInBytes" sql:"sizeInBytes"`
	Cardinality  int64  `json:"cardinality" sql:"cardinality"`
}

const (
	vectorMagic = 1681511377
	z85Digits   = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
)

var errDamagedVector = errors.New("it is damaged")

// offset returns where the vector starts in its file. The default is just after the file's version byte.
func (v *DeletionVector) offset() int64 {
	if v.Offset == nil {
		return 1
	}
	return int64(*v.Offset)
}

// URI returns the vector's file as the log would name it, or "" if it is inline.
func (v *DeletionVector) URI() (string, error) {
	const uuidLength = 20 // in Z85
	switch prefix := len(v.PathOrInline) - uuidLength; {
	case v.StorageType == "i":
		return "", nil
	case v.StorageType == "p":
		return v.PathOrInline, nil
	case v.StorageType == "u" && prefix >= 0:
		if id, ok := fromZ85(v.PathOrInline[prefix:]); ok {
			name := fmt.Sprintf("deletion_vector_%x-%x-%x-%x-%x.bin", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
			return Escape(path.Join(v.PathOrInline[:prefix], name)), nil
		}
	}
	return "", fmt.Errorf("the deletion vector %q of storage type %q cannot be found", v.PathOrInline, v.StorageType)
}

func fromZ85(text string) (data []byte, ok bool) {
	var word uint32
	for i := range len(text) {
		digit := strings.IndexByte(z85Digits, text[i])
		if digit < 0 {
			return nil, false
		}
		word = word*85 + uint32(digit)
		if i%5 == 4 {
			data, word = binary.BigEndian.AppendUint32(data, word), 0
		}
	}
	return data, len(text)%5 == 0
}

// deleted loads a deletion vector, and checks it against its stated cardinality.
func (l Log) deleted(ctx context.Context, v *DeletionVector) (*roaring.Bitmap, error) {
	uri, err := v.URI()
	if err != nil {
		return nil, err
	}
	data, ok := fromZ85(v.PathOrInline)
	if uri != "" {
		data, err = l.readVector(ctx, uri, v)
	} else if !ok {
		err = errDamagedVector
	}
	if err != nil {
		return nil, err
	}
	rows, err := parseVector(data)
	if err == nil && int64(rows.GetCardinality()) != v.Cardinality {
		err = errDamagedVector
	}
	return rows, err
}

// readVector reads a vector's bytes from its file, and verifies the size before them and the checksum after them.
func (l Log) readVector(ctx context.Context, uri string, v *DeletionVector) ([]byte, error) {
	store, name, err := l.resolve(ctx, uri)
	if err != nil {
		return nil, err
	}
	file, err := store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // nothing was written
	size := int64(v.SizeInBytes)
	if size < 0 || v.offset() < 0 || v.offset()+4+size+4 > file.Size() {
		return nil, errDamagedVector
	}
	framed := make([]byte, 4+size+4)
	if err := format.ReadAt(file, framed, v.offset()); err != nil {
		return nil, err
	}
	data := framed[4 : 4+size]
	if int64(binary.BigEndian.Uint32(framed)) != size || binary.BigEndian.Uint32(framed[4+size:]) != crc32.ChecksumIEEE(data) {
		return nil, errDamagedVector
	}
	return data, nil
}

// parseVector parses a 64-bit Roaring bitmap in the portable format. It supports only the first bucket, which covers 4 billion rows.
func parseVector(data []byte) (*roaring.Bitmap, error) {
	var header struct {
		Magic   uint32
		Buckets uint64
	}
	rows, from := roaring.New(), bytes.NewReader(data)
	if binary.Read(from, binary.LittleEndian, &header) != nil || header.Magic != vectorMagic {
		return nil, errDamagedVector
	}
	if header.Buckets == 0 {
		return rows, nil
	}
	var high uint32
	if binary.Read(from, binary.LittleEndian, &high) != nil || header.Buckets > 1 || high != 0 {
		return nil, errors.New("it has rows past the 4 billionth")
	}
	if _, err := rows.ReadFrom(from); err != nil {
		return nil, errDamagedVector
	}
	return rows, nil
}
