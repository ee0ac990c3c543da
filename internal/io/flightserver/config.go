// Package flightserver serves Arrow Flight for the tables of a session.
//
// Tables with the same address share a listener, which stays open while any of their queries runs. Each table has
// its own token, and a caller learns nothing about the tables that its token does not open. A table listens beyond
// loopback only if it has a token or explicitly allows unauthenticated callers.
package flightserver

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
)

// A Config is the options that a source and a sink have in common.
type Config struct {
	Name, Listen, Token  string
	AllowUnauthenticated bool
	CertFile, KeyFile    string
}

// Title names the table in progress reports and checkpoints. It leaves out the address, which may change between runs.
func (c Config) Title() string { return "flight[" + strings.ToLower(c.Name) + "]" }

func invalid(option, hint, format string, args ...any) error {
	return options.Blame(option, fault.Invalid(fault.Position{}, "", format, args...).WithHint("%s", hint))
}

// check validates the configuration, and returns the address in canonical form.
func (c Config) check() (address string, err error) {
	host, port, err := net.SplitHostPort(c.Listen)
	number, portErr := strconv.ParseUint(port, 10, 16)
	// Names are never resolved, so DNS cannot influence whether the address counts as loopback.
	host = strings.ToLower(host)
	if host == "localhost" {
		host = "127.0.0.1"
	}
	ip, _ := netip.ParseAddr(host) // a host name does not count as loopback
	switch {
	case c.Name == "":
		return "", invalid("name", "set Name to what clients will ask for", "a flight table needs a name")
	case c.Listen == "":
		return "", invalid("listen", "add OPTIONS (listen '127.0.0.1:8815')", "a flight table needs an address to listen on")
	case cmp.Or(err, portErr) != nil || number == 0 || strings.Contains(host, "@"):
		return "", invalid("listen", "give a host and a port, such as '127.0.0.1:8815'", "option listen is not an address")
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", invalid("token", "use printable ASCII, without spaces or a line break at the end", "the token cannot be sent in a header")
	case !ip.IsLoopback() && c.Token == "" && !c.AllowUnauthenticated:
		return "", invalid("listen", "add token '${env:FLIGHT_TOKEN}', or accept that with allowUnauthenticated true",
			"%s is not a loopback address, so anyone who can reach it could use the table", c.Listen)
	case (c.CertFile == "") != (c.KeyFile == ""):
		return "", invalid("tlsCertFile", "give both, as files of PEM", "tlsCertFile and tlsKeyFile go together")
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

func (c Config) loadTLS() (*tls.Config, error) {
	// The library's error would repeat a key that was given in place of its file's name.
	if strings.Contains(c.CertFile+c.KeyFile, "-----BEGIN") {
		return nil, invalid("tlsKeyFile", "give the names of the files", "tlsCertFile and tlsKeyFile cannot hold PEM themselves")
	}
	pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return nil, invalid("tlsCertFile", "give a certificate and its key, as files of PEM", "cannot load the TLS certificate: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}
