package gcs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/storage/v1"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
)

// A bucket implements remote.Service with Google's generated client of the JSON API.
// Google deprecates that client in favour of cloud.google.com/go/storage, but that is
// built on it, and with its gRPC and telemetry takes several times as long to compile.
type bucket struct {
	objects *storage.ObjectsService
	name    string
}

// refusal translates the client's error.
func refusal(err error) error {
	answer, answered := errors.AsType[*googleapi.Error](err)
	if !answered {
		return err
	}
	// The error for a download is plain text, and so has only a body.
	refused := &remote.Refusal{Status: answer.Code, Reason: cmp.Or(answer.Message, answer.Body, http.StatusText(answer.Code))}
	switch {
	case refused.Status == http.StatusPreconditionFailed:
		refused.Kind = fs.ErrExist
	case refused.Status != http.StatusNotFound:
	case strings.Contains(refused.Reason, "bucket does not exist"):
		// Only the text distinguishes this from a missing object.
		refused.Kind = remote.ErrNoBucket
	default:
		refused.Kind = fs.ErrNotExist
	}
	return refused
}

func hasStatus(err error, status int) bool {
	answer, answered := errors.AsType[*googleapi.Error](err)
	return answered && answer.Code == status
}

func (b *bucket) Read(ctx context.Context, key string, offset int64, buf []byte) (info remote.Info, err error) {
	call := b.objects.Get(b.name, key).Context(ctx)
	call.Header().Set("Range", remote.Range(offset, buf))
	got, err := call.Download()
	if hasStatus(err, http.StatusRequestedRangeNotSatisfiable) {
		return info, nil // The object is empty.
	}
	if err != nil {
		return info, refusal(err)
	}
	info.Version = got.Header.Get("X-Goog-Generation")
	info.Size, err = remote.ReadRange(got.Body, got.Header.Get("Content-Range"), got.ContentLength, offset, buf)
	return info, err
}

// insert prepares an upload. With a chunk size of zero it takes one request.
func (b *bucket) insert(ctx context.Context, key string, content io.Reader, chunkSize int) *storage.ObjectsInsertCall {
	return b.objects.Insert(b.name, &storage.Object{Name: key}).Name(key).Context(ctx).
		Media(content, googleapi.ContentType("application/octet-stream"), googleapi.ChunkSize(chunkSize))
}

func (b *bucket) Put(ctx context.Context, key string, data []byte, onlyNew bool) error {
	call := b.insert(ctx, key, bytes.NewReader(data), 0)
	if onlyNew {
		call.IfGenerationMatch(0)
	}
	_, err := call.Do()
	return refusal(err)
}

func (b *bucket) List(ctx context.Context, prefix, token string) (entries []objstore.Entry, next string, err error) {
	return b.ListAfter(ctx, prefix, "", token)
}

func (b *bucket) ListAfter(ctx context.Context, prefix, after, token string) (entries []objstore.Entry, next string, err error) {
	call := b.objects.List(b.name).Context(ctx).Prefix(prefix).Delimiter("/").MaxResults(1000).
		Fields("items(name,size,timeCreated)", "prefixes", "nextPageToken")
	if after != "" {
		call.StartOffset(after)
	}
	if token != "" {
		call.PageToken(token)
	}
	page, err := call.Do()
	if hasStatus(err, http.StatusNotFound) {
		return nil, "", &remote.Refusal{Status: http.StatusNotFound, Reason: "the bucket does not exist", Kind: remote.ErrNoBucket}
	}
	if err != nil {
		return nil, "", refusal(err)
	}
	for _, item := range page.Items {
		created, err := time.Parse(time.RFC3339, item.TimeCreated)
		if err != nil {
			return nil, "", err
		}
		entries = append(entries, objstore.Entry{Name: item.Name, Size: int64(item.Size), Modified: created})
	}
	for _, folder := range page.Prefixes {
		entries = append(entries, objstore.Entry{Name: folder, Folder: true})
	}
	return entries, page.NextPageToken, nil
}

func (b *bucket) Move(ctx context.Context, from, to string) error {
	if err := b.rewrite(ctx, from, to, false); err != nil {
		return err
	}
	return b.Delete(ctx, from)
}

// rewrite copies an object on the server, which may take several calls. The copy appears atomically.
func (b *bucket) rewrite(ctx context.Context, from, to string, onlyNew bool) error {
	call := b.objects.Rewrite(b.name, from, b.name, to, &storage.Object{}).Context(ctx)
	if onlyNew {
		call.IfGenerationMatch(0)
	}
	for {
		progress, err := call.Do()
		if err != nil || progress.Done {
			return refusal(err)
		}
		if progress.RewriteToken == "" {
			return errors.New("the server left a copy unfinished, with no way to go on")
		}
		call.RewriteToken(progress.RewriteToken)
	}
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	return refusal(b.objects.Delete(b.name, key).Context(ctx).Do())
}
