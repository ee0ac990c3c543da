package arrowipc

import (
	"errors"

	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A Schema is the columns of a file, from which each of its parts can start a Decoder. Goroutines may share it.
type Schema struct {
	data []byte
	at   int64
}

// with lends the schema's table, on a flatbuffer of its own.
func (s Schema) with(read func(table) error) error {
	buffer := &flatbuffer{data: s.data}
	if err := read(table{buffer, s.at}); !buffer.broken {
		return err
	}
	return errors.New("the schema is damaged")
}

// Type returns a struct of the columns.
func (s Schema) Type() (row *types.Type, err error) {
	err = s.with(func(t table) error {
		root, err := readSchema(t)
		if err == nil {
			row, err = root.sqlType("")
		}
		return err
	})
	return row, err
}

// NewDecoder returns a decoder that has read the schema.
func (s Schema) NewDecoder(options Options) (*Decoder, error) {
	d := NewDecoder(options)
	return d, s.with(d.readSchema)
}

// An Outline is what a message's metadata says of its place in a stream.
type Outline struct {
	BodySize int64
	// Schema is nil unless the message is one.
	Schema *Schema
	// A dictionary replaces that of the same ID, unless it is a delta.
	IsDictionary, IsDelta bool
	DictionaryID          int64
}

// ReadOutline looks at a message without decoding it. It may keep metadata.
func ReadOutline(metadata []byte) (Outline, error) {
	buffer := &flatbuffer{data: metadata}
	message := buffer.follow(0)
	version, header := message.scalar(0, 2, 0), message.child(2)
	o := Outline{BodySize: message.scalar(3, 8, 0)}
	switch message.scalar(1, 1, 0) {
	case headerSchema:
		o.Schema = &Schema{metadata, header.at}
	case headerDictionary:
		o.IsDictionary, o.DictionaryID, o.IsDelta = true, header.scalar(0, 8, 0), header.scalar(2, 1, 0) != 0
	}
	if buffer.broken || !header.exists() || o.BodySize < 0 || version < oldestVersion || version > newestVersion {
		return o, errHeader
	}
	return o, nil
}

// A Block is where a message lies in a file. Its metadata's size includes the prefix.
type Block struct{ At, MetadataSize, BodySize int64 }

// End returns where the message ends.
func (b Block) End() int64 { return b.At + b.MetadataSize + b.BodySize }

// A Footer ends a file in Arrow's file format. Its blocks are not checked yet.
type Footer struct {
	Schema                Schema
	Dictionaries, Batches []Block
}

// ReadFooter parses a Footer of File.fbs, and keeps data.
func ReadFooter(data []byte) (Footer, error) {
	buffer := &flatbuffer{data: data}
	root := buffer.follow(0)
	schema := root.child(1)
	footer := Footer{Schema{data, schema.at}, blocks(root.numbers(2, 3)), blocks(root.numbers(3, 3))}
	if buffer.broken || !schema.exists() {
		return Footer{}, errors.New("the footer is damaged")
	}
	return footer, nil
}

func blocks(fields numbers) (all []Block) {
	for len(fields) > 0 {
		all = append(all, Block{fields.next(), int64(int32(fields.next())), fields.next()})
	}
	return all
}
