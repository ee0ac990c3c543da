package main

import (
	"github.com/arrowstream/arrowstream/stores"
	"github.com/arrowstream/arrowstream/stores/azure"
	"github.com/arrowstream/arrowstream/stores/gcs"
	"github.com/arrowstream/arrowstream/stores/hdfs"
	"github.com/arrowstream/arrowstream/stores/s3"
)

// allStores returns every driver. Each is configured by the environment, which it reads only when an address first needs it.
func allStores() []stores.Driver {
	return []stores.Driver{s3.Driver(s3.Options{}), azure.Driver(azure.Options{}), gcs.Driver(gcs.Options{}), hdfs.Driver(hdfs.Options{})}
}
