package azure

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
)

// blobs implements remote.Service for a container.
type blobs struct {
	client *container.Client
	// identity is nil if the client has a key or a signature.
	identity azcore.TokenCredential

	mu    sync.Mutex
	token azcore.AccessToken
}

// bearer returns the Authorization header. It caches the token, since some credentials start a program for each one.
func (b *blobs) bearer(ctx context.Context) (header string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Until(b.token.ExpiresOn) < 2*time.Minute {
		b.token, err = b.identity.GetToken(ctx, storageScope)
	}
	return "Bearer " + b.token.Token, err
}

var kinds = map[string]error{
	"BlobNotFound": fs.ErrNotExist, "ContainerNotFound": remote.ErrNoBucket,
	"BlobAlreadyExists": fs.ErrExist, "ConditionNotMet": fs.ErrExist,
}

// refusal translates the client's error. It keeps only the error code, since the response's text may quote what was signed.
func refusal(err error) error {
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return &remote.Refusal{
			Status: answer.StatusCode,
			Reason: cmp.Or(answer.ErrorCode, http.StatusText(answer.StatusCode)),
			Kind:   kinds[answer.ErrorCode],
		}
	}
	return err
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// isFolder recognizes the empty blob that represents a folder, in a hierarchical namespace and for Hadoop.
func isFolder(metadata map[string]*string) bool {
	for key, text := range metadata {
		if strings.EqualFold(key, "hdi_isfolder") {
			return strings.EqualFold(value(text), "true")
		}
	}
	return false
}

func (b *blobs) Read(ctx context.Context, key string, offset int64, buf []byte) (info remote.Info, err error) {
	client := b.client.NewBlobClient(key)
	got, err := client.DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: int64(len(buf))}})
	if bloberror.HasCode(err, bloberror.InvalidRange) {
		empty, err := client.GetProperties(ctx, nil)
		return remote.Info{Folder: isFolder(empty.Metadata)}, refusal(err)
	}
	if err != nil {
		return info, refusal(err)
	}
	info.Version = string(value(got.ETag))
	info.Folder = isFolder(got.Metadata)
	info.Size, err = remote.ReadRange(got.Body, value(got.ContentRange), value(got.ContentLength), offset, buf)
	return info, err
}

func conditions(onlyNew bool) *blob.AccessConditions {
	if !onlyNew {
		return nil
	}
	return &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
}

func (b *blobs) Put(ctx context.Context, key string, data []byte, onlyNew bool) error {
	_, err := b.client.NewBlockBlobClient(key).Upload(ctx, streaming.NopCloser(bytes.NewReader(data)),
		&blockblob.UploadOptions{AccessConditions: conditions(onlyNew)})
	return refusal(err)
}

func (b *blobs) List(ctx context.Context, prefix, token string) (entries []objstore.Entry, next string, err error) {
	options := &container.ListBlobsHierarchyOptions{Prefix: &prefix, Include: container.ListBlobsInclude{Metadata: true}}
	if token != "" {
		options.Marker = &token
	}
	page, err := b.client.NewListBlobsHierarchyPager("/", options).NextPage(ctx)
	if err != nil {
		return nil, "", refusal(err)
	}
	for _, item := range value(page.Segment).BlobItems {
		about := value(item.Properties)
		entries = append(entries, objstore.Entry{
			Name:     value(item.Name),
			Folder:   isFolder(item.Metadata),
			Size:     value(about.ContentLength),
			Modified: value(about.LastModified),
		})
	}
	for _, folder := range value(page.Segment).BlobPrefixes {
		entries = append(entries, objstore.Entry{Name: value(folder.Name), Folder: true})
	}
	return entries, value(page.NextMarker), nil
}

// Move uses the synchronous copy, since the asynchronous one shows an empty blob until it is done.
func (b *blobs) Move(ctx context.Context, from, to string) error {
	source := b.client.NewBlobClient(from)
	options := &blob.CopyFromURLOptions{}
	// The server reads the source as any client would, and so needs its own authorization.
	address, err := source.GetSASURL(sas.BlobPermissions{Read: true}, time.Now().Add(time.Hour), nil)
	if err != nil {
		address = source.URL() // There is no key to sign with, but the URL may already have a signature.
	}
	if b.identity != nil {
		bearer, err := b.bearer(ctx)
		if err != nil {
			return err
		}
		options.CopySourceAuthorization = &bearer
	}
	_, err = b.client.NewBlobClient(to).CopyFromURL(ctx, address, options)
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok && answer.StatusCode < 500 {
		// The synchronous copy is limited to 256 MiB, and a firewall may forbid it. The
		// caller then reads and writes the blob, which reveals any other cause.
		return errors.ErrUnsupported
	}
	if err != nil {
		return refusal(err)
	}
	return b.Delete(ctx, from)
}

func (b *blobs) Delete(ctx context.Context, key string) error {
	_, err := b.client.NewBlobClient(key).Delete(ctx, &blob.DeleteOptions{})
	return refusal(err)
}

func (b *blobs) Begin(_ context.Context, key string) (remote.Parts, error) {
	return &blocks{client: b.client.NewBlockBlobClient(key), upload: rand.Text()}, nil
}

// A blocks value is an upload in progress. Its blocks become visible together when their list is committed.
type blocks struct {
	client *blockblob.Client
	// upload keeps the IDs of these blocks distinct from those of any other writer of the blob.
	upload string
	ids    []string
	whole  bool // The last block has been stored.
}

func (b *blocks) Add(ctx context.Context, data []byte) error {
	id := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%06d", b.upload, len(b.ids)))
	_, err := b.client.StageBlock(ctx, id, streaming.NopCloser(bytes.NewReader(data)), nil)
	if err == nil {
		b.ids = append(b.ids, id)
	}
	return refusal(err)
}

func (b *blocks) Finish(ctx context.Context, data []byte, onlyNew bool) error {
	if !b.whole {
		if err := b.Add(ctx, data); err != nil {
			return err
		}
		b.whole = true
	}
	_, err := b.client.CommitBlockList(ctx, b.ids, &blockblob.CommitBlockListOptions{AccessConditions: conditions(onlyNew)})
	return refusal(err)
}

// Abort has no request to make: Azure drops uncommitted blocks after a week.
func (b *blocks) Abort(context.Context) error { return nil }
