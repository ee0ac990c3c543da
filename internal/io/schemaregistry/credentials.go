package schemaregistry

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// OptionPrefix starts the name of each option that holds a credential.
const OptionPrefix = "confluent.schema.registry."

// Credentials authenticate to a registry. At most one of UserInfo, Token and Issuer is needed.
type Credentials struct {
	// UserInfo is user:password, and Token a bearer token.
	UserInfo, Token string
	// Issuer is the URL of the token endpoint for OAuth's client credentials grant.
	Issuer, ClientID, ClientSecret, Scope string
	// LogicalCluster and IdentityPool go with a token to Confluent Cloud.
	LogicalCluster, IdentityPool string
}

// Options returns the field that each option sets. The names are Confluent's.
func (c *Credentials) Options() map[string]*string {
	return map[string]*string{
		OptionPrefix + "basic.auth.user.info":            &c.UserInfo,
		OptionPrefix + "bearer.auth.token":               &c.Token,
		OptionPrefix + "bearer.auth.issuer.endpoint.url": &c.Issuer,
		OptionPrefix + "bearer.auth.client.id":           &c.ClientID,
		OptionPrefix + "bearer.auth.client.secret":       &c.ClientSecret,
		OptionPrefix + "bearer.auth.scope":               &c.Scope,
		OptionPrefix + "bearer.auth.logical.cluster":     &c.LogicalCluster,
		OptionPrefix + "bearer.auth.identity.pool.id":    &c.IdentityPool,
		// Confluent's clients are told which of the others to use. Here that follows from which are given.
		OptionPrefix + "basic.auth.credentials.source":  new(string),
		OptionPrefix + "bearer.auth.credentials.source": new(string),
	}
}

const oauthHint = "check the options " + OptionPrefix + "bearer.auth.issuer.endpoint.url, client.id, client.secret and scope"

func (c Credentials) check() error {
	if c.Issuer+c.ClientID+c.ClientSecret == "" {
		return nil
	}
	if issuer, ok := parseAddress(c.Issuer); !ok || issuer.User != nil || c.ClientID == "" || c.ClientSecret == "" {
		return fault.Failed("INVALID_OPTIONS", "OAuth needs an issuer's URL, a client id and a client secret").WithHint(oauthHint)
	}
	return nil
}

func basic(userInfo string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(userInfo))
}

// authorize adds the credentials to a request. It reports whether it used a cached token, which may have been revoked since.
func (c *Client) authorize(header http.Header) (tokenWasCached bool, err error) {
	token := strings.TrimSpace(c.credentials.Token)
	if c.credentials.Issuer != "" {
		if token, tokenWasCached, err = c.token.get(c.fetchToken); err != nil {
			return false, err
		}
	}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	} else if c.credentials.UserInfo != "" {
		header.Set("Authorization", basic(c.credentials.UserInfo))
	}
	if cluster := c.credentials.LogicalCluster; cluster != "" {
		header.Set("Target-Sr-Cluster", cluster)
	}
	if pool := c.credentials.IdentityPool; pool != "" {
		header.Set("Confluent-Identity-Pool-Id", pool)
	}
	return tokenWasCached, nil
}

// A tokenCache keeps an OAuth token for four fifths of its lifetime.
type tokenCache struct {
	mu    sync.Mutex
	value string
	until time.Time
}

func (t *tokenCache) get(fetch func() (string, time.Duration, error)) (token string, kept bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	asked := time.Now()
	if asked.Before(t.until) {
		return t.value, true, nil
	}
	token, lifetime, err := fetch()
	t.value, t.until = token, asked.Add(lifetime/5*4)
	return token, false, err
}

func (t *tokenCache) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.until = time.Time{}
}

// fetchToken performs OAuth's client credentials grant. The package x/oauth2 is not
// used, as it would link an HTTP client into every program.
func (c *Client) fetchToken() (token string, lifetime time.Duration, err error) {
	form := url.Values{"grant_type": {"client_credentials"}}
	if c.credentials.Scope != "" {
		form.Set("scope", c.credentials.Scope)
	}
	header := http.Header{
		"Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"},
		"Authorization": {basic(url.QueryEscape(c.credentials.ClientID) + ":" + url.QueryEscape(c.credentials.ClientSecret))},
	}
	status, text, err := c.exchange(strings.TrimSpace(c.credentials.Issuer), header, []byte(form.Encode()))
	if err != nil {
		return "", 0, fault.Failed("", "cannot get a token for %w: %v", ErrUnanswered, err).
			Transient(isTransientError(err)).WithHint(oauthHint)
	}
	var answer struct {
		Token     string      `json:"access_token"`
		ExpiresIn json.Number `json:"expires_in"` // some issuers put it in quotes
		Error     string      `json:"error"`
	}
	if json.Unmarshal(text, &answer) != nil || status != http.StatusOK || answer.Token == "" {
		return "", 0, fault.Failed("", "cannot get a token for %w: the issuer answered with status %d: %.100s",
			ErrUnanswered, status, cmp.Or(answer.Error, "no token")).Transient(isTransientStatus(status)).WithHint(oauthHint)
	}
	seconds, _ := answer.ExpiresIn.Int64() // without a lifetime, the token serves one request
	return answer.Token, time.Duration(seconds) * time.Second, nil
}
