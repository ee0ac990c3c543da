package s3

import (
	"bytes"
	"context"
	"errors"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
)

func (b *bucket) Begin(ctx context.Context, key string) (remote.Parts, error) {
	request := &s3.CreateMultipartUploadInput{Bucket: b.name, Key: &key}
	if b.express {
		request.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32
	}
	begun, err := b.client.Load().CreateMultipartUpload(ctx, request)
	if err != nil {
		return nil, b.refusal(ctx, err)
	}
	return &multipart{bucket: b, key: &key, id: begun.UploadId}, nil
}

// A multipart is a multipart upload in progress.
type multipart struct {
	bucket  *bucket
	key, id *string
	parts   []types.CompletedPart
	whole   bool // The last part has been stored.
	// conflicted means that the completion conflicted with another write of the key,
	// after which S3 will not complete this upload.
	conflicted bool
}

func (m *multipart) Add(ctx context.Context, data []byte) error {
	number := int32(len(m.parts) + 1)
	md5Sum, crcSum := m.bucket.checksums(data)
	part, err := m.bucket.client.Load().UploadPart(ctx, &s3.UploadPartInput{
		Bucket: m.bucket.name, Key: m.key, UploadId: m.id, PartNumber: &number,
		Body: bytes.NewReader(data), ContentMD5: md5Sum, ChecksumCRC32: crcSum,
	})
	if err == nil {
		m.parts = append(m.parts, types.CompletedPart{PartNumber: &number, ETag: part.ETag, ChecksumCRC32: crcSum})
	}
	return m.bucket.refusal(ctx, err)
}

func (m *multipart) Finish(ctx context.Context, data []byte, onlyNew bool) error {
	if m.conflicted {
		return m.afterConflict(ctx, onlyNew)
	}
	if !m.whole {
		if err := m.Add(ctx, data); err != nil {
			return err
		}
		m.whole = true
	}
	_, err := m.bucket.client.Load().CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: m.bucket.name, Key: m.key, UploadId: m.id, IfNoneMatch: anyIf(onlyNew),
		MultipartUpload: &types.CompletedMultipartUpload{Parts: m.parts},
	})
	m.conflicted = hasCode(err, "ConditionalRequestConflict")
	return m.bucket.refusal(ctx, err)
}

// afterConflict returns fs.ErrExist if the name had to be new and the other write
// has created the object. Otherwise it asks for a new upload.
func (m *multipart) afterConflict(ctx context.Context, onlyNew bool) error {
	if onlyNew {
		_, err := m.bucket.Read(ctx, *m.key, 0, make([]byte, 1))
		if err == nil {
			return &remote.Refusal{Reason: "another writer has made the object", Kind: fs.ErrExist}
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return &remote.Refusal{Reason: "the upload met another write of its name, and must be made again", Kind: objstore.ErrUploadLost}
}

func (m *multipart) Abort(ctx context.Context) error {
	_, err := m.bucket.client.Load().AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{
		Bucket: m.bucket.name, Key: m.key, UploadId: m.id,
	})
	return err
}
