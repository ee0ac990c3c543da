package format

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// eagerEOF reports the end of the content together with its last bytes, as io.ReaderAt allows.
type eagerEOF struct{ *strings.Reader }

func (r eagerEOF) ReadAt(buf []byte, offset int64) (int, error) {
	n, _ := r.Reader.ReadAt(buf, offset)
	return n, io.EOF
}

func TestReadAtFailsOnlyIfTheBufferIsNotFull(t *testing.T) {
	content, buf := eagerEOF{strings.NewReader("abcd")}, make([]byte, 2)
	if err := ReadAt(content, buf, 2); err != nil || string(buf) != "cd" {
		t.Errorf("the last bytes: got %q, %v", buf, err)
	}
	if err := ReadAt(content, buf, 3); !errors.Is(err, io.EOF) {
		t.Errorf("past the end: got %v", err)
	}
}

func TestLaterRunsSplitsInOrderUntilOneFails(t *testing.T) {
	var ran []int
	failure := errors.New("failure")
	split := func(number int, err error) Split {
		return func(context.Context, Emit) error {
			ran = append(ran, number)
			return err
		}
	}
	later := Lazy(func(context.Context) ([]Split, error) {
		return []Split{split(1, nil), split(2, failure), split(3, nil)}, nil
	})
	if err := later(t.Context(), nil); !errors.Is(err, failure) || !slices.Equal(ran, []int{1, 2}) {
		t.Errorf("ran %v, and got %v", ran, err)
	}
}

func TestOutputHasOnlyTheWantedColumns(t *testing.T) {
	table, err := types.ParseSchema("a INT, b STRING, c DATE")
	check.OK(t, err)
	if got := (Scan{Table: table, Columns: []int{0, 2}}).Output().Names(); !slices.Equal(got, []string{"a", "c"}) {
		t.Errorf("got %v", got)
	}
}

func TestASchemaMismatchIsNotReportedAsCorruption(t *testing.T) {
	file := File{Path: "data"}
	mismatch, _ := errors.AsType[*fault.Error](file.Unmatched(Mismatch("id", types.Long, types.Int)))
	if mismatch.Condition != "" || mismatch.Position.File != "data" || !strings.Contains(mismatch.Hint, "declare it as bigint") {
		t.Errorf("a mismatch gave %v", mismatch)
	}
	check.Error(t, file.Unmatched(errors.New("bad header")), "data", "FAILED_READ_FILE", "bad header", "replace or remove the file")
}
