package gcs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/arrowstream/arrowstream/internal/objstore"
	"github.com/arrowstream/arrowstream/internal/objstore/remote"
)

// A bucket is a remote.Service. It speaks the JSON API, since Google's own client brings all of gRPC with it.
type bucket struct {
	client         *http.Client
	tokens         oauth2.TokenSource // nil for an emulator
	endpoint, name string
}

func (b *bucket) objects() string { return b.endpoint + "/storage/v1/b/" + b.name + "/o" }

func (b *bucket) object(key string) string { return b.objects() + "/" + url.PathEscape(key) }

func (b *bucket) uploads(kind, key string, onlyNew bool) string {
	query := condition(onlyNew)
	query.Set("uploadType", kind)
	query.Set("name", key)
	return b.endpoint + "/upload/storage/v1/b/" + b.name + "/o?" + query.Encode()
}

func condition(onlyNew bool) url.Values {
	if onlyNew {
		return url.Values{"ifGenerationMatch": {"0"}}
	}
	return url.Values{}
}

// send makes a request, and returns an answer that is no refusal.
func (b *bucket) send(ctx context.Context, method, address string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the endpoint is not a URL")
	}
	if header != nil {
		request.Header = header
	}
	if b.tokens != nil {
		token, err := b.tokens.Token()
		if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			return nil, &remote.Refusal{Status: refused.Response.StatusCode, Reason: "the credentials were not renewed: " + refused.ErrorCode}
		} else if err != nil {
			return nil, &remote.Refusal{Reason: "the credentials were not renewed: " + err.Error(), Kind: remote.ErrBusy}
		}
		token.SetAuthHeader(request)
	}
	response, err := b.client.Do(request)
	if err != nil || response.StatusCode < 300 || response.StatusCode == statusResumeIncomplete {
		return response, err
	}
	return nil, refusal(response)
}

func refusal(response *http.Response) error {
	text, _ := remote.Body(response) // the status says enough
	var answer struct{ Error struct{ Message string } }
	if json.Unmarshal(text, &answer) != nil {
		answer.Error.Message = string(text) // a download is refused in plain text
	}
	refused := &remote.Refusal{Status: response.StatusCode, Reason: cmp.Or(answer.Error.Message, http.StatusText(response.StatusCode))}
	switch {
	case refused.Status == http.StatusPreconditionFailed:
		refused.Kind = fs.ErrExist
	case refused.Status != http.StatusNotFound:
	case strings.Contains(refused.Reason, "bucket does not exist"): // only the text tells it from a missing object
		refused.Kind = remote.ErrNoBucket
	default:
		refused.Kind = fs.ErrNotExist
	}
	return refused
}

// call makes a request, and decodes its answer into result unless that is nil.
func (b *bucket) call(ctx context.Context, method, address string, header http.Header, body []byte, result any) (*http.Response, error) {
	response, err := b.send(ctx, method, address, header, body)
	if err != nil {
		return nil, err
	}
	text, err := remote.Body(response)
	if err == nil && result != nil {
		err = json.Unmarshal(text, result)
	}
	return response, err
}

func (b *bucket) Read(ctx context.Context, key string, offset int64, buf []byte) (info remote.Info, err error) {
	// Unless gzip is accepted, the server unpacks an object that is stored so, and ignores the range.
	header := http.Header{"Range": {remote.Range(offset, buf)}, "Accept-Encoding": {"gzip"}}
	got, err := b.send(ctx, http.MethodGet, b.object(key)+"?alt=media", header, nil)
	if refused, ok := errors.AsType[*remote.Refusal](err); ok && refused.Status == http.StatusRequestedRangeNotSatisfiable {
		return info, nil // the object is empty
	}
	if err != nil {
		return info, err
	}
	info.Version = got.Header.Get("X-Goog-Generation")
	info.Size, err = remote.ReadRange(got.Body, got.Header.Get("Content-Range"), got.ContentLength, offset, buf)
	return info, err
}

func (b *bucket) Put(ctx context.Context, key string, data []byte, onlyNew bool) error {
	_, err := b.call(ctx, http.MethodPost, b.uploads("media", key, onlyNew), http.Header{"Content-Type": {"application/octet-stream"}}, data, nil)
	return err
}

func (b *bucket) List(ctx context.Context, prefix, token string) (entries []objstore.Entry, next string, err error) {
	return b.ListAfter(ctx, prefix, "", token)
}

func (b *bucket) ListAfter(ctx context.Context, prefix, after, token string) (entries []objstore.Entry, next string, err error) {
	query := url.Values{"prefix": {prefix}, "delimiter": {"/"}, "maxResults": {"1000"}, "fields": {"items(name,size,timeCreated),prefixes,nextPageToken"}}
	if after != "" {
		query.Set("startOffset", after)
	}
	if token != "" {
		query.Set("pageToken", token)
	}
	var page struct {
		Items []struct {
			Name        string
			Size        int64 `json:",string"`
			TimeCreated time.Time
		}
		Prefixes      []string
		NextPageToken string
	}
	_, err = b.call(ctx, http.MethodGet, b.objects()+"?"+query.Encode(), nil, nil, &page)
	if refused, ok := errors.AsType[*remote.Refusal](err); ok && refused.Status == http.StatusNotFound {
		refused.Kind = remote.ErrNoBucket
	}
	for _, item := range page.Items {
		entries = append(entries, objstore.Entry{Name: item.Name, Size: item.Size, Modified: item.TimeCreated})
	}
	for _, folder := range page.Prefixes {
		entries = append(entries, objstore.Entry{Name: folder, Folder: true})
	}
	return entries, page.NextPageToken, err
}

func (b *bucket) Move(ctx context.Context, from, to string) error {
	if err := b.rewrite(ctx, from, to, false); err != nil {
		return err
	}
	return b.Delete(ctx, from)
}

// rewrite copies an object on the server, which may take several calls. The copy appears whole.
func (b *bucket) rewrite(ctx context.Context, from, to string, onlyNew bool) error {
	address, query := b.object(from)+"/rewriteTo/b/"+b.name+"/o/"+url.PathEscape(to)+"?", condition(onlyNew)
	for {
		var progress struct {
			Done         bool
			RewriteToken string
		}
		if _, err := b.call(ctx, http.MethodPost, address+query.Encode(), nil, nil, &progress); err != nil || progress.Done {
			return err
		}
		if progress.RewriteToken == "" {
			return errors.New("the server left a copy unfinished, with no way to go on")
		}
		query.Set("rewriteToken", progress.RewriteToken)
	}
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := b.call(ctx, http.MethodDelete, b.object(key), nil, nil, nil)
	return err
}
