// Package awsconfig loads the configuration and credentials of AWS clients, and renews temporary credentials before they expire.
package awsconfig

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
)

// expiryWindow is how long before their expiry credentials are renewed. By default the SDK signs with them until
// the last moment, so a request can arrive with credentials that are no longer valid.
const expiryWindow = 2 * time.Minute

// ErrNotRenewed is wrapped by the error of a request for which no credentials could be obtained. Their issuer may be down.
var ErrNotRenewed = errors.New("the AWS keys were not renewed")

// Load finds the configuration as the AWS command line does. A region or a provider that is passed in takes precedence.
func Load(ctx context.Context, region string, provider aws.CredentialsProvider) (aws.Config, error) {
	found, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithCredentialsProvider(provider),
		config.WithCredentialsCacheOptions(func(cache *aws.CredentialsCacheOptions) { cache.ExpiryWindow = expiryWindow }),
		config.WithLogger(logging.Nop{}))
	if cache, cached := found.Credentials.(*aws.CredentialsCache); cached {
		found.Credentials = keys{cache}
	}
	return found, err
}

// keys is a credentials provider that wraps a failure to renew in ErrNotRenewed, since the SDK has no error type for it.
type keys struct{ *aws.CredentialsCache }

func (k keys) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := k.CredentialsCache.Retrieve(ctx)
	if err != nil {
		return credentials, renewalError{err}
	}
	return credentials, nil
}

type renewalError struct{ error }

func (e renewalError) Unwrap() []error { return []error{ErrNotRenewed, e.error} }

// Expired reports whether a service has refused a request because its keys have expired.
func Expired(err error) bool {
	refusal, refused := errors.AsType[smithy.APIError](err)
	return refused && slices.Contains([]string{"ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired"}, refusal.ErrorCode())
}

// Renew makes the next request fetch new credentials, which is needed if this machine's clock is behind
// the service's. It reports false for static credentials, which would not change.
func Renew(ctx context.Context, provider aws.CredentialsProvider) bool {
	cache, cached := provider.(keys)
	if !cached {
		return false
	}
	current, err := cache.Retrieve(ctx)
	cache.Invalidate()
	return err != nil || current.CanExpire
}
