//go:build interop && linux

package kafkatest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// ClientPrincipal is the principal as which the brokers authenticate the holder of Certificates.Client.
const ClientPrincipal = "User:CN=client"

// Certificates are the paths of PEM files. The broker's and the client's also hold their keys.
type Certificates struct {
	Authority, Broker, Client string
}

func newCertificates(t testing.TB) Certificates {
	folder := t.TempDir()
	var signer *x509.Certificate
	var signerKey *ecdsa.PrivateKey
	// The first to be issued signs itself and the others.
	issue := func(name string) string {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		check.OK(t, err)
		isAuthority := signer == nil
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour), BasicConstraintsValid: true, IsCA: isAuthority,
		}
		if isAuthority {
			signer, signerKey = template, key
		}
		certificate, err := x509.CreateCertificate(rand.Reader, template, signer, &key.PublicKey, signerKey)
		check.OK(t, err)
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
		if !isAuthority {
			private, err := x509.MarshalPKCS8PrivateKey(key)
			check.OK(t, err)
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
		}
		path := filepath.Join(folder, name+".pem")
		check.OK(t, os.WriteFile(path, text, 0o600))
		return path
	}
	return Certificates{Authority: issue("authority"), Broker: issue("broker"), Client: issue("client")}
}
