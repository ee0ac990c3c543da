// Package metastore keeps a warehouse's catalog: its databases, tables, views and functions.
//
// The catalog is a sequence of numbered versions in the warehouse's own folder, each of which holds the whole State.
// A change reads the newest version and writes the next one only if that number is still free, so any number of processes can
// share a warehouse without a server. Reading writes nothing.
//
// A managed table's folder follows from its name, and filling or deleting a folder takes many writes. A process therefore first
// commits a claim on the folder, which makes others wait. A table is visible only while its folder is whole, and what a dead
// process has left is deleted by the next one that needs the folder. Nothing is ever deleted outside the warehouse.
package metastore

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"
	"time"
)

// DefaultDatabase always exists. Its tables lie directly in the warehouse's folder.
const DefaultDatabase = "default"

// A Name identifies a table, a view or a function. Both parts are in lower case.
type Name struct{ Database, Object string }

func (n Name) String() string { return n.Database + "." + n.Object }

// Folder returns where a managed table of that name lies, relative to the warehouse.
func (n Name) Folder() string {
	if n.Database == DefaultDatabase {
		return n.Object
	}
	return DatabaseFolder(n.Database) + "/" + n.Object
}

// DatabaseFolder returns the folder of a database other than the default one, relative to the warehouse.
func DatabaseFolder(database string) string { return database + ".db" }

// MarshalText lets a Name be the key of a JSON object.
func (n Name) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (n *Name) UnmarshalText(text []byte) error {
	n.Database, n.Object, _ = strings.Cut(string(text), ".")
	if !IsValidName(n.Database) || !IsValidName(n.Object) {
		return fmt.Errorf("%q is not a valid name", text)
	}
	return nil
}

var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_][\pL\pN_-]{0,99}$`) })

// IsValidName reports whether a folder can have that name in any store.
func IsValidName(name string) bool { return validName().MatchString(name) }

// A State is the catalog at one version. One that Load has returned may be shared, so change only a Clone.
type State struct {
	// Databases has no entry for the default database, unless that has been given properties.
	Databases map[string]Entry `json:"databases,omitempty"`
	Relations map[Name]Entry   `json:"relations,omitempty"`
	Functions map[Name]Entry   `json:"functions,omitempty"`
	// Claims is keyed by folder.
	Claims map[string]Claim `json:"claims,omitempty"`
}

// Clone returns a copy whose maps are not nil. The entries still share their own maps and slices, so replace those whole.
func (s *State) Clone() *State {
	return &State{cloneMap(s.Databases), cloneMap(s.Relations), cloneMap(s.Functions), cloneMap(s.Claims)}
}

func cloneMap[K comparable, V any](original map[K]V) map[K]V {
	clone := make(map[K]V, len(original))
	maps.Copy(clone, original)
	return clone
}

// HasDatabase reports whether a database exists.
func (s *State) HasDatabase(name string) bool {
	_, found := s.Databases[name]
	return found || name == DefaultDatabase
}

// A Kind is the kind of a relation, in words that messages can use.
type Kind string

// The kinds of relation.
const (
	Table            Kind = "table"
	View             Kind = "view"
	StreamingTable   Kind = "streaming table"
	MaterializedView Kind = "materialized view"
)

// An Entry describes a database, a relation or a function. The definition of a Delta table is in its own log, and not here.
type Entry struct {
	Kind    Kind      `json:"kind,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Definition

	// Format and Options configure a table's connectors.
	Format  string            `json:"format,omitempty"`
	Options map[string]string `json:"options,omitempty"`
	// Location is set for a table that is not managed, whose data is never deleted.
	Location string `json:"location,omitempty"`

	// Text is a view's query, or a function's CREATE statement. Database and Settings are those under which it was defined.
	Text     string            `json:"text,omitempty"`
	Database string            `json:"database,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
	// Outputs are the names that a view's query gave its columns then.
	Outputs []string `json:"outputs,omitempty"`
}

// IsManaged reports whether the relation has data in the folder that its name gives it.
func (e Entry) IsManaged() bool { return e.Kind != View && e.Location == "" }
