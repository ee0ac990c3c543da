// Package arrowstream is Apache Spark Structured Streaming for one machine, on Apache Arrow.
//
// A Session makes DataFrames, from a source or from SQL. A DataFrame describes a
// query, and a Writer starts it:
//
//	session := arrowstream.NewSession(arrowstream.Options{})
//	clicks := files.Source{Format: files.JSON, Path: "clicks", Schema: "user STRING, ts TIMESTAMP"}
//	query, err := session.ReadStream(clicks).
//		WithWatermark("ts", 10*time.Minute).
//		GroupBy(fn.Window(fn.Col("ts"), 5*time.Minute), fn.Col("user")).
//		Count().
//		WriteStream(parquet.Sink{Path: "out"}).
//		Checkpoint("checkpoint").
//		Start(ctx)
//
// A query gives the rows that Spark 4.1 would, in the same micro-batches,
// whatever the number of workers and across restarts. The package never exits
// or keeps global state, and its warnings go to log/slog.
package arrowstream
