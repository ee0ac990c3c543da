package fanout

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks/internal/sinktest"
)

var table = types.Struct(types.Field{Name: "n", Type: types.Int}, types.Field{Name: "p", Type: types.Int})

// A listEncoder writes the values of the first column, each followed by a space.
type listEncoder struct{ file io.Writer }

func (e *listEncoder) Begin(file io.Writer) error {
	e.file = file
	return nil
}

func (e *listEncoder) Write(rows arrow.RecordBatch) error {
	for _, n := range column.Values[int32](rows.Column(0)) {
		if _, err := fmt.Fprint(e.file, n, " "); err != nil {
			return err
		}
	}
	return nil
}

func (*listEncoder) End() error { return nil }

// begin starts a batch of two lanes in memory, partitioned by p.
func begin(t *testing.T, maxRecords int64) *Batch {
	options, err := Check(t.Context(), "list", t.TempDir(), table.Schema(), []string{"p"}, maxRecords)
	check.OK(t, err)
	options.Store = &objstore.Memory{}
	options.FormatValue = func(value arrow.Array, _ *types.Type) *string { return new(value.ValueStr(0)) }
	options.NewEncoder = func() (Encoder, error) { return &listEncoder{}, nil }
	return New(options, 2).Begin(t.Context(), func(f File) string { return fmt.Sprintf("%s/%d-%d", f.Folder, f.Lane, f.Number) })
}

// finish returns the content of each file by name, and checks the file's size and row count against it.
func finish(t *testing.T, b *Batch) map[string]string {
	files, err := b.Finish()
	check.OK(t, err)
	contents := map[string]string{}
	for _, f := range files {
		data, err := objstore.Get(t.Context(), b.Store, f.Name)
		check.OK(t, err)
		if f.Size != int64(len(data)) || f.Rows != int64(len(bytes.Fields(data))) {
			t.Errorf("%+v holds %q", f, data)
		}
		contents[f.Name] = string(data)
	}
	return contents
}

func TestFilesAreDividedByLanePartitionAndRowLimit(t *testing.T) {
	b := begin(t, 2)
	check.OK(t, b.Write(0, sinktest.Rows(t, table, "[1,2]", "[7,8]")))
	check.OK(t, b.Write(0, sinktest.Rows(t, table, "[3,4]", "[7,7]")))
	check.OK(t, b.Write(1, sinktest.Rows(t, table, "[5,6]", "[7,7]")))
	want := map[string]string{"p=7/0-0": "1 3 ", "p=8/0-1": "2 ", "p=7/0-2": "4 ", "p=7/1-0": "5 6 "}
	if got := finish(t, b); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPartitionsBeyondTheOpenOnesAreBuffered(t *testing.T) {
	const partitions = openPartitions + 3
	b := begin(t, 0)
	for n := range 2 * partitions {
		check.OK(t, b.Write(0, sinktest.Rows(t, table, fmt.Sprintf("[%d]", n), fmt.Sprintf("[%d]", n%partitions))))
	}
	if opened := b.lanes[0].files.Load(); opened != openPartitions {
		t.Errorf("%d files are open", opened)
	}
	got := map[string]string{}
	for name, content := range finish(t, b) {
		got[path.Dir(name)] += content
	}
	for p := range partitions {
		if content := got[fmt.Sprint("p=", p)]; content != fmt.Sprintf("%d %d ", p, p+partitions) {
			t.Errorf("partition %d holds %q", p, content)
		}
	}
}

func TestAbortDropsOnlyIncompleteFiles(t *testing.T) {
	b := begin(t, 2)
	check.OK(t, b.Write(0, sinktest.Rows(t, table, "[1,2,3]", "[7,7,7]")))
	b.Abort()
	stored, err := b.Store.List(t.Context(), "p=7")
	check.OK(t, err)
	if written := b.Written(); len(stored) != 1 || len(written) != 1 || written[0].Name != "p=7/0-0" {
		t.Errorf("the store has %v, and the batch reports %v", stored, written)
	}
}

func TestFailedAddsTheAddressOnce(t *testing.T) {
	store := objstore.Local("out")
	check.OK(t, Failed(store, nil))
	err := Failed(store, Failed(store, fs.ErrPermission))
	if !errors.Is(err, fs.ErrPermission) || strings.Count(err.Error(), "cannot write to") != 1 {
		t.Errorf("got %v", err)
	}
}
