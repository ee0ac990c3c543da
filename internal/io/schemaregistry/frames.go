package schemaregistry

import (
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/sync/singleflight"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// Frame returns the header that precedes each value of a registered schema. For Protobuf, place is the message's index path in its file.
func Frame(id uint32, place ...int) []byte {
	frame, _ := new(sr.ConfluentHeader).AppendEncode(nil, int(id), place) // every uint32 is a valid id
	return frame
}

var errUnframed = errors.New("it does not start with a zero byte and a schema's id")

// Unframe splits a record into the id of its writer's schema and what follows that.
func Unframe(record []byte) (id uint32, rest []byte, err error) {
	var header sr.ConfluentHeader
	number, rest, err := header.DecodeID(record)
	if err != nil {
		return 0, nil, errUnframed
	}
	return uint32(number), rest, nil
}

// MessagePlace splits what follows the id of a Protobuf schema into the message's index path in that file, and the message itself.
func MessagePlace(rest []byte) (place []int, message []byte, err error) {
	const maxNesting = 100
	place, message, err = new(sr.ConfluentHeader).DecodeIndex(rest, maxNesting)
	if err != nil {
		return nil, nil, errors.New("it does not say which of the schema's messages it is")
	}
	return place, message, nil
}

// A Decoder appends the value of a record to a builder, or nothing if it fails. One goroutine uses it, for one batch.
type Decoder = func(record []byte, rows *column.Builder) error

// Writers fetches, compiles and caches the writer's schema of each id that occurs in the records. Goroutines may share it.
type Writers struct {
	Subject Subject
	// Compile returns a factory of decoders for the values of a schema, without their frames.
	Compile func(Schema) (newDecoder func() Decoder, err error)

	// fetching lets concurrent workers share one request, and so in an outage one wait.
	fetching singleflight.Group
	byID     sync.Map
}

// compiled is the result of compiling a schema.
type compiled struct {
	newDecoder func() Decoder
	err        error
}

// find returns the compiled schema of an id. It does not cache a failed lookup, since the id may still be registered later.
func (w *Writers) find(id uint32) compiled {
	found, _, _ := w.fetching.Do(strconv.FormatUint(uint64(id), 10), func() (any, error) {
		if known, ok := w.byID.Load(id); ok {
			return known, nil
		}
		schema, err := w.Subject.ByID(id)
		if err != nil {
			return compiled{err: err}, nil
		}
		newDecoder, err := w.Compile(schema)
		w.byID.Store(id, compiled{newDecoder, err})
		return compiled{newDecoder, err}, nil
	})
	return found.(compiled)
}

func (w *Writers) decoderOf(id uint32) Decoder {
	found := w.find(id)
	if found.err != nil {
		return func([]byte, *column.Builder) error { return found.err }
	}
	return found.newDecoder()
}

// NewDecoder returns a decoder of framed records. If its error matches ErrUnanswered, the record itself may be valid.
func (w *Writers) NewDecoder() Decoder {
	decoders := map[uint32]Decoder{}
	var last Decoder
	var lastID uint32
	return func(record []byte, rows *column.Builder) error {
		id, value, err := Unframe(record)
		if err != nil {
			return err
		}
		if last == nil || id != lastID {
			if decoders[id] == nil {
				decoders[id] = w.decoderOf(id)
			}
			last, lastID = decoders[id], id
		}
		if err := last(value, rows); err != nil {
			return fmt.Errorf("with schema %d, %w", id, err)
		}
		return nil
	}
}
