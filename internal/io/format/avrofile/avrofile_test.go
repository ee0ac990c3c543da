package avrofile

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// Package avro also reads files that another library has written. Here they are built by hand, so that they can be wrong.

const (
	marker   = "0123456789abcdef"
	idSchema = `{"type": "record", "name": "R", "fields": [{"name": "id", "type": "int"}]}`
)

func appendSized(buf []byte, data string) []byte {
	return append(binary.AppendVarint(buf, int64(len(data))), data...)
}

// fileOf returns a container file in which each block holds one record.
func fileOf(schema, codec string, blocks ...string) []byte {
	file := binary.AppendVarint([]byte(magic), 2)
	for _, text := range []string{"avro.schema", schema, "avro.codec", codec} {
		file = appendSized(file, text)
	}
	file = append(append(file, 0), marker...)
	for _, block := range blocks {
		file = append(appendSized(binary.AppendVarint(file, 1), block), marker...)
	}
	return file
}

func read(t *testing.T, file []byte) ([]string, error) {
	return formattest.Read(NewReader(formattest.Scan(t, formattest.Schema(t, "ID BIGINT, other STRING"))), formattest.File(file))
}

func snappyBlock(record string, checksum uint32) string {
	return string(binary.BigEndian.AppendUint32(s2.EncodeSnappy(nil, []byte(record)), checksum))
}

func TestBlocksAreReadInTheTablesTypes(t *testing.T) {
	const one, two = "\x02", "\x04"
	checksum := func(record string) uint32 { return crc32.ChecksumIEEE([]byte(record)) }
	for _, file := range [][]byte{
		fileOf(idSchema, "null", one, two),
		fileOf(idSchema, "snappy", snappyBlock(one, checksum(one)), snappyBlock(two, checksum(two))),
	} {
		rows, err := read(t, file)
		check.OK(t, err)
		if !slices.Equal(rows, []string{"[1,null]", "[2,null]"}) {
			t.Errorf("got %v", rows)
		}
	}
}

func TestMalformedFilesAreRefused(t *testing.T) {
	valid := fileOf(idSchema, "null", "\x02")
	for want, file := range map[string][]byte{
		"not an Avro container file":  []byte("id\n1\n"),
		`the codec "xz"`:              fileOf(idSchema, "xz"),
		"rows must be records":        fileOf(`"int"`, "null"),
		"its checksum is wrong":       fileOf(idSchema, "snappy", snappyBlock("\x02", 7)),
		"more bytes than its records": fileOf(idSchema, "null", "\x02\x02"),
		"ends too soon":               valid[:len(valid)-1],
		"sync marker does not follow": append(bytes.Clone(valid[:len(valid)-markerBytes]), strings.ToUpper(marker)...),
	} {
		_, err := read(t, file)
		formattest.Unreadable(t, err)
		check.Error(t, err, want)
	}
}
