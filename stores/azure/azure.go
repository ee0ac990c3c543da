// Package azure serves abfss://, abfs://, wasbs:// and az:// addresses, on Azure
// Blob Storage with or without a hierarchical namespace.
//
// An address is scheme://container@account.dfs.core.windows.net/path, or
// scheme://container/path for the account that the environment names.
package azure

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
	"github.com/arrowstream/arrowstream/stores"
)

// Options override what the environment says. The zero value works.
type Options struct {
	// ConnectionString gives one account's endpoint, and its key or signature.
	// Empty means AZURE_STORAGE_CONNECTION_STRING.
	ConnectionString string
	// Credentials sign in to any other account. Nil means AZURE_STORAGE_KEY or
	// AZURE_STORAGE_SAS_TOKEN, or else the Azure SDK's default chain.
	Credentials azcore.TokenCredential
}

// Driver returns the driver to list in a session's options.
func Driver(options Options) stores.Driver {
	return objstore.NewDriver(options.connect, "abfss", "abfs", "wasbs", "az")
}

var (
	// authorityParts matches the container, optionally followed by the account and its cloud's domain.
	authorityParts = regexp.MustCompile(`^([$a-z0-9-]+)(?:@([a-z0-9]+)(?:\.(?:dfs|blob)\.([a-z0-9.-]+))?)?$`)
	// connectionAccount finds the account that a connection string is for.
	connectionAccount = regexp.MustCompile(`(?:^|;)(?:AccountName=(\w+)|BlobEndpoint=https://(\w+)\.blob\.)`)

	storageScope = policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}}
)

func (o Options) connect(ctx context.Context, scheme, authority string) (objstore.Folders, error) {
	parts := authorityParts.FindStringSubmatch(authority)
	if parts == nil {
		return nil, objstore.BadAddress("the %s:// address does not start with a container and its account", scheme).
			WithHint("write %s://container@account.dfs.core.windows.net/path", scheme)
	}
	address, name, account, domain := scheme+"://"+authority, parts[1], parts[2], cmp.Or(parts[3], "core.windows.net")
	options := &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Retry:     policy.RetryOptions{MaxRetries: -1},
		Transport: remote.NewClient(),
	}}

	var b *blobs
	var err error
	connection := cmp.Or(o.ConnectionString, os.Getenv("AZURE_STORAGE_CONNECTION_STRING"))
	if connection != "" && (account == "" || account == accountOf(connection)) {
		b, err = fromConnectionString(connection, name, options)
	} else if account := cmp.Or(account, os.Getenv("AZURE_STORAGE_ACCOUNT")); account != "" {
		b, err = o.signIn(ctx, account, "https://"+account+".blob."+domain+"/"+name, options)
	} else {
		return nil, objstore.BadAddress("%s names no storage account", address).
			WithHint("write %s@account.dfs.core.windows.net, or set AZURE_STORAGE_ACCOUNT", address)
	}
	if err != nil {
		return nil, remote.NoCredentials(address, err,
			"set AZURE_STORAGE_CONNECTION_STRING or AZURE_STORAGE_KEY, or run az login, or give the machine an identity")
	}
	return remote.Folders(b, address), nil
}

func accountOf(connection string) string {
	if found := connectionAccount.FindStringSubmatch(connection); found != nil {
		return found[1] + found[2]
	}
	return ""
}

// errMalformed replaces errors that might quote a secret.
var errMalformed = errors.New("the connection string, key or signature is malformed")

func fromConnectionString(connection, name string, options *container.ClientOptions) (*blobs, error) {
	client, err := container.NewClientFromConnectionString(connection, name, options)
	if err == nil {
		_, err = url.Parse(client.URL())
	}
	if err != nil {
		return nil, errMalformed
	}
	return &blobs{client: client}, nil
}

// signIn authenticates with Options.Credentials, or else with a key or signature from the environment, or else with the
// default chain.
func (o Options) signIn(ctx context.Context, account, endpoint string, options *container.ClientOptions) (b *blobs, err error) {
	b = &blobs{identity: o.Credentials}
	// A key or signature from the environment is sent only to its own account.
	if b.identity == nil && cmp.Or(os.Getenv("AZURE_STORAGE_ACCOUNT"), account) == account {
		if key := os.Getenv("AZURE_STORAGE_KEY"); key != "" {
			shared, err := container.NewSharedKeyCredential(account, key)
			if err != nil {
				return nil, errMalformed
			}
			b.client, err = container.NewClientWithSharedKeyCredential(endpoint, shared, options)
			return b, err
		}
		if signature := os.Getenv("AZURE_STORAGE_SAS_TOKEN"); signature != "" {
			b.client, err = container.NewClientWithNoCredential(endpoint+"?"+strings.TrimPrefix(signature, "?"), options)
			return b, err
		}
	}
	if b.identity == nil {
		if b.identity, err = azidentity.NewDefaultAzureCredential(nil); err != nil {
			return nil, err
		}
	}
	if _, err := b.bearer(ctx); err != nil {
		return nil, err
	}
	b.client, err = container.NewClient(endpoint, b.identity, options)
	return b, err
}
