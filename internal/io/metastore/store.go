package metastore

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

const (
	// Folder holds the catalog within the warehouse. The dot keeps any table from having that name.
	Folder = "_arrowstream.catalog"
	// formatVersion is the version of the stored form. A catalog with a higher one is refused.
	formatVersion = 1
	// keptVersions is how many versions keep their content. Older ones are emptied but never deleted,
	// since a slow writer could otherwise take a number again, and believe that it had committed.
	keptVersions = 10
	// defaultLease is how long a claim holds after the last sign of life from its owner.
	defaultLease = 10 * time.Second
)

// A Store is the catalog of one warehouse. It is safe for concurrent use.
type Store struct {
	files objstore.Store
	lease time.Duration
}

// New returns the catalog of the warehouse at the root of a store. It touches no file.
func New(warehouse objstore.Store) *Store { return &Store{files: warehouse, lease: defaultLease} }

// A Change edits a copy of the newest state. It is called again whenever another writer has committed first.
type Change func(*State) error

// ErrUnchanged is returned by a Change that finds nothing to do. Nothing is then written, and the operation succeeds.
var ErrUnchanged = errors.New("the catalog needs no change")

// A version is the content of one file of the catalog.
type version struct {
	Format int `json:"format"`
	// Commit is random. It lets a writer recognize its own file after a store's answer has been lost.
	Commit string `json:"commit"`
	State

	number int64
}

func versionName(number int64) string { return fmt.Sprintf("%s/%020d.json", Folder, number) }

// Load returns the newest state. A warehouse that has no catalog has an empty one.
func (s *Store) Load(ctx context.Context) (*State, error) {
	latest, err := s.latest(ctx)
	if err != nil {
		return nil, err
	}
	return &latest.State, nil
}

func (s *Store) latest(ctx context.Context) (*version, error) {
	for emptied := int64(-1); ; {
		number, err := s.latestNumber(ctx)
		if err != nil || number < 0 {
			return &version{number: -1}, err
		}
		data, err := objstore.Get(ctx, s.files, versionName(number))
		if err != nil {
			return nil, s.failed(err)
		}
		// Other writers may have moved on since the listing, and emptied this version.
		if len(data) > 0 || number == emptied {
			return s.decode(number, data)
		}
		emptied = number
	}
}

// latestNumber returns -1 if there is no version.
func (s *Store) latestNumber(ctx context.Context) (int64, error) {
	entries, err := s.files.List(ctx, Folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return 0, s.failed(err)
	}
	latest := int64(-1)
	for _, entry := range entries {
		number, err := strconv.ParseInt(strings.TrimSuffix(entry.Name, ".json"), 10, 64)
		if err == nil && versionName(number) == Folder+"/"+entry.Name {
			latest = max(latest, number)
		}
	}
	return latest, nil
}

func (s *Store) decode(number int64, data []byte) (*version, error) {
	at := fault.Position{File: s.files.Locate(versionName(number))}
	v := &version{number: number}
	var header struct{ Format int }
	err := json.Unmarshal(data, &header)
	if err == nil && header.Format > formatVersion {
		return nil, fault.At(at, fault.Failed("", "the catalog has format %d, and this release reads up to %d", header.Format, formatVersion).
			WithHint("use the release that wrote it, or a later one"))
	}
	if err == nil {
		err = json.Unmarshal(data, v)
	}
	if err == nil {
		err = v.validate()
	}
	if err != nil {
		return nil, fault.At(at, fault.Failed("", "the catalog is damaged: %w", err).
			WithHint("restore the file from a backup, or delete it to go back to the version before it"))
	}
	return v, nil
}

// validate refuses a version that could lead to the deletion of anything but a table's or a database's folder.
func (v *version) validate() error {
	if v.Format < 1 {
		return errors.New("it names no format")
	}
	for database := range v.Databases {
		if !IsValidName(database) {
			return fmt.Errorf("%q is not a valid name", database)
		}
	}
	for folder, claim := range v.Claims {
		if err := claim.validate(folder); err != nil {
			return err
		}
	}
	return nil
}

// commit writes the next version. It returns the error of change, ErrUnchanged included.
func (s *Store) commit(ctx context.Context, change Change) error {
	for conflicts := 0; ; conflicts++ {
		latest, err := s.latest(ctx)
		if err != nil {
			return err
		}
		state := latest.Clone()
		if err := change(state); err != nil {
			return err
		}
		written, err := s.write(ctx, &version{Format: formatVersion, Commit: rand.Text(), State: *state, number: latest.number + 1})
		if written || err != nil {
			return err
		}
		// Each conflict means that another writer has made progress, so there is no need to give up.
		if err := sleep(ctx, mathrand.N(time.Millisecond<<min(conflicts, 6))); err != nil {
			return err
		}
	}
}

// write returns false if another writer has taken the version's number.
func (s *Store) write(ctx context.Context, v *version) (bool, error) {
	data, err := json.MarshalIndent(v, "", " ")
	if err != nil {
		return false, err
	}
	err = objstore.PutNew(ctx, s.files, versionName(v.number), data)
	if errors.Is(err, fs.ErrExist) {
		var found []byte
		found, err = objstore.Get(ctx, s.files, versionName(v.number))
		if err == nil && !bytes.Equal(found, data) {
			return false, nil
		}
	}
	if err != nil {
		return false, s.failed(err)
	}
	if v.number >= keptVersions {
		_ = objstore.Put(ctx, s.files, versionName(v.number-keptVersions), nil) // A failure costs only space.
	}
	return true, nil
}

func (s *Store) failed(cause error) error {
	if cause == nil {
		return nil
	}
	return fault.Failed("", "cannot use the warehouse %s: %w", s.files.Locate(""), cause).
		WithHint("check that it may be read and written, or name another with the setting spark.sql.warehouse.dir")
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
