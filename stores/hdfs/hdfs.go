// Package hdfs serves hdfs:// addresses, through the WebHDFS interface of a NameNode.
//
// It does not speak Kerberos, so a secure cluster needs a delegation token.
package hdfs

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"os/user"
	"strings"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
	"github.com/arrowstream/arrowstream/stores"
)

// Options override what the environment says. The zero value works.
type Options struct {
	// NameNodes maps the authority of an address, such as "namenode:8020" or a name service, to the URLs of its NameNodes' web
	// servers. An authority that is not listed is looked up in HADOOP_CONF_DIR, or else is assumed to serve on port 9870.
	NameNodes map[string][]string
	// User is the user name on a cluster with simple authentication. Empty means HADOOP_USER_NAME, or else the process's user.
	User string
	// Token is a delegation token, as WebHDFS encodes them. Empty means WEBHDFS_DELEGATION_TOKEN.
	Token string
}

// Driver returns the driver to list in a session's options.
func Driver(options Options) stores.Driver { return objstore.NewDriver(options.connect, "hdfs") }

func (o Options) connect(_ context.Context, _, authority string) (objstore.Folders, error) {
	address := "hdfs://" + authority
	cluster := &cluster{client: remote.NewClient(), nameNodes: o.NameNodes[authority]}
	if len(cluster.nameNodes) == 0 {
		site, err := readSite()
		if err != nil {
			return nil, err
		}
		if cluster.nameNodes, err = site.nameNodes(authority); err != nil {
			return nil, err
		}
	}
	name := cmp.Or(o.User, os.Getenv("HADOOP_USER_NAME"))
	if token := cmp.Or(o.Token, os.Getenv("WEBHDFS_DELEGATION_TOKEN")); token != "" {
		cluster.identity = url.Values{"delegation": {token}}
	} else if name != "" {
		cluster.identity = url.Values{"user.name": {name}}
	} else if current, err := user.Current(); err == nil {
		cluster.identity = url.Values{"user.name": {current.Username}}
	} else {
		return nil, remote.NoCredentials(address, errors.New("the process's user has no name"), "set HADOOP_USER_NAME")
	}
	return remote.Folders(cluster, address), nil
}

// nameNodes returns the web servers of the NameNode or name service that starts an address.
func (s site) nameNodes(authority string) (urls []string, err error) {
	if authority == "" {
		if fallback, ok := strings.CutPrefix(s["fs.defaultFS"], "hdfs://"); ok {
			authority = strings.TrimRight(fallback, "/")
		}
	}
	named, err := url.Parse("hdfs://" + authority)
	if err != nil || named.Hostname() == "" || named.Host != authority {
		return nil, objstore.BadAddress("the hdfs:// address does not start with a NameNode or a name service").
			WithHint("write hdfs://namenode:8020/path, or set HADOOP_CONF_DIR")
	}
	scheme, port := "http", "9870"
	if s["dfs.http.policy"] == "HTTPS_ONLY" {
		scheme, port = "https", "9871"
	}
	setting := "dfs.namenode." + scheme + "-address"
	for id := range strings.SplitSeq(s["dfs.ha.namenodes."+authority], ",") {
		if host := cmp.Or(s[setting+"."+authority+"."+strings.TrimSpace(id)], s[setting+"."+authority]); host != "" {
			urls = append(urls, scheme+"://"+host)
		}
	}
	if urls != nil {
		return urls, nil
	}
	if _, configured, err := net.SplitHostPort(s[setting]); err == nil {
		port = configured
	}
	return []string{scheme + "://" + net.JoinHostPort(named.Hostname(), port)}, nil
}
