// Package stores names the drivers of remote storage; its subpackages make them.
//
// A session that lists a driver in its options takes that driver's addresses
// wherever it takes a folder: for checkpoints, file sources and file sinks.
package stores

import "github.com/arrowstream/arrowstream/internal/io/objstore"

// A Driver serves the addresses of one kind of store, such as s3://. It
// connects when first used. Sessions may share one, and so its connections.
type Driver = *objstore.Driver
