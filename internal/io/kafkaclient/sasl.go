package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// sasl returns the mechanism that the sasl properties describe. Token may be nil.
func (p *properties) sasl(token func(context.Context) (string, error)) sasl.Mechanism {
	const name = "sasl.mechanism"
	mechanism := p.choice(name, "OAUTHBEARER", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
	if token == nil && !p.has(name) {
		p.refuse(name, "is missing, and Java's default, GSSAPI, is not supported", "choose from PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER")
	}
	if mechanism == "OAUTHBEARER" {
		return p.bearer(token)
	}
	module := "ScramLoginModule"
	if mechanism == "PLAIN" {
		module = "PlainLoginModule"
	}
	login := p.jaas(module, "username", "password", "tokenauth")
	user, password := cmp.Or(p.text("sasl.username"), login["username"]), cmp.Or(p.verbatim("sasl.password"), login["password"])
	if user == "" || password == "" {
		p.refuse(jaasProperty, "must give a username and a password for "+mechanism, "add it, or set kafka.sasl.username and kafka.sasl.password")
	}
	auth := scram.Auth{User: user, Pass: password, IsToken: strings.EqualFold(login["tokenauth"], "true")}
	switch mechanism {
	case "PLAIN":
		return plain.Auth{User: user, Pass: password}.AsMechanism()
	case "SCRAM-SHA-256":
		return auth.AsSha256Mechanism()
	}
	return auth.AsSha512Mechanism()
}

func (p *properties) bearer(token func(context.Context) (string, error)) sasl.Mechanism {
	const handler = "sasl.login.callback.handler.class"
	if class := p.text(handler); class != "" && !strings.HasSuffix(class, ".OAuthBearerLoginCallbackHandler") {
		p.refuse(handler, "can only be Kafka's own OAuthBearerLoginCallbackHandler",
			"fetch tokens with kafka."+endpointProperty+", or set the field Token in Go")
	}
	login, extensions := p.jaas("OAuthBearerLoginModule", "clientId", "clientSecret", "scope", "extension_*"), map[string]string{}
	for key, value := range login {
		if name, ok := strings.CutPrefix(key, "extension_"); ok {
			extensions[name] = value
		}
	}
	if token == nil {
		token = p.tokenEndpoint(login)
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		current, err := token(ctx)
		return oauth.Auth{Token: current, Extensions: extensions}, err
	})
}

const endpointProperty = "sasl.oauthbearer.token.endpoint.url"

// tokenEndpoint returns a function that reads a token from a file, or gets one with OAuth's client credentials grant.
func (p *properties) tokenEndpoint(login map[string]string) func(context.Context) (string, error) {
	client := clientcredentials.Config{
		TokenURL:     p.text(endpointProperty),
		ClientID:     cmp.Or(p.text("sasl.oauthbearer.client.credentials.client.id"), login["clientId"]),
		ClientSecret: cmp.Or(p.text("sasl.oauthbearer.client.credentials.client.secret"), login["clientSecret"]),
		Scopes:       strings.Fields(cmp.Or(p.text("sasl.oauthbearer.scope"), login["scope"])),
	}
	switch endpoint, err := url.Parse(client.TokenURL); {
	case err == nil && endpoint.Scheme == "file":
		return func(context.Context) (string, error) {
			token, err := readFile(cmp.Or(endpoint.Path, endpoint.Opaque))
			return strings.TrimSpace(string(token)), err
		}
	case err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http":
		p.refuse(endpointProperty, "must be an https, http or file address", "give the identity provider's, or set the field Token in Go")
	case client.ClientID == "" || client.ClientSecret == "":
		p.refuse(jaasProperty, "must give a clientId and a clientSecret for OAUTHBEARER", "add them")
	}
	// The source keeps its context for every renewal, so the time limit has to be the HTTP client's.
	tokens := client.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: 10 * time.Second}))
	return func(context.Context) (string, error) {
		token, err := tokens.Token()
		if err != nil {
			return "", tokenFailure(err)
		}
		return token.AccessToken, nil
	}
}

// tokenFailure returns an error without the provider's address and response, either of which may hold a secret.
func tokenFailure(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := refusal.Response.StatusCode
		transient := status >= 500 || status == http.StatusTooManyRequests
		return classified{fmt.Errorf("the OAuth token endpoint answered with status %d", status), transient}
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the OAuth token endpoint cannot be reached: %w", request.Err)
	}
	return errors.New("the OAuth token endpoint's answer holds no token")
}
