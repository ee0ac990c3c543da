package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/arrowstream/arrowstream/internal/io/awsconfig"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
)

// A bucket implements remote.Service. Its client is replaced if the bucket turns out to be in another region.
type bucket struct {
	name   *string
	client atomic.Pointer[s3.Client]
	// express marks a directory bucket, of S3 Express One Zone.
	express bool
}

var kinds = map[string]error{
	"NoSuchKey": fs.ErrNotExist, "PreconditionFailed": fs.ErrExist, "NoSuchBucket": remote.ErrNoBucket,
	"ConditionalRequestConflict": remote.ErrBusy, "OperationAborted": remote.ErrBusy, "RequestTimeout": remote.ErrBusy,
	// A copy or a multipart completion may send these errors after a status of 200.
	"InternalError": remote.ErrBusy, "SlowDown": remote.ErrBusy, "ServiceUnavailable": remote.ErrBusy,
}

func (b *bucket) refusal(ctx context.Context, err error) error {
	if errors.Is(err, awsconfig.ErrNotRenewed) {
		return &remote.Refusal{Reason: err.Error(), Kind: remote.ErrBusy}
	}
	answer, answered := errors.AsType[*awshttp.ResponseError](err)
	reason, refused := errors.AsType[smithy.APIError](err)
	if !answered || !refused {
		return err
	}
	refusal := &remote.Refusal{Status: answer.HTTPStatusCode(), Reason: reason.ErrorCode(), Kind: kinds[reason.ErrorCode()]}
	if message := reason.ErrorMessage(); message != "" {
		refusal.Reason += ": " + message
	}
	if awsconfig.Expired(err) {
		refusal.Kind = fs.ErrPermission
		if awsconfig.Renew(ctx, b.client.Load().Options().Credentials) {
			refusal.Kind = remote.ErrBusy
		}
	}
	misdirected := refusal.Status == http.StatusMovedPermanently || reason.ErrorCode() == "AuthorizationHeaderMalformed"
	if region := answer.Response.Header.Get("X-Amz-Bucket-Region"); misdirected && region != "" {
		b.client.Store(s3.New(b.client.Load().Options(), func(client *s3.Options) { client.Region = region }))
		refusal.Kind = remote.ErrBusy
	}
	return refusal
}

func hasCode(err error, code string) bool {
	reason, ok := errors.AsType[smithy.APIError](err)
	return ok && reason.ErrorCode() == code
}

func (b *bucket) Read(ctx context.Context, key string, offset int64, buf []byte) (info remote.Info, err error) {
	got, err := b.client.Load().GetObject(ctx, &s3.GetObjectInput{Bucket: b.name, Key: &key, Range: new(remote.Range(offset, buf))})
	if hasCode(err, "InvalidRange") {
		return info, nil // The object is empty.
	}
	if err != nil {
		return info, b.refusal(ctx, err)
	}
	info.Version = aws.ToString(got.ETag)
	info.Size, err = remote.ReadRange(got.Body, aws.ToString(got.ContentRange), aws.ToInt64(got.ContentLength), offset, buf)
	return info, err
}

func (b *bucket) Put(ctx context.Context, key string, data []byte, onlyNew bool) error {
	md5Sum, crcSum := b.checksums(data)
	_, err := b.client.Load().PutObject(ctx, &s3.PutObjectInput{
		Bucket: b.name, Key: &key, Body: bytes.NewReader(data), ContentMD5: md5Sum, ChecksumCRC32: crcSum, IfNoneMatch: anyIf(onlyNew),
	})
	return b.refusal(ctx, err)
}

// checksums returns an MD5, which every server checks, or a CRC-32 for a directory bucket, which rejects MD5.
func (b *bucket) checksums(data []byte) (md5Sum, crcSum *string) {
	if b.express {
		return nil, new(base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data))))
	}
	sum := md5.Sum(data)
	return new(base64.StdEncoding.EncodeToString(sum[:])), nil
}

func anyIf(onlyNew bool) *string {
	if onlyNew {
		return new("*")
	}
	return nil
}

func (b *bucket) List(ctx context.Context, prefix, token string) (entries []objstore.Entry, next string, err error) {
	return b.ListAfter(ctx, prefix, "", token)
}

func (b *bucket) ListAfter(ctx context.Context, prefix, after, token string) (entries []objstore.Entry, next string, err error) {
	request := &s3.ListObjectsV2Input{Bucket: b.name, Prefix: &prefix, Delimiter: new("/")}
	if after != "" && !b.express {
		// A directory bucket lists in no particular order, and rejects StartAfter.
		request.StartAfter = &after
	}
	if token != "" {
		request.ContinuationToken = &token
	}
	page, err := b.client.Load().ListObjectsV2(ctx, request)
	if err != nil {
		return nil, "", b.refusal(ctx, err)
	}
	for _, object := range page.Contents {
		entries = append(entries, objstore.Entry{
			Name:     aws.ToString(object.Key),
			Size:     aws.ToInt64(object.Size),
			Modified: aws.ToTime(object.LastModified),
		})
	}
	for _, folder := range page.CommonPrefixes {
		entries = append(entries, objstore.Entry{Name: aws.ToString(folder.Prefix), Folder: true})
	}
	return entries, aws.ToString(page.NextContinuationToken), nil
}

func (b *bucket) Move(ctx context.Context, from, to string) error {
	source := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(*b.name + "/" + from))
	_, err := b.client.Load().CopyObject(ctx, &s3.CopyObjectInput{Bucket: b.name, Key: &to, CopySource: &source})
	if hasCode(err, "InvalidRequest") || hasCode(err, "EntityTooLarge") {
		return errors.ErrUnsupported // A single copy is limited to 5 GB.
	}
	if err != nil {
		return b.refusal(ctx, err)
	}
	return b.Delete(ctx, from)
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.Load().DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: &key})
	return b.refusal(ctx, err)
}
