package arrowipc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/arrowstream/arrowstream/internal/base/types"
)

// Limits on a schema.
const (
	maxDepth     = 32
	maxFields    = 10_000
	maxNameBytes = 1024
	// maxSharedBytes is how much larger than the message its custom metadata may become when shared entries are copied.
	maxSharedBytes = 16 << 20
)

// A Schema is the undecoded schema of a file or a stream. Goroutines may share it, and each start a Decoder from it.
type Schema struct{ table table }

// Type returns a struct of the columns.
func (s Schema) Type() (*types.Type, error) {
	root, err := s.decode()
	if err != nil {
		return nil, err
	}
	return root.sqlType("")
}

// NewDecoder returns a decoder that has read the schema.
func (s Schema) NewDecoder(options Options) (*Decoder, error) {
	d := NewDecoder(options)
	return d, d.readSchema(s)
}

// A field is a column of the stream, or a nested part of one.
type field struct {
	name string
	// dt is the type of the values, even if they are dictionary-encoded. An extension type is replaced by its storage type.
	dt       arrow.DataType
	children []*field
	// index is the type of the dictionary indices, or nil if the field has no dictionary.
	index      arrow.DataType
	dictionary int64
	// skipped is set if the table has no such column.
	skipped bool
}

func (f *field) usesDictionary(id int64) bool {
	if f.index != nil && f.dictionary == id {
		return true
	}
	return slices.ContainsFunc(f.children, func(child *field) bool { return child.usesDictionary(id) })
}

var errSchema = errors.New("the schema is damaged")

// decode has arrow-go parse the schema, and returns a struct of the columns.
func (s Schema) decode() (*field, error) {
	root := new(field)
	err := catch(errSchema, func() error {
		// A footer's schema is not in a message, so the table is always put into a new one.
		const lengthPrefix = 4
		b := flatbuffers.NewBuilder(len(s.table.Bytes) + 64)
		start := b.CreateByteVector(s.table.Bytes) - lengthPrefix
		metadata := finishMessage(b, ipc.MessageSchema, start-s.table.Pos)

		guard := schemaGuard{metadataBytes: len(metadata) + maxSharedBytes}
		schema := rootTable(metadata).child(messageHeader)
		if err := guard.checkMetadata(schema, schemaMetadata); err != nil {
			return err
		}
		if err := guard.checkFields(root, schema, schemaFields, 1); err != nil {
			return err
		}
		reader, err := ipc.NewReaderFromMessageReader(&oneMessage{metadata: metadata}, ipc.WithEnsureNativeEndian(false))
		if err != nil {
			return fmt.Errorf("%w (%w)", errSchema, err)
		}
		if !reader.Schema().IsNativeEndian() {
			return errors.New("the stream is big-endian")
		}
		return root.setType(arrow.StructOf(reader.Schema().Fields()...))
	})
	return root, err
}

// A schemaGuard checks a schema's size before arrow-go parses it. arrow-go allocates by the counts in a schema without
// checking them, and not through its allocator. Fields can also share children and strings, so even a small message can
// expand without bound. On its way, the guard collects the dictionary IDs, which arrow-go does not reveal.
type schemaGuard struct {
	fields        int // seen so far
	metadataBytes int // still allowed
}

// Tags of the union Type in Schema.fbs, for the two types that hold a vector.
const tagTimestamp, tagUnion = 10, 14

// checkFields checks the vector of fields in t, and adds them to parent without their types.
func (g *schemaGuard) checkFields(parent *field, t table, vector, depth int) error {
	at, count := t.vector(vector, flatbuffers.SizeUOffsetT)
	g.fields += count
	if g.fields > maxFields || depth > maxDepth && count > 0 {
		return fmt.Errorf("the schema has more than %d fields, or nests more than %d deep", maxFields, maxDepth)
	}
	for i := range flatbuffers.UOffsetT(count) {
		child := new(field)
		parent.children = append(parent.children, child)
		if err := g.checkField(child, t.follow(at+i*flatbuffers.SizeUOffsetT), depth); err != nil {
			return err
		}
	}
	return nil
}

func (g *schemaGuard) checkField(f *field, t table, depth int) error {
	at, length := t.vector(fieldName, 1)
	if length > maxNameBytes {
		return fmt.Errorf("a column's name has more than %d bytes", maxNameBytes)
	}
	f.name = string(t.Bytes[at:][:length])
	switch t.GetByteSlot(slot(fieldTypeTag), 0) {
	case tagUnion:
		return f.unsupported()
	case tagTimestamp:
		if _, length := t.child(fieldType).vector(timestampZone, 1); length > maxNameBytes {
			return fmt.Errorf("the time zone of column %q has more than %d bytes", f.name, maxNameBytes)
		}
	}
	if t.has(fieldDictionary) {
		encoding := t.child(fieldDictionary)
		f.dictionary = encoding.GetInt64Slot(slot(dictionaryID), 0)
	}
	if err := g.checkMetadata(t, fieldMetadata); err != nil {
		return err
	}
	return g.checkFields(f, t, fieldChildren, depth+1)
}

func (g *schemaGuard) checkMetadata(t table, vector int) error {
	const entryBytes = 32 // two string headers
	at, count := t.vector(vector, flatbuffers.SizeUOffsetT)
	for i := range flatbuffers.UOffsetT(count) {
		entry := t.follow(at + i*flatbuffers.SizeUOffsetT)
		_, key := entry.vector(metadataKey, 1)
		_, value := entry.vector(metadataValue, 1)
		g.metadataBytes -= entryBytes + key + value
		if g.metadataBytes < 0 {
			return fmt.Errorf("the schema's custom metadata expands by more than %d MiB", maxSharedBytes>>20)
		}
	}
	return nil
}

// setType gives f and its children the types that arrow-go has parsed.
func (f *field) setType(dt arrow.DataType) error {
	var children []arrow.Field
	switch dt := dt.(type) {
	case arrow.ExtensionType:
		return f.setType(dt.StorageType())
	case *arrow.DictionaryType:
		f.index = dt.IndexType
		return f.setType(dt.ValueType)
	case *arrow.ListViewType, *arrow.LargeListViewType, *arrow.RunEndEncodedType:
		return f.unsupported()
	case arrow.NestedType:
		if f.index != nil {
			return f.unsupported()
		}
		children = dt.Fields()
	}
	if len(children) != len(f.children) {
		return errSchema
	}
	f.dt = dt
	for i, child := range f.children {
		if err := child.setType(children[i].Type); err != nil {
			return err
		}
	}
	return nil
}

func (f *field) unsupported() error {
	return fmt.Errorf("column %q is a union, a list view, run-end encoded or a dictionary of nested values", f.name)
}
