package objstore

import (
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/shared"
)

// A Driver serves the addresses of one kind of remote store. It is safe for concurrent use.
type Driver struct {
	schemes []string
	connect Connect

	mu sync.Mutex
	// connected caches one client for each scheme and authority, so that credentials and connections are reused.
	connected map[string]Folders
}

// Connect opens a client for the authority of an address, such as a bucket.
type Connect func(ctx context.Context, scheme, authority string) (Folders, error)

// Folders returns the store below a path, which has no slash at either end.
type Folders func(path string) Store

// NewDriver returns the driver of some schemes.
func NewDriver(connect Connect, schemes ...string) *Driver {
	return &Driver{schemes: schemes, connect: connect, connected: map[string]Folders{}}
}

// sessionDrivers are the drivers that At knows.
type sessionDrivers []*Driver

// SetDrivers gives a session its drivers, before any connector uses the session's values.
func SetDrivers(values *shared.Values, drivers ...*Driver) {
	*shared.Get[sessionDrivers](values) = drivers
}

// WithDrivers returns a context that belongs to no session, and in which At knows the given drivers.
func WithDrivers(ctx context.Context, drivers ...*Driver) context.Context {
	values := &shared.Values{}
	SetDrivers(values, drivers...)
	return shared.With(ctx, shared.Environment{Values: values})
}

// At returns the store at an address. Nothing is created until something is written.
func At(ctx context.Context, address string) (Store, error) {
	scheme, rest, remote := strings.Cut(address, "://")
	if !remote {
		return Local(address), nil
	}
	scheme = strings.ToLower(scheme)
	if scheme == "file" {
		return Local(rest), nil
	}
	if secret.MatchString(rest) {
		return nil, BadAddress("the %s:// address seems to hold a password or a signature, which logs would show", scheme).
			WithHint("leave it out, and give credentials in the environment")
	}
	drivers := *shared.Of[sessionDrivers](ctx)
	served := map[string]*Driver{}
	for _, driver := range slices.Backward(drivers) {
		for i := 0; driver != nil && i < len(driver.schemes); i++ {
			served[driver.schemes[i]] = driver
		}
	}
	if served[scheme] == nil {
		return nil, unserved(scheme, slices.Sorted(maps.Keys(served)))
	}
	authority, path, _ := strings.Cut(rest, "/")
	path = strings.Trim(path, "/")
	for part := range strings.SplitSeq(path, "/") {
		if path != "" && (part == "" || part == "." || part == "..") {
			return nil, BadAddress("the address %s has an empty, . or .. part", address).WithHint("write its path out plainly")
		}
	}
	folders, err := served[scheme].folders(ctx, scheme, authority)
	if err != nil {
		return nil, err
	}
	return Retrying(folders(path), Policy{}), nil
}

// Title names the data at an address, as in json[in]. Checkpoints identify sources and sinks by it, so it is the same for in/ and ./in.
func Title(format, address string) string {
	switch scheme, rest, remote := strings.Cut(address, "://"); {
	case remote && strings.EqualFold(scheme, "file"):
		return Title(format, rest)
	case remote:
		address = strings.ToLower(scheme) + "://" + strings.TrimRight(rest, "/")
	case address != "":
		address = filepath.ToSlash(filepath.Clean(address))
	}
	return format + "[" + address + "]"
}

// secret matches "key:password@host", where the password may hold a slash, and a signed address.
var secret = regexp.MustCompile(`^[^/@]*:[^/]*@|^[^/@\[]*:[0-9]*[^/0-9].*@|(?i)[?&](sig|x-amz-[a-z-]+|x-goog-[a-z-]+|access_token)=`)

func (d *Driver) folders(ctx context.Context, scheme, authority string) (Folders, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := scheme + "://" + authority
	if d.connected[key] == nil {
		folders, err := d.connect(ctx, scheme, authority)
		if err != nil {
			return nil, err
		}
		d.connected[key] = folders
	}
	return d.connected[key], nil
}

// BadAddress returns the error for an address that no store could serve as it is written.
func BadAddress(format string, args ...any) *fault.Error {
	return fault.Invalid(fault.Position{}, "", format, args...)
}

// packages names the package of each scheme, for a program that has not linked it.
var packages = map[string]string{
	"s3": "s3", "s3a": "s3", "abfss": "azure", "abfs": "azure", "wasbs": "azure", "az": "azure", "gs": "gcs", "hdfs": "hdfs",
}

func unserved(scheme string, served []string) error {
	err := BadAddress("no store serves %s:// addresses", scheme)
	if name, ok := packages[scheme]; ok {
		return err.WithHint("import github.com/arrowstream/arrowstream/stores/%s, and list its Driver in the session's Options.Stores", name)
	}
	return err.WithHint("give a folder on this machine, or an address that starts with %s://", strings.Join(append(served, "file"), "://, "))
}
