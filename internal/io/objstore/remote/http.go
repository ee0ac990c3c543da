package remote

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// NewClient returns a client that keeps enough connections for a query's workers, and follows no redirect.
func NewClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			IdleConnTimeout:     time.Minute,
			MaxIdleConnsPerHost: 64,
			DisableCompression:  true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Range returns the header that asks for enough to fill buf from an offset.
func Range(offset int64, buf []byte) string {
	return fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(buf))-1)
}

// ReadRange fills buf from the response to a Range request, given its Content-Range and
// Content-Length, and closes the body. It returns the size of the whole object.
func ReadRange(body io.ReadCloser, contentRange string, length, offset int64, buf []byte) (size int64, err error) {
	defer body.Close() //nolint:errcheck // nothing was written
	if contentRange == "" && offset == 0 && length >= 0 {
		return length, Fill(body, buf[:min(length, int64(len(buf)))])
	}
	_, total, _ := strings.Cut(contentRange, "/")
	size, err = strconv.ParseInt(total, 10, 64)
	if err != nil || size < offset || !strings.HasPrefix(contentRange, fmt.Sprintf("bytes %d-", offset)) {
		return 0, fmt.Errorf("the server sent the range %q when asked for %s", contentRange, Range(offset, buf))
	}
	return size, Fill(body, buf[:min(size-offset, int64(len(buf)))])
}

// Fill reads all of buf from a response body. A body that ends early is a transient error.
func Fill(body io.Reader, buf []byte) error {
	if _, err := io.ReadFull(body, buf); err != nil {
		return truncated(err)
	}
	return nil
}

// Body reads and closes the body of a response that holds no object data.
func Body(response *http.Response) ([]byte, error) {
	defer response.Body.Close() //nolint:errcheck // nothing was written
	data, err := io.ReadAll(io.LimitReader(response.Body, 64<<20))
	if err != nil {
		return nil, truncated(err)
	}
	return data, nil
}

// truncated returns the error for a response that ended early. It does not wrap err,
// which may be io.EOF and so look like the end of an object.
func truncated(err error) error {
	return fmt.Errorf("%w in the answer: %s", io.ErrUnexpectedEOF, err.Error())
}
