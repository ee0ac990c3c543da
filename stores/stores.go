// Package stores defines the drivers for remote storage; its subpackages provide them.
//
// A session that lists a driver in its options accepts that driver's addresses
// wherever it accepts a folder: for checkpoints, file sources and file sinks.
package stores

import "github.com/arrowstream/arrowstream/internal/io/objstore"

// A Driver serves the addresses of one kind of store, such as s3://. It
// connects when first used. Sessions may share one, and so its connections.
type Driver = *objstore.Driver
