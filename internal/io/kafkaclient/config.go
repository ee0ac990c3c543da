// Package kafkaclient holds what the Kafka source and sink share: the translation of the Java
// client's properties to franz-go's options, and the requests that both make.
//
// Each property is applied, ignored with a warning, or refused by name. No error quotes a value that may be a secret.
// Every request carries the leader epoch, so a stale broker cannot answer from an outdated log.
package kafkaclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"math"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// Settings are a connector's fields that concern its client.
type Settings struct {
	Brokers    []string
	Properties map[string]string
	TLS        *tls.Config
	Token      func(context.Context) (string, error)
}

// A Config holds validated Settings.
type Config struct {
	// Ignored is a warning that names the properties which have no effect here, or nil.
	Ignored error

	Group         string
	ReadCommitted bool

	// MaxRequestBytes bounds a record, and a batch of them.
	MaxRequestBytes                     int
	Compression                         kgo.CompressionCodec
	TransactionTimeout, DeliveryTimeout time.Duration
	// RetryTimeout is how long a request is retried after transient errors.
	RetryTimeout time.Duration

	brokers    []string
	fetchBytes int32
	options    []kgo.Opt
}

const (
	// maxWireBytes is the largest request or response that franz-go can be set to allow.
	maxWireBytes = 1 << 30
	// fetchByName is the last version of Fetch that identifies topics by name, which a cluster without topic ids needs.
	fetchByName = 12
)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// Parse checks the settings. It reads the files that they name, and connects to nothing.
func (s Settings) Parse() (*Config, error) {
	p := newProperties(s.Properties)
	c := &Config{
		Group:              p.text("group.id"),
		ReadCommitted:      p.choice("isolation.level", "read_committed", "read_uncommitted") == "read_committed",
		MaxRequestBytes:    p.number("max.request.size", 1<<20, 1<<10, maxWireBytes/2),
		Compression:        codecs[p.choice("compression.type", "none", "gzip", "snappy", "lz4", "zstd")],
		TransactionTimeout: p.millis("transaction.timeout.ms", time.Minute, 100, math.MaxInt32),
		DeliveryTimeout:    p.millis("delivery.timeout.ms", 2*time.Minute, 1000, math.MaxInt32),
		brokers:            p.brokers(s.Brokers),
		fetchBytes:         int32(p.number("max.partition.fetch.bytes", 1<<20, 1, maxWireBytes/2)),
		RetryTimeout:       p.millis("default.api.timeout.ms", 30*time.Second, 0, math.MaxInt32),
	}
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), fetchByName)
	c.options = append(p.security(s),
		kgo.SeedBrokers(c.brokers...),
		kgo.ClientID(cmp.Or(p.text("client.id"), "arrowstream")),
		kgo.DialTimeout(p.millis("socket.connection.setup.timeout.ms", 10*time.Second, 1, math.MaxInt32)),
		kgo.RequestTimeoutOverhead(p.millis("request.timeout.ms", 30*time.Second, 100, 900_000)),
		kgo.MaxVersions(versions), kgo.DisableClientMetrics(), kgo.BrokerMaxReadBytes(maxWireBytes), kgo.BrokerMaxWriteBytes(maxWireBytes),
		// Client.Retry and the engine retry through outages, so franz-go needs only enough retries to follow a leader that has moved.
		kgo.RequestRetries(3), kgo.RetryBackoffFn(backoff), kgo.MetadataMinAge(100*time.Millisecond),
	)
	c.Ignored = p.checkUnread()
	return c, p.err
}

func backoff(failures int) time.Duration {
	return min(20*time.Millisecond<<min(failures, 6), time.Second)
}

// listenerName is what Java allows before an address, as in SSL://host:9093.
var listenerName = regexp.MustCompile(`^\w+://`)

func (p *properties) brokers(given []string) (addresses []string) {
	const name = "bootstrap.servers"
	if listed := p.text(name); len(given) == 0 && listed != "" {
		given = strings.Split(listed, ",")
	}
	if len(given) == 0 {
		p.refuse(name, "is missing", "add OPTIONS (kafka.bootstrap.servers 'host:9092'), or set Brokers in Go")
	}
	for _, address := range given {
		address = listenerName.ReplaceAllString(strings.TrimSpace(address), "")
		host, port, _ := net.SplitHostPort(address)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.ContainsAny(host, "@/ ") {
			p.refuse(name, "must list host:port, with commas between", "give credentials in kafka.sasl.jaas.config")
		}
		addresses = append(addresses, address)
	}
	return addresses
}

// security returns the options for TLS and SASL, and refuses settings of either that would go unused.
func (p *properties) security(s Settings) (options []kgo.Opt) {
	const name = "security.protocol"
	protocol := p.choice(name, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	encrypts, authenticates := strings.HasSuffix(protocol, "SSL"), strings.HasPrefix(protocol, "SASL")
	if !p.has(name) {
		encrypts, authenticates = s.TLS != nil, s.Token != nil
	}
	if !encrypts && (s.TLS != nil || p.hasFamily("ssl.")) {
		p.refuse(name, "does not turn TLS on, though there are settings for it", "set it to SSL or SASL_SSL, or remove the kafka.ssl options")
	}
	if !authenticates && (s.Token != nil || p.hasFamily("sasl.")) {
		p.refuse(name, "does not turn SASL on, though there are settings for it",
			"set it to SASL_SSL or SASL_PLAINTEXT, or remove the kafka.sasl options")
	}
	if encrypts {
		options = append(options, kgo.DialTLSConfig(p.tls(s.TLS)))
	}
	if authenticates {
		options = append(options, kgo.SASL(p.sasl(s.Token)))
	}
	return options
}
