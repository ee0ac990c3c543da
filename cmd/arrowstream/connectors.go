package main

import (
	"io"
	"slices"

	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/avro"
	"github.com/arrowstream/arrowstream/sinks/console"
	deltasink "github.com/arrowstream/arrowstream/sinks/delta"
	flightsink "github.com/arrowstream/arrowstream/sinks/flight"
	kafkasink "github.com/arrowstream/arrowstream/sinks/kafka"
	"github.com/arrowstream/arrowstream/sinks/memtable"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	postgressink "github.com/arrowstream/arrowstream/sinks/postgres"
	"github.com/arrowstream/arrowstream/sinks/textfile"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/delta"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/sources/flight"
	"github.com/arrowstream/arrowstream/sources/kafka"
	"github.com/arrowstream/arrowstream/sources/kinesis"
	"github.com/arrowstream/arrowstream/sources/postgres"
	"github.com/arrowstream/arrowstream/sources/rate"
	"github.com/arrowstream/arrowstream/sources/socket"
	"github.com/arrowstream/arrowstream/sources/statestore"
)

func allSources() []sources.Connector {
	return slices.Concat(files.Connectors(), rate.Connectors(), postgres.Connectors(), []sources.Connector{
		delta.Connector(), flight.Connector(), kafka.Connector(), kinesis.Connector(), socket.Connector(), statestore.Connector(),
	})
}

func allSinks(screen io.Writer) []sinks.Connector {
	return slices.Concat(textfile.Connectors(), postgressink.Connectors(), []sinks.Connector{
		avro.Connector(), console.Connector(screen), deltasink.Connector(), flightsink.Connector(), kafkasink.Connector(),
		memtable.Connector(), noop.Connector(), parquet.Connector(),
	})
}
