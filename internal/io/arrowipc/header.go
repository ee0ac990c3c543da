package arrowipc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// Field numbers of the tables in Arrow's Message.fbs, Schema.fbs and File.fbs.
// arrow-go's generated accessors are internal to it, so the few fields that we need are listed here.
const (
	messageVersion, messageType, messageHeader, messageBodySize          = 0, 1, 2, 3
	batchRows, batchNodes, batchBuffers, batchCompression, batchVariadic = 0, 1, 2, 3, 4
	dictionaryID, dictionaryBatch, dictionaryIsDelta                     = 0, 1, 2
	schemaFields, schemaMetadata                                         = 1, 2
	fieldName, fieldTypeTag, fieldType                                   = 0, 2, 3
	fieldDictionary, fieldChildren, fieldMetadata                        = 4, 5, 6
	footerSchema, footerDictionaries, footerBatches                      = 1, 2, 3
	compressionCodec, timestampZone, metadataKey, metadataValue          = 0, 1, 0, 1
)

// A table is a FlatBuffers table. The library's accessors panic on an offset that is out of range, so use it under catch.
type table struct{ flatbuffers.Table }

func rootTable(data []byte) table {
	return table{flatbuffers.Table{Bytes: slices.Clip(data), Pos: flatbuffers.GetUOffsetT(data)}}
}

// slot returns a field's position in its vtable.
func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) has(field int) bool { return t.Offset(slot(field)) != 0 }

// follow returns the table that the offset at a position points to.
func (t table) follow(at flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(at)}}
}

// child returns the table in a required field.
func (t table) child(field int) table {
	if !t.has(field) {
		panic("a required table is missing")
	}
	return t.follow(t.Pos + flatbuffers.UOffsetT(t.Offset(slot(field))))
}

// vector returns the position and length of a vector or string whose elements have the given width.
func (t table) vector(field, width int) (at flatbuffers.UOffsetT, length int) {
	offset := flatbuffers.UOffsetT(t.Offset(slot(field)))
	if offset == 0 {
		return 0, 0
	}
	at, length = t.Vector(offset), t.VectorLen(offset)
	if length > len(t.Bytes[at:])/width {
		panic("a vector is longer than the message")
	}
	return at, length
}

// int64s returns the words of a vector whose elements each consist of that many 64-bit words.
func (t table) int64s(field, wordsEach int) []int64 {
	at, length := t.vector(field, 8*wordsEach)
	words := make([]int64, length*wordsEach)
	for i := range words {
		words[i] = t.GetInt64(at + flatbuffers.UOffsetT(8*i))
	}
	return words
}

// catch runs library code that reports malformed input by panicking, and turns a panic into an error that wraps cause.
func catch(cause error, run func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%w (%.200v)", cause, r)
		}
	}()
	return run()
}

var errHeader = errors.New("the message's header is not Arrow IPC of version 4 or 5")

// A Header is what a message's metadata says about the message's place in a stream.
type Header struct {
	BodySize int64
	// Schema is nil unless the message is a schema.
	Schema *Schema
	// A dictionary replaces the one with the same ID, unless it is a delta, which is appended to it.
	IsDictionary, IsDelta bool
	DictionaryID          int64

	// batch is the RecordBatch table of a record batch or a dictionary.
	batch table
}

// ReadHeader identifies a message without decoding it. The result refers to metadata.
func ReadHeader(metadata []byte) (h Header, err error) {
	err = catch(errHeader, func() error {
		message := rootTable(metadata)
		version := ipc.MetadataVersion(message.GetInt16Slot(slot(messageVersion), 0))
		h.BodySize = message.GetInt64Slot(slot(messageBodySize), 0)
		if version < ipc.MetadataV4 || version > ipc.MetadataV5 || h.BodySize < 0 {
			return errHeader
		}
		content := message.child(messageHeader)
		switch ipc.MessageType(message.GetByteSlot(slot(messageType), 0)) {
		case ipc.MessageSchema:
			h.Schema = &Schema{content}
		case ipc.MessageDictionaryBatch:
			h.IsDictionary = true
			h.IsDelta = content.GetBoolSlot(slot(dictionaryIsDelta), false)
			h.DictionaryID = content.GetInt64Slot(slot(dictionaryID), 0)
			h.batch = content.child(dictionaryBatch)
		case ipc.MessageRecordBatch:
			h.batch = content
		default:
			return errors.New("the message is neither a record batch nor a dictionary")
		}
		return nil
	})
	return h, err
}

// finishMessage completes the metadata of a message whose content is already in the builder.
func finishMessage(b *flatbuffers.Builder, kind ipc.MessageType, content flatbuffers.UOffsetT) []byte {
	b.StartObject(messageHeader + 1)
	b.PrependInt16Slot(messageVersion, int16(ipc.MetadataV5), 0)
	b.PrependByteSlot(messageType, byte(kind), 0)
	b.PrependUOffsetTSlot(messageHeader, content, 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes()
}

// A Block is the position of a message in a file. MetadataSize includes the message's eight-byte prefix.
type Block struct{ At, MetadataSize, BodySize int64 }

// End returns where the message ends.
func (b Block) End() int64 { return b.At + b.MetadataSize + b.BodySize }

// A Footer ends a file in Arrow's file format. The caller must check its blocks against the file.
type Footer struct {
	Schema                Schema
	Dictionaries, Batches []Block
}

// ReadFooter lists a file's blocks, which ipc.FileReader does not reveal. The result refers to data.
func ReadFooter(data []byte) (footer Footer, err error) {
	err = catch(errors.New("the footer is damaged"), func() error {
		root := rootTable(data)
		footer = Footer{Schema{root.child(footerSchema)}, blocks(root, footerDictionaries), blocks(root, footerBatches)}
		return nil
	})
	return footer, err
}

func blocks(footer table, field int) (all []Block) {
	for words := range slices.Chunk(footer.int64s(field, 3), 3) {
		all = append(all, Block{At: words[0], MetadataSize: int64(int32(words[1])), BodySize: words[2]})
	}
	return all
}
