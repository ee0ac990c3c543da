package delta_test

import (
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
	deltasource "github.com/arrowstream/arrowstream/sources/delta"
)

func TestAStreamIsWokenByCommitsAndObeysTheBatchLimit(t *testing.T) {
	l := newLake(t)
	l.want("", "INSERT INTO t SELECT 1 AS id", "")
	source := deltasource.Source{Path: l.table}
	description, err := source.Describe(t.Context())
	check.OK(t, err)
	reader, err := source.Open(t.Context(), sources.Request{Streaming: true, Schema: description.Schema, Columns: []int{0}})
	check.OK(t, err)
	defer func() { check.OK(t, reader.Close()) }()
	arrivals := reader.(sources.Notifier).Arrivals()
	l.want("", "INSERT INTO t SELECT 2 AS id", "")
	if arrivals != nil {
		<-arrivals
	}
	reader.(sources.Rationer).Ration(1)
	var at sources.Offset
	for _, waiting := range []bool{true, false} {
		at, err = reader.Next(t.Context(), at)
		check.OK(t, err)
		if backlog := reader.(sources.Reporter).Report(at).Backlog; backlog.Waiting != waiting || backlog.Bytes > 0 != waiting {
			t.Errorf("after %s the backlog is %+v", at.Position, backlog)
		}
	}
}
