package files

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/shared"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
)

func TestParquetColumnsDrift(t *testing.T) {
	type older struct {
		N    int64
		Note *int32
		Tags []int32 `parquet:",list"`
	}
	type newer struct {
		N    float64
		Note string
		Tags []string `parquet:",list"`
	}
	dir := t.TempDir()
	put(t, dir, "a", parquetFile(t, older{N: 1}), 0)
	put(t, dir, "b", parquetFile(t, newer{2, "x", []string{"y"}}), 1)
	start(t, Source{Format: Parquet, Path: dir}, streaming).expect(`[1,null,[]] [2,"x",y]`)

	put(t, dir, "c", parquetFile(t, newer{N: 2.5}), 2)
	start(t, Source{Format: Parquet, Path: dir, MergeSchema: true}, streaming).expect(`[1.0,null,[]] [2.0,"x",y] [2.5,"",[]]`)
	s := start(t, Source{Format: Parquet, Path: dir, IgnoreCorruptFiles: true}, sources.Request{})
	_, err := s.read(s.plan())
	check.Error(t, err, "would change its value, 2.5")
}

func TestAColumnOfNullsTakesTheTypeOfItsFirstValues(t *testing.T) {
	type numbers struct{ ID, Note *int32 }
	type words struct{ Note string }
	type wordsForID struct{ ID string }
	dir := t.TempDir()
	put(t, dir, "a", parquetFile(t, numbers{ID: new(int32(1))}), 0)
	s := start(t, Source{Format: Parquet, Path: dir}, streaming)
	ctx := shared.With(t.Context(), shared.Environment{NotesOf: func(string) shared.Notes { return s.request.Notes }})
	// replan runs the next batch as a query with a checkpoint does, and returns the columns that it ends with.
	replan := func() string {
		to := s.plan()
		_, err := s.reader.Splits(ctx, s.at, to)
		if !errors.Is(err, sources.ErrNewColumns) {
			check.OK(t, err)
		}
		description, err := s.source.Describe(ctx)
		check.OK(t, err)
		s.request.Schema, s.at = description.Schema, to
		s.restart()
		return fmt.Sprint(description.Schema.Field(0).Type, " ", description.Schema.Field(1).Type)
	}
	got := []string{replan()}
	put(t, dir, "b", parquetFile(t, words{"x"}), 1)
	got = append(got, replan())
	put(t, dir, "c", parquetFile(t, wordsForID{"x"}), 2)
	got = append(got, replan())
	if !slices.Equal(got, []string{"int32 int32", "int32 utf8", "int32 utf8"}) {
		t.Errorf("the columns are %q", got)
	}
}

func TestALaterPartitionLosesNoDigit(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "p=1.5/a", "a", 0)
	s := start(t, Source{Format: Text, Path: dir}, streaming)
	s.expect(`a",1.5]`)
	put(t, dir, "p=9007199254740993/b", "b", 1)
	_, err := s.read(s.plan())
	check.Error(t, err, "INVALID_PARTITION_VALUE")
}
