package kafkaclient

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"os"
	"regexp"
	"strings"
)

// tls returns the configuration that the ssl properties describe, on top of any from Go.
func (p *properties) tls(base *tls.Config) *tls.Config {
	config := &tls.Config{}
	if base != nil {
		config = base.Clone()
	}
	if name, trusted := p.store("truststore", "ssl.truststore.certificates"); trusted != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(trusted) {
			p.refuse(name, "holds no certificate in PEM", "convert a Java store with: keytool -list -rfc -keystore truststore.jks > ca.pem")
		}
	}
	if name, own := p.store("keystore", "ssl.keystore.key", "ssl.keystore.certificate.chain"); own != nil {
		pair, err := tls.X509KeyPair(own, own)
		if err != nil {
			p.refuse(name, "does not give an unencrypted key and its certificates in PEM",
				"convert a PKCS12 store with: openssl pkcs12 -in keystore.p12 -nodes -out client.pem; decrypt a key with: openssl pkey -in key.pem")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	p.limitVersions(config)
	const identification = "ssl.endpoint.identification.algorithm"
	if p.has(identification) && p.text(identification) == "" {
		allowAnyHost(config)
	} else {
		p.choice(identification, "https")
	}
	return config
}

// pemEdge lets a PEM block be written on one line, as Java's properties often have it.
var pemEdge = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 ]+-----`)

// maxFileBytes is far more than any certificate bundle or token needs.
const maxFileBytes = 8 << 20

// store returns the PEM of a trust store or key store, from its file and its inline properties.
// It also returns the name of one of those properties, for errors.
func (p *properties) store(kind string, inline ...string) (name string, pem []byte) {
	p.text("ssl." + kind + ".type") // accepted, but the content decides the type
	for _, property := range inline {
		if text := p.text(property); text != "" {
			name, pem = property, append(pem, pemEdge.ReplaceAllString(text, "\n$0\n")...)
		}
	}
	location := "ssl." + kind + ".location"
	if path := p.text(location); path != "" {
		data, err := readFile(path)
		if pemEdge.MatchString(path) {
			p.refuse(location, "must name a file", "give the PEM itself as kafka."+inline[0])
		} else if err != nil {
			p.refuse(location, "cannot be read: "+err.Error(), "give the path of a PEM file on this machine")
		}
		name, pem = location, append(append(pem, '\n'), data...)
	}
	return name, pem
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	return io.ReadAll(io.LimitReader(file, maxFileBytes))
}

// limitVersions follows Java, in which ssl.protocol is the newest version to offer.
func (p *properties) limitVersions(config *tls.Config) {
	if p.choice("ssl.protocol", "TLSv1.3", "TLSv1.2", "TLS") == "TLSv1.2" {
		config.MaxVersion = tls.VersionTLS12
	}
	const name = "ssl.enabled.protocols"
	enabled := p.text(name)
	switch older, newer := strings.Contains(enabled, "TLSv1.2"), strings.Contains(enabled, "TLSv1.3"); {
	case older && !newer:
		config.MaxVersion = tls.VersionTLS12
	case newer && !older:
		config.MinVersion = tls.VersionTLS13
	case !older && enabled != "":
		p.refuse(name, "lists no version that is still safe", "list TLSv1.2 or TLSv1.3")
	}
}

// allowAnyHost turns off host name verification. The broker's certificate chain is still verified.
func allowAnyHost(config *tls.Config) {
	roots, further := config.RootCAs, config.VerifyConnection
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		chain, intermediates := state.PeerCertificates, x509.NewCertPool()
		for _, certificate := range chain[1:] {
			intermediates.AddCert(certificate)
		}
		if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates}); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
		}
		if further != nil {
			return further(state)
		}
		return nil
	}
}
