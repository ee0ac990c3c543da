package hdfs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
)

// A cluster implements remote.Service. It uses WebHDFS because the Go client of the native
// protocol has no rename that fails if the target exists, which CommitNew needs.
type cluster struct {
	client    *http.Client
	identity  url.Values
	nameNodes []string
	// failovers counts the switches to the next NameNode, and so selects the current one.
	failovers atomic.Uint64
}

// send sends an operation to a NameNode. If that redirects to a DataNode, it sends the data there.
func (c *cluster) send(ctx context.Context, method, key string, query url.Values, data []byte) (*http.Response, error) {
	maps.Copy(query, c.identity)
	failovers := c.failovers.Load()
	nameNode := strings.TrimRight(c.nameNodes[failovers%uint64(len(c.nameNodes))], "/")
	// Hadoop reads a plus in a path as a space, and a semicolon as the end of the path.
	escaped := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(key))
	response, err := c.exchange(ctx, method, nameNode+"/webhdfs/v1/"+escaped+"?"+query.Encode(), nil)
	if err != nil {
		if _, refused := errors.AsType[*remote.Refusal](err); !refused || errors.Is(err, remote.ErrBusy) {
			c.failovers.CompareAndSwap(failovers, failovers+1)
		}
		return nil, err
	}
	if response.StatusCode != http.StatusTemporaryRedirect && len(data) == 0 {
		return response, nil
	}
	if _, err := remote.Body(response); err != nil {
		return nil, err
	}
	response, err = c.exchange(ctx, method, response.Header.Get("Location"), data)
	// A standby redirects a CREATE as if it were active. The error comes only when the DataNode calls it back.
	if errors.Is(err, remote.ErrBusy) {
		c.failovers.CompareAndSwap(failovers, failovers+1)
	}
	return response, err
}

// exchange makes one HTTP request, and translates a Hadoop exception into a remote.Refusal.
func (c *cluster) exchange(ctx context.Context, method, address string, data []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(data))
	if err != nil || request.URL.Host == "" {
		return nil, errors.New("a NameNode's or DataNode's address is not a URL")
	}
	request.Header.Set("Content-Type", "application/octet-stream")
	// A cluster may require this header even from clients that are not browsers.
	request.Header.Set("X-XSRF-Header", "arrowstream")
	response, err := c.client.Do(request)
	if err != nil || response.StatusCode < 300 || response.StatusCode == http.StatusTemporaryRedirect {
		return response, err
	}
	text, _ := remote.Body(response) // If the body cannot be read, the status is enough.
	var answer struct {
		RemoteException struct{ Exception, Message string }
	}
	if json.Unmarshal(text, &answer) != nil {
		return nil, &remote.Refusal{Status: response.StatusCode, Reason: http.StatusText(response.StatusCode)}
	}
	thrown := answer.RemoteException
	refusal := &remote.Refusal{Status: response.StatusCode, Reason: thrown.Exception + ": " + thrown.Message, Kind: kinds[thrown.Exception]}
	// A NameNode that is not active cannot check a delegation token, and says why only in the text of a SecurityException.
	if errors.Is(refusal.Kind, fs.ErrPermission) && wrapsTransient.MatchString(thrown.Message) {
		refusal.Kind = remote.ErrBusy
	}
	if token := c.identity.Get("delegation"); token != "" {
		refusal.Reason = strings.ReplaceAll(refusal.Reason, token, "...")
	}
	// Hadoop answers 403 to any IOException, which alone does not mean that access was denied.
	if refusal.Status == http.StatusForbidden {
		refusal.Kind = cmp.Or(refusal.Kind, errFailed)
	}
	return nil, refusal
}

var wrapsTransient = regexp.MustCompile(`\b(Standby|Retriable)Exception(:|$)`)

var errFailed = errors.New("the operation failed")

var kinds = map[string]error{
	"FileNotFoundException": fs.ErrNotExist, "FileAlreadyExistsException": fs.ErrExist,
	"AccessControlException": fs.ErrPermission, "SecurityException": fs.ErrPermission, "InvalidToken": fs.ErrPermission,
	"StandbyException": remote.ErrBusy, "RetriableException": remote.ErrBusy, "SafeModeException": remote.ErrBusy,
	"AlreadyBeingCreatedException": remote.ErrBusy, "RecoveryInProgressException": remote.ErrBusy,
	"ObserverRetryOnActiveException": remote.ErrBusy, "NotReplicatedYetException": remote.ErrBusy,
}

// call runs an operation, and decodes its response into result unless result is nil or the response is empty.
func (c *cluster) call(ctx context.Context, method, key string, query url.Values, data []byte, result any) error {
	response, err := c.send(ctx, method, key, query, data)
	if err != nil {
		return err
	}
	text, err := remote.Body(response)
	if err != nil || result == nil || len(text) == 0 {
		return err
	}
	return json.Unmarshal(text, result)
}
