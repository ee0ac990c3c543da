package fault

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestAPlaceDropsNothingOfAnError(t *testing.T) {
	inner := Failed("LOST", "cannot read: %w", io.EOF).WithHint("try again")
	for want, err := range map[string]error{
		"cannot read: EOF":              classified{inner, true},
		"in 9, cannot read: EOF, twice": fmt.Errorf("in 9, %w, twice", classified{inner, true}),
		"cannot read: EOF\nin use":      errors.Join(inner, classified{ErrInUse, true}),
		"EOF, and in use":               Failed("LOST", "%w, and %w", io.EOF, classified{ErrInUse, true}).WithHint("try again"),
	} {
		placed := At(Position{"p.sql", 2, 9}, err)
		want = "p.sql:2:9: [LOST] " + want + "\n\thint: try again"
		if placed.Error() != want {
			t.Errorf("got %q, want %q", placed, want)
		}
		if marked, _ := errors.AsType[classified](placed); !marked.transient || !errors.Is(placed, io.EOF) {
			t.Errorf("%q has lost its verdict or its cause", placed)
		}
	}
	if inner.Position != (Position{}) {
		t.Errorf("the original became %q", inner)
	}
}
