package deltalog

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/format/parquet"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// checkpointRows is the number of actions that are converted to or from Arrow at a time.
const checkpointRows = 4096

var actionShape, _ = typed.For[Action]() // every checkpoint test would fail without it

func (l Log) readCheckpoint(ctx context.Context, c checkpoint, detail Detail, apply func(Action)) error {
	var sidecars []string
	hasMetadata := false
	take := func(a Action) {
		apply(a)
		if a.Sidecar != nil && detail >= WithFiles {
			sidecars = append(sidecars, folder+"/_sidecars/"+path.Base(Unescape(a.Sidecar.Path)))
		}
		hasMetadata = hasMetadata || a.Metadata != nil
	}
	for _, e := range c.files {
		if err := l.readActions(ctx, folder+"/"+e.Name, detail, take); err != nil {
			return err
		}
	}
	for _, name := range sidecars {
		if err := l.readActions(ctx, name, detail, apply); err != nil {
			return err
		}
	}
	if !hasMetadata {
		return l.Unreadable("", "its checkpoint %s has no metadata", c.files[0].Name)
	}
	return nil
}

func (l Log) readActions(ctx context.Context, name string, detail Detail, apply func(Action)) error {
	object, err := l.Store.Open(ctx, name)
	if err != nil {
		return l.Unreadable("", "%w", err)
	}
	defer object.Close() //nolint:errcheck // nothing was written
	if strings.HasSuffix(name, ".json") {
		data, err := io.ReadAll(io.NewSectionReader(object, 0, object.Size()))
		if err != nil {
			return l.Unreadable("", "%w", err)
		}
		actions, err := l.parse(name, data)
		for _, a := range actions {
			apply(a)
		}
		return err
	}
	scan := format.Scan{Table: actionShape.SQL, BatchRows: checkpointRows, Allocator: new(column.Pool)}
	for i, f := range scan.Table.Fields {
		if (f.Name != "add" || detail >= WithFiles) && (f.Name != "remove" || detail >= WithTombstones) {
			scan.Columns = append(scan.Columns, i)
		}
	}
	open := func(context.Context) (format.Content, error) { return borrowed{object}, nil }
	file := format.File{Path: l.Store.Locate(name), Size: object.Size(), Open: open}
	splits, err := parquet.NewReader(scan).Splits(ctx, file)
	a, decode := column.NewArena(scan.Allocator), actionShape.StateDecoder()
	for i := 0; i < len(splits) && err == nil; i++ {
		err = splits[i](ctx, func(rows arrow.RecordBatch) error {
			defer a.Reset()
			actions, fields := make([]Action, rows.NumRows()), make([]arrow.Array, len(scan.Table.Fields))
			for c, f := range scan.Table.Fields {
				if at := slices.Index(scan.Columns, c); at >= 0 {
					fields[c] = rows.Column(at)
				} else {
					fields[c] = column.NewNulls(a, f.Type.Arrow(), len(actions))
				}
			}
			err := decode(a, column.NewStruct(a, scan.Table.Arrow(), len(actions), fields, nil), typed.Each(actions))
			for _, action := range actions {
				apply(action)
			}
			return err
		})
	}
	return err
}

// borrowed lends an open object to a reader that must not close it.
type borrowed struct{ io.ReaderAt }

func (borrowed) Close() error { return nil }

// WriteCheckpoint writes a snapshot as a classic single-file checkpoint, which every reader supports. The snapshot must have been
// loaded with its tombstones. It writes nothing for a table that wants its statistics in a form other than JSON.
func (l Log) WriteCheckpoint(ctx context.Context, s *Snapshot) error {
	retention, err := s.Metadata.FileRetention()
	if err = cmp.Or(err, s.CheckProtocol()); err != nil {
		return err
	}
	if s.Metadata.Is("delta.checkpoint.writeStatsAsStruct", "true") || s.Metadata.Is("delta.checkpoint.writeStatsAsJson", "false") {
		return nil
	}
	actions := s.actions(time.Now().Add(-retention))
	upload, err := l.Store.Create(ctx, fmt.Sprintf("%s/%020d.checkpoint.parquet", folder, s.Version))
	if err != nil {
		return err
	}
	if err := encodeActions(upload, actions); err != nil {
		upload.Abort()
		return err
	}
	if err := upload.CommitNew(); errors.Is(err, fs.ErrExist) {
		return nil // another writer has written an equivalent checkpoint
	} else if err != nil {
		return err
	}
	return objstore.Put(ctx, l.Store, folder+"/_last_checkpoint", fmt.Appendf(nil, `{"version":%d,"size":%d}`, s.Version, len(actions)))
}

// actions returns the actions that recreate the snapshot, without the tombstones from before expiry.
func (s *Snapshot) actions(expiry time.Time) []Action {
	actions := []Action{{Protocol: s.Protocol}, {Metadata: s.Metadata}}
	for _, id := range slices.Sorted(maps.Keys(s.Txns)) {
		actions = append(actions, Action{Txn: s.Txns[id]})
	}
	for _, domain := range s.domains {
		actions = append(actions, Action{Domain: domain})
	}
	for _, add := range s.Ordered() {
		actions = append(actions, Action{Add: add})
	}
	for _, remove := range s.Tombstones {
		if remove.DeletionTimestamp >= expiry.UnixMilli() {
			actions = append(actions, Action{Remove: remove})
		}
	}
	return actions
}

func encodeActions(file io.Writer, actions []Action) error {
	// The last column is for sidecars, which a classic checkpoint does not have.
	table := types.Struct(actionShape.SQL.Fields[:len(actionShape.SQL.Fields)-1]...)
	writer, err := parquet.NewWriter(table, parquet.Snappy)
	if err != nil {
		return err
	}
	buffered, a := bufio.NewWriter(file), column.NewArena(new(column.Pool))
	err = writer.Begin(buffered)
	for some := range slices.Chunk(actions, checkpointRows) {
		rows := actionShape.EncodeRows(a, typed.Each(some))
		rows.Columns = rows.Columns[:len(table.Fields)]
		err = cmp.Or(err, writer.Write(column.Record(a, table.Schema(), rows)))
		a.Reset()
	}
	return cmp.Or(err, writer.End(), buffered.Flush())
}
