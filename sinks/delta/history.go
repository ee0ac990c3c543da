package delta

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/sinks"
)

// History returns up to limit versions of the table, newest first. A negative limit means all that its log still has.
func (s Sink) History(ctx context.Context, limit int64) (versions []sinks.Version, err error) {
	t, err := s.openExisting(ctx, deltalog.WithoutFiles)
	if err != nil {
		return nil, err
	}
	listing, err := t.log.List(ctx)
	if err != nil {
		return nil, err
	}
	first := listing.Earliest()
	if limit >= 0 {
		first = max(first, listing.Latest()-limit+1)
	}
	for commit, err := range listing.Commits(ctx, first, listing.Latest()) {
		if err != nil {
			return nil, err
		}
		at, err := listing.TimeOf(ctx, commit)
		if err != nil {
			return nil, err
		}
		versions = append(versions, versionOf(commit, at))
	}
	slices.Reverse(versions)
	return versions, nil
}

func versionOf(commit *deltalog.Commit, at time.Time) sinks.Version {
	text := func(value any) *string {
		if value == nil {
			return nil
		}
		return new(deltalog.TextOf(value))
	}
	info := commit.Info()
	v := sinks.Version{
		Version:             commit.Version,
		Timestamp:           at,
		UserID:              text(info.UserID),
		UserName:            text(info.UserName),
		Operation:           text(info.Operation),
		OperationParameters: deltalog.TextsOf(info.Parameters),
		Job:                 deltalog.TextsOf(info.Job),
		Notebook:            deltalog.TextsOf(info.Notebook),
		ClusterID:           text(info.ClusterID),
		IsolationLevel:      text(info.IsolationLevel),
		OperationMetrics:    deltalog.TextsOf(info.Metrics),
		UserMetadata:        text(info.UserMetadata),
		EngineInfo:          text(info.Engine),
	}
	if read, err := strconv.ParseInt(deltalog.TextOf(info.ReadVersion), 10, 64); err == nil {
		v.ReadVersion = &read
	}
	if isBlind, ok := info.IsBlindAppend.(bool); ok {
		v.IsBlindAppend = &isBlind
	}
	return v
}

// Detail describes the table's latest version.
func (s Sink) Detail(ctx context.Context) (sinks.Detail, error) {
	t, err := s.openExisting(ctx, deltalog.WithFiles)
	if err != nil {
		return sinks.Detail{}, err
	}
	metadata, protocol := t.snapshot.Metadata, t.snapshot.Protocol
	detail := sinks.Detail{
		Format:            "delta",
		ID:                metadata.ID,
		Name:              metadata.Name,
		Description:       metadata.Description,
		Location:          t.log.Store.Locate(""),
		PartitionColumns:  metadata.PartitionColumns,
		ClusteringColumns: t.snapshot.ClusteringColumns(),
		NumFiles:          int64(len(t.snapshot.Files)),
		Properties:        metadata.Configuration,
		MinReaderVersion:  protocol.MinReaderVersion,
		MinWriterVersion:  protocol.MinWriterVersion,
		TableFeatures:     slices.Sorted(slices.Values(protocol.Features())),
	}
	if metadata.CreatedTime != nil {
		detail.CreatedAt = new(time.UnixMilli(*metadata.CreatedTime))
	}
	for _, file := range t.snapshot.Files {
		detail.SizeInBytes += file.Size
	}
	detail.LastModified, err = t.log.TimeOfSnapshot(ctx, t.snapshot)
	return detail, err
}

// writeMetrics returns the operation metrics of a commit that adds these files, under Delta's names.
func writeMetrics(files []*deltalog.Add) map[string]string {
	var rows, size int64
	for _, file := range files {
		size += file.Size
		if records := file.Statistics().Records; records != nil {
			rows += *records
		}
	}
	return map[string]string{
		"numFiles":       strconv.Itoa(len(files)),
		"numOutputRows":  strconv.FormatInt(rows, 10),
		"numOutputBytes": strconv.FormatInt(size, 10),
	}
}
