package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

const module = `
-- go.mod --
module example.com/m
go 1.26
-- m.go --
package m
import "example.com/m/internal/x"
const Most = 10
type Error = x.Error
type Reader interface{ Read() }
type Options struct {
	Path string "option:\"path,dir\""
	hidden int
}
type Box[T any] struct{ value T }
func (b *Box[T]) Get() T { return b.value }
func Open[T any](o Options) *Box[T] { return nil }
-- internal/x/x.go --
package x
type Error struct{ Hint string }
type Secret struct{}
-- extra/extra.go --
package extra
func Do() {}
-- internal/x/row.go --
package x
type Row struct{ Number, Spare int }
-- state/state.go --
package state
import "example.com/m/internal/x"
type Row = x.Row
type Config struct{ Limit, Tuning int }
type Store struct{}
type Cursor interface { Next() Row; Skip() }
func New(Config) *Store { return nil }
func (*Store) Scan() Cursor { return nil }
func (*Store) Compact(x.Secret) {}
func Sweep() {}
func Version() {}
-- state/example_test.go --
package state_test
import "example.com/m/state"
func Example() { _ = state.New(state.Config{Limit: 1}).Scan().Next().Number }
-- state/state_test.go --
package state_test
import "example.com/m/state"
func init() { state.Sweep() }
-- examples/demo/main.go --
package main
import "example.com/m/state"
func main() { state.Version() }
`

func TestChangesAreJudged(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"hidden int", "other, more bool", "<nil>"},
		{"hidden int", "Size, hidden int", "has changed, compatibly"},
		{"hidden int", "hidden []int", "Options: old is comparable, new is not"},
		{"Most = 10", "Most = 11", "Most: value changed"},
		{"(o Options)", "(o *Options)", "Open: changed"},
		{"Get() T", "Value() T", "Get: removed"},
		{"Read() }", "Read(); Close() }", "Reader.Close: added"},
		{"Hint string", "Remedy string", "Error.Hint: removed"},
		{"path,dir", "path", `option name "dir" of Options.Path: removed`},
		{"extra/extra.go", "internal/extra/extra.go", "example.com/m/extra: removed"},
		{"const Most", "func Leak(x.Secret) {}\nconst Most", "users cannot name"},
		{"const Most", "type leak int\nvar Leak leak\nconst Most", "users cannot name"},

		// Of an engine package, only what the examples use is promised.
		{"func Sweep()", "func Clean()", "<nil>"},
		{"Compact(x.Secret)", "Merge()", "<nil>"},
		{"Tuning int", "Depth int; Levels []int", "<nil>"},
		{"Skip() }", "Seek(); Close() }", "<nil>"},
		{"Spare int", "Other int", "<nil>"},
		{"{ state.Version() }", "{ state.Version(); state.Sweep() }", "has changed, compatibly"},
		{".Next().Number", ".Next().Number; state.Cursor.Skip(nil)", "has changed, compatibly"},
		{"{ state.Version() }", "{ state.New(state.Config{}) }", "Version: removed"},
		{"Limit, Tuning int", "Limit int64; Tuning int", "Config.Limit: changed"},
		{"Next() Row", "Next() *Row", "Cursor.Next: changed"},
		{"Number, Spare int", "Number int8; Spare int", "Row.Number: changed"},
	} {
		before, after := extract(t, module), extract(t, strings.Replace(module, c.from, c.to, 1))
		if err := run(before, true); err != nil {
			t.Fatal(err)
		}
		if err := os.Rename(filepath.Join(before, "api.txt"), filepath.Join(after, "api.txt")); err != nil {
			t.Fatal(err)
		}
		if err := run(after, false); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%q: got %v, want %q", c.to, err, c.want)
		}
		if compatible := c.want == "<nil>" || strings.Contains(c.want, "compatibly"); compatible != (run(after, true) == nil) {
			t.Errorf("%q: -w must record exactly the compatible changes", c.to)
		}
	}
}

func extract(t *testing.T, archive string) string {
	t.Helper()
	folder := t.TempDir()
	files, err := txtar.FS(txtar.Parse([]byte(archive)))
	if err == nil {
		err = os.CopyFS(folder, files)
	}
	if err != nil {
		t.Fatal(err)
	}
	return folder
}
