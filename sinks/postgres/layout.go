package postgres

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/pg"
)

// A layout is the header of each chunk in the spool. It describes the rows and how to write them, so that a committed
// batch can be published even if the query or the table has changed since. docs/format.md has the format.
type layout struct {
	Version int          `json:"version"`
	Columns []wireColumn `json:"columns"`
	// Key holds the indexes of the key's columns.
	Key []int `json:"key,omitempty"`
	// Replace means that the table is emptied first.
	Replace bool `json:"replace,omitempty"`
}

const layoutVersion = 1

// A wireColumn is a column's name, and the type in whose binary format its values are encoded.
type wireColumn struct {
	Name     string `json:"name"`
	Type     pg.OID `json:"type"`
	Modifier int32  `json:"modifier"`
}

func (l layout) header() []byte {
	text, _ := json.Marshal(l) // Marshaling a layout cannot fail.
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...)
}

// readLayout returns a chunk's layout, and the size of its header.
func readLayout(chunk []byte) (l layout, size int, err error) {
	if len(chunk) >= 4 {
		size = 4 + int(min(binary.LittleEndian.Uint32(chunk), uint32(len(chunk)-4)))
		err = json.Unmarshal(chunk[4:size], &l)
	}
	if err := fault.CheckFormat("the PostgreSQL sink's staged batch", l.Version, layoutVersion); err != nil {
		return l, 0, err
	}
	if err != nil || l.Version < 1 || slices.ContainsFunc(l.Key, func(at int) bool { return at < 0 || at >= len(l.Columns) }) {
		return l, 0, fault.Failed("", "the staged rows are not a PostgreSQL sink's").
			WithHint("roll the checkpoint back by one batch, to compute them again")
	}
	return l, size, nil
}

func (l layout) names() (quoted []string) {
	for _, c := range l.Columns {
		quoted = append(quoted, pg.Quote(c.Name))
	}
	return quoted
}

func (l layout) key() (quoted []string) {
	for _, at := range l.Key {
		quoted = append(quoted, pg.Quote(l.Columns[at].Name))
	}
	return quoted
}

// insert returns the statement that puts the rows of a SELECT in the table.
func (l layout) insert(table pg.Table, rows string) string {
	statement := fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE %s", table.SQL(), list(l.names()), rows)
	var changes []string
	for i, name := range l.names() {
		if !slices.Contains(l.Key, i) {
			changes = append(changes, name+" = excluded."+name)
		}
	}
	switch {
	case l.Key == nil:
		return statement
	case changes == nil:
		return statement + " ON CONFLICT (" + list(l.key()) + ") DO NOTHING"
	}
	return statement + " ON CONFLICT (" + list(l.key()) + ") DO UPDATE SET " + list(changes)
}
