// Package schemaregistry is a client of a Confluent schema registry, and reads and writes the
// frames (Confluent's wire format) by which records name their schemas.
//
// The request and response types, error codes and framing come from franz-go's package sr. Requests are sent through the session's
// HTTPClient and not through sr.Client, which would link an HTTP client and TLS into programs that use no registry.
//
// An outage of the registry is reported as ErrUnanswered, so that it is never mistaken for a malformed record.
package schemaregistry

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A Client reaches one registry. Goroutines may share it.
type Client struct {
	http HTTPClient
	// addresses are those of its servers, without credentials.
	addresses   []string
	credentials Credentials
	token       tokenCache
}

// An HTTPClient sends requests. A program brings its own, so that one without a registry links neither HTTP nor TLS.
type HTTPClient = interface {
	Do(*http.Request) (*http.Response, error)
}

// New returns a client for a comma-separated list of URLs. It does not connect, and its errors repeat none of the URLs.
func New(client HTTPClient, addresses string, credentials Credentials) (*Client, error) {
	if client == nil {
		return nil, fault.Failed("", "the session has no HTTP client with which to reach a schema registry").
			WithHint("set HTTPClient in its Options, for instance to http.DefaultClient")
	}
	c := &Client{http: client, credentials: credentials}
	for address := range strings.SplitSeq(addresses, ",") {
		u, ok := parseAddress(address)
		if !ok || u.RawQuery != "" {
			return nil, fault.Failed("INVALID_OPTIONS", "the schema registry's address is malformed").
				WithHint("write it as in https://host:8081")
		}
		if password, ok := u.User.Password(); ok && c.credentials.UserInfo == "" {
			c.credentials.UserInfo = u.User.Username() + ":" + password
		}
		u.User = nil
		c.addresses = append(c.addresses, strings.TrimSuffix(u.String(), "/"))
	}
	return c, credentials.check()
}

// parseAddress refuses a URL in which an unescaped password may have spilled into the parts that errors show.
func parseAddress(address string) (*url.URL, bool) {
	u, err := url.Parse(strings.TrimSpace(address))
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.Fragment == "" &&
		!strings.Contains(u.Path+u.RawQuery, "@")
}

// String gives the registry's addresses.
func (c *Client) String() string { return strings.Join(c.addresses, ",") }

// ErrUnanswered is wrapped by the error of a schema lookup that got no answer. Nothing is then known about the records with that schema.
var ErrUnanswered = errors.New("the schema registry")

var errNoSchema = errors.New("the schema registry has no such schema")

const (
	requestTimeout = 10 * time.Second
	maxAnswerBytes = 8 << 20
)

// send gets a path, or posts a schema to it. It retries for about a second, with each server in turn.
func (c *Client) send(path string, posted *sr.Schema) (found sr.SubjectSchema, err error) {
	var body []byte
	if posted != nil {
		if body, err = json.Marshal(posted); err != nil {
			return found, err
		}
	}
	turn := 0
	// SQL functions have no context, so requestTimeout bounds the wait.
	err = objstore.Policy{Attempts: max(5, len(c.addresses))}.Do(context.Background(), func() (err error) {
		found, err = c.request(c.addresses[turn%len(c.addresses)]+path, body)
		turn++
		return err
	})
	return found, err
}

func (c *Client) request(address string, body []byte) (found sr.SubjectSchema, err error) {
	header := http.Header{"Content-Type": {"application/vnd.schemaregistry.v1+json"}}
	tokenWasCached, err := c.authorize(header)
	if err != nil {
		return found, err
	}
	status, text, err := c.exchange(address, header, body)
	if err != nil {
		return found, fault.Failed("", "cannot reach %w: %v", ErrUnanswered, err).Transient(isTransientError(err)).
			WithHint("check schemaRegistryAddress, and that the registry is running")
	}
	if status == http.StatusOK && json.Unmarshal(text, &found) == nil && (found.ID != 0 || found.Schema.Schema != "") {
		return found, nil
	}
	if status == http.StatusUnauthorized && tokenWasCached {
		c.token.forget() // the next attempt gets a new one
	}
	var refusal sr.ResponseError
	_ = json.Unmarshal(text, &refusal) // a proxy's answer need not be JSON
	if refusal.ErrorCode == sr.ErrSchemaNotFound.Code {
		return found, errNoSchema
	}
	failure := fault.Failed("", "%w answered %s with status %d: %.300s",
		ErrUnanswered, address, status, cmp.Or(refusal.Message, "no schema"))
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		failure.Hint = "check the options that start with " + OptionPrefix
	case http.StatusConflict:
		failure.Hint = "give a schema that is compatible with the subject's, or another subject"
	default:
		failure.Hint = "check schemaRegistryAddress and subject"
	}
	return found, failure.Transient(isTransientStatus(status) || status == http.StatusUnauthorized && tokenWasCached)
}

func isTransientError(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !untrusted
}

func isTransientStatus(status int) bool {
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

func (c *Client) exchange(address string, header http.Header, body []byte) (status int, answer []byte, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header = header
	response, err := c.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return response.StatusCode, answer, errors.Join(err, response.Body.Close())
}
