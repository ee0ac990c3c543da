// Package s3 serves s3:// and s3a:// addresses, on Amazon S3 and on servers like it.
//
// Credentials, region and endpoint are found as the AWS command line finds
// them. The server must honour If-None-Match on writes.
package s3

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/arrowstream/arrowstream/internal/io/awsconfig"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
	"github.com/arrowstream/arrowstream/stores"
)

// Options override what the environment says. The zero value works.
type Options struct {
	// Endpoint is the URL of a server other than Amazon's. Empty means AWS_ENDPOINT_URL, or else Amazon's.
	Endpoint string
	// Region is where requests go first. Empty means AWS_REGION or the profile's, or else us-east-1.
	Region string
	// Credentials sign the requests. Nil means the AWS SDK's default chain.
	Credentials aws.CredentialsProvider
}

// Driver returns the driver to list in a session's options.
func Driver(options Options) stores.Driver { return objstore.NewDriver(options.connect, "s3", "s3a") }

var bucketName = regexp.MustCompile(`^[\w.-]+$`)

func (o Options) connect(ctx context.Context, scheme, name string) (objstore.Folders, error) {
	if !bucketName.MatchString(name) {
		return nil, objstore.BadAddress("the %s:// address does not start with a bucket's name", scheme).
			WithHint("write %s://bucket/path", scheme)
	}
	address := scheme + "://" + name
	found, err := awsconfig.Load(ctx, o.Region, o.Credentials)
	if err == nil {
		_, err = found.Credentials.Retrieve(ctx)
	}
	if err != nil {
		return nil, remote.NoCredentials(address, err,
			"set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give the machine a role")
	}
	found.Region = cmp.Or(found.Region, "us-east-1")
	b := &bucket{name: &name, express: strings.HasSuffix(name, "--x-s3")}
	b.client.Store(s3.NewFromConfig(found, func(client *s3.Options) {
		if endpoint := cmp.Or(o.Endpoint, aws.ToString(client.BaseEndpoint)); endpoint != "" {
			client.BaseEndpoint, client.UsePathStyle = &endpoint, !b.express
		}
		client.Retryer = aws.NopRetryer{}
		// Writes carry a checksum of our choice, instead of the SDK's defaults, which only some servers support.
		client.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		client.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	}))
	return remote.Folders(b, address), nil
}
