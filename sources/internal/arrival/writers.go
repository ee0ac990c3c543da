package arrival

// A Use says whether any process has a file open for writing.
type Use int

// The uses of a file.
const (
	// Unknown is the answer of a system or a file system that cannot tell.
	Unknown Use = iota
	Closed
	OpenForWriting
)
