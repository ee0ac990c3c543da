package delta

import (
	"context"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/sources"
)

// A scanner reads files, either as rows of the table or as its changes.
type scanner interface {
	Splits(ctx context.Context, file deltalog.FileChange) ([]format.Split, error)
	Locate(ctx context.Context, file deltalog.FileChange, split int, rows []int64) ([]string, error)
}

func (t *table) newScanner(version *deltalog.Snapshot) scanner {
	if t.ReadChangeFeed {
		return t.NewChangeScanner(version, t.scan)
	}
	return rowScanner{t.NewScanner(version, t.scan)}
}

// A rowScanner reads the rows of files, and ignores what kind of change they are.
type rowScanner struct{ *deltalog.Scanner }

func (s rowScanner) Splits(ctx context.Context, file deltalog.FileChange) ([]format.Split, error) {
	return s.Scanner.Splits(ctx, file.Add)
}

func (s rowScanner) Locate(ctx context.Context, file deltalog.FileChange, split int, rows []int64) ([]string, error) {
	return s.Scanner.Locate(ctx, file.Add, split, rows)
}

// insertions returns files as the changes that insert their rows.
func insertions(files []*deltalog.Add) []deltalog.FileChange {
	changes := make([]deltalog.FileChange, len(files))
	for i, file := range files {
		changes[i] = deltalog.FileChange{Add: file, Type: deltalog.Insert}
	}
	return changes
}

// An origin is the file that a split reads, and which of that file's splits it is.
type origin struct {
	scanner scanner
	file    deltalog.FileChange
	part    int
}

func (t *table) splitsOf(ctx context.Context, scanner scanner, files []deltalog.FileChange) (splits []sources.Split, err error) {
	t.origins = nil
	for _, file := range files {
		parts, err := scanner.Splits(ctx, file)
		if err != nil {
			return nil, err
		}
		for i, part := range parts {
			splits = append(splits, part)
			t.origins = append(t.origins, origin{scanner, file, i})
		}
	}
	return splits, nil
}

// isUnwanted reports whether a file's partition values and statistics show that the query can use none of its rows.
func (t *table) isUnwanted(version *deltalog.Snapshot, file *deltalog.Add) bool {
	if t.request.Wanted == nil {
		return false
	}
	rangeOf := version.Ranges(file, t.scan.Table, t.scan.TimeZone)
	return !t.request.Wanted(func(column int) sources.Range { return sources.Range(rangeOf(column)) })
}

// Locate makes the readers of both tables and streams a sources.Locator.
func (t *table) Locate(ctx context.Context, split int, rows []int64) ([]string, error) {
	from := t.origins[split]
	return from.scanner.Locate(ctx, from.file, from.part, rows)
}
