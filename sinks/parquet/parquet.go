// Package parquet writes a query's rows to a folder of Parquet files, exactly once.
//
// The folder needs no log to be read: it never shows a partial file, and never
// the same rows twice. The files of one micro-batch appear one by one.
package parquet

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
	"github.com/arrowstream/arrowstream/sinks/internal/filesink"
)

// A Sink appends to a folder. Each worker with rows writes one file for each micro-batch and partition.
type Sink struct {
	// Path is the folder, which is created if need be.
	Path string `option:"path"`
	// Compression is snappy, zstd, gzip or none. Empty means snappy.
	Compression string `option:"compression"`
	// PartitionBy names the columns that go into folders' names, as in day=2024-01-31, and not into the files.
	PartitionBy []string `option:"partitionBy"`
	// MaxRecordsPerFile is the maximum number of rows in a file. Zero means no limit.
	MaxRecordsPerFile int64 `option:"maxRecordsPerFile" zero:"allowed"`
	// Shared lets a new stream write to a folder that holds another's output. That is
	// otherwise refused, since it usually means a lost checkpoint and rows written twice.
	Shared bool `option:"shared"`
}

// Connector lets SQL say USING parquet for a sink.
func Connector() sinks.Connector {
	return sinks.Connector{Name: "parquet", New: func() sinks.Sink { return &Sink{} }}
}

// Describe checks the options, and that Parquet can hold the schema's types.
func (s Sink) Describe(ctx context.Context, schema *arrow.Schema) (sinks.Description, error) {
	to, err := s.folder(ctx, schema)
	return filesink.Describe("parquet", s.Path, to), err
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
	files, err := fanout.Check(ctx, "parquet", s.Path, schema, s.PartitionBy, s.MaxRecordsPerFile)
	if err != nil {
		return filesink.Folder{}, err
	}
	extension, err := files.UseParquet(s.Compression)
	return filesink.Folder{Options: files, Extension: extension, Shared: s.Shared}, err
}
