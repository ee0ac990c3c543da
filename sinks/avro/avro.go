// Package avro writes a query's rows to a folder of Avro container files, exactly once.
//
// The folder needs no log to be read: it never shows a partial file, and never
// the same rows twice. The files of one micro-batch appear one by one.
package avro

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/io/format/avrofile"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
	"github.com/arrowstream/arrowstream/sinks/internal/filesink"
)

// A Sink appends to a folder. Each worker with rows writes one file for each micro-batch and partition.
type Sink struct {
	// Path is the folder, which is created if need be.
	Path string `option:"path"`
	// Compression is snappy, deflate, zstandard or uncompressed. Empty means snappy.
	Compression string `option:"compression"`
	// RecordName and RecordNamespace name the type of the files' records. An empty name means topLevelRecord.
	RecordName      string `option:"recordName"`
	RecordNamespace string `option:"recordNamespace" zero:"allowed"`
	// PartitionBy names the columns that go into folders' names, as in day=2024-01-31, and not into the files.
	PartitionBy []string `option:"partitionBy"`
	// MaxRecordsPerFile is the maximum number of rows in a file. Zero means no limit.
	MaxRecordsPerFile int64 `option:"maxRecordsPerFile" zero:"allowed"`
	// Shared lets a new stream write to a folder that holds another's output. That is
	// otherwise refused, since it usually means a lost checkpoint and rows written twice.
	Shared bool `option:"shared"`
}

// Connector lets SQL say USING avro for a sink.
func Connector() sinks.Connector {
	return sinks.Connector{Name: "avro", New: func() sinks.Sink { return &Sink{} }}
}

// codecs has Avro's name for each value of the option compression.
var codecs = map[string]string{
	"snappy": "snappy", "deflate": "deflate", "zstandard": "zstandard", "zstd": "zstandard", "uncompressed": "null", "none": "null",
}

// Describe checks the options, and that Avro can hold the schema's names and types.
func (s Sink) Describe(ctx context.Context, schema *arrow.Schema) (sinks.Description, error) {
	to, err := s.folder(ctx, schema)
	return filesink.Describe("avro", s.Path, to), err
}

// Open starts one run of a query.
func (s Sink) Open(ctx context.Context, request sinks.Request) (sinks.Writer, error) {
	to, err := s.folder(ctx, request.Schema)
	if err != nil {
		return nil, err
	}
	return filesink.Open(ctx, to, request)
}

func (s Sink) folder(ctx context.Context, schema *arrow.Schema) (filesink.Folder, error) {
	files, err := fanout.Check(ctx, "avro", s.Path, schema, s.PartitionBy, s.MaxRecordsPerFile)
	if err != nil {
		return filesink.Folder{}, err
	}
	codec, err := fanout.Compression("Avro", cmp.Or(s.Compression, "snappy"), codecs)
	if err != nil {
		return filesink.Folder{}, err
	}
	name := cmp.Or(s.RecordName, "topLevelRecord")
	if s.RecordNamespace != "" {
		name = s.RecordNamespace + "." + name
	}
	layout, err := avrofile.NewLayout(files.Layout.Stored, name, codec)
	files.NewEncoder = func() (fanout.Encoder, error) { return layout.NewWriter(), nil }
	return filesink.Folder{Options: files, Extension: ".avro", Shared: s.Shared}, err
}
