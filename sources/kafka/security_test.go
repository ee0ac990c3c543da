package kafka_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources/kafka"
)

const secret = "hunter2"

type properties = map[string]string

// connect reads an empty topic t, and checks the outcome: an error with the wanted text and no secret, or none.
// It reports whether that error counts as a transient error.
func connect(t *testing.T, source kafka.Source, want string) (transient bool) {
	t.Helper()
	source.Topics = []string{"t"}
	_, err := values(t, source)
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), secret) {
		t.Errorf("with %v: got %v, want %q", source.Properties, err, want)
	}
	return objstore.IsTransient(err)
}

// selfSigned returns a certificate for one address, and its key, in PEM.
func selfSigned(t *testing.T, address string) (certificate, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.ParseIP(address)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// startTLS returns brokers that show a certificate and ask for the same one.
func startTLS(t *testing.T, certificate, key string) ([]string, *tls.Config) {
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	must(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool(), ClientAuth: tls.RequireAndVerifyClientCert}
	config.RootCAs.AddCert(pair.Leaf)
	config.ClientCAs = config.RootCAs
	return kafkatest.StartFake(t, kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.TLS(config)).Brokers, config
}

func TestTLS(t *testing.T) {
	t.Parallel()
	certificate, key := selfSigned(t, "127.0.0.1")
	brokers, config := startTLS(t, certificate, key)
	try := func(want string, given properties) bool {
		t.Helper()
		given["security.protocol"] = "ssl"
		return connect(t, kafka.Source{Brokers: brokers, Properties: given}, want)
	}
	oneLine := strings.NewReplacer("\n", " ").Replace
	connect(t, kafka.Source{Brokers: brokers, TLS: config}, "")
	connect(t, kafka.Source{Brokers: brokers}, "kafka.security.protocol")
	try("", properties{
		"ssl.truststore.location": save(t, certificate),
		"ssl.truststore.type":     "PEM",
		"ssl.keystore.location":   save(t, key+certificate),
	})
	try("", properties{
		"ssl.truststore.certificates":    oneLine(certificate),
		"ssl.keystore.key":               oneLine(key),
		"ssl.keystore.certificate.chain": certificate,
	})
	try("cannot connect", properties{"ssl.truststore.certificates": certificate})
	if try("kafka.ssl.truststore.location", properties{}) {
		t.Error("an unknown signer counts as a transient error")
	}

	other, otherKey := selfSigned(t, "127.0.0.2")
	brokers, _ = startTLS(t, other, otherKey)
	const identification = "ssl.endpoint.identification.algorithm"
	try("not 127.0.0.1", properties{"ssl.truststore.certificates": other, "ssl.keystore.key": otherKey + other})
	try("", properties{"ssl.truststore.certificates": other, "ssl.keystore.key": otherKey + other, identification: ""})
	try("unknown authority", properties{"ssl.truststore.certificates": certificate, "ssl.keystore.key": otherKey + other, identification: ""})
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	for mechanism, module := range map[string]string{"PLAIN": "plain.PlainLoginModule",
		"SCRAM-SHA-256": "scram.ScramLoginModule", "SCRAM-SHA-512": "scram.ScramLoginModule"} {
		c := kafkatest.StartFake(t, kfake.NumBrokers(1), kfake.SeedTopics(1, "t"),
			kfake.EnableSASL(), kfake.Superuser(mechanism, "ann", secret+` "; x=\`))
		jaas := "kafkashaded.org.apache.kafka.common.security." + module + " required \\\n username='ann'\n password=\"" + secret + ` \"; x=\\";`
		source := kafka.Source{Brokers: c.Brokers, Topics: []string{"t"}, Properties: properties{
			"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": mechanism, "sasl.jaas.config": jaas, "session.timeout.ms": "1",
		}}
		s := newStream(t, source)
		s.gave(s.drain(), "")
		s.warned("ignored, since they tune only the Java client: kafka.session.timeout.ms")
		plan, err := s.writer().Explain(t.Context())
		must(t, err)
		reports, err := json.Marshal(s.reports)
		must(t, err)
		shown := plan + string(reports) + s.log.String()
		must(t, filepath.WalkDir(s.checkpoint, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(path)
			shown += string(data)
			return err
		}))
		if strings.Contains(shown, secret) || !strings.Contains(shown, "topicIds") {
			t.Errorf("the plan, progress, log and checkpoint are: %s", shown)
		}
		source.Properties["sasl.password"] = secret + "?"
		connect(t, source, "the credentials")
	}
}

// acceptBearer has fake brokers, which know no OAUTHBEARER, accept one message of it.
func acceptBearer(c *kafkatest.Cluster, message string) {
	c.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.KeepControl()
		switch response := request.ResponseKind().(type) {
		case *kmsg.SASLHandshakeResponse:
			return response, nil, true
		case *kmsg.SASLAuthenticateResponse:
			if string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes) != message {
				response.ErrorCode = kerr.SaslAuthenticationFailed.Code
			}
			return response, nil, true
		}
		return nil, nil, false
	})
}

func TestTokens(t *testing.T) {
	t.Parallel()
	c := kafkatest.StartFake(t, kfake.SeedTopics(1, "t"))
	acceptBearer(c, "n,,\x01auth=Bearer "+secret+"\x01logicalCluster=c1\x01\x01")
	var issued atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id, password, _ := r.BasicAuth(); id != "app" || password != secret || r.FormValue("scope") != "read" {
			http.Error(w, "not "+secret, http.StatusUnauthorized)
			return
		}
		issued.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, secret)
	}))
	defer provider.Close()
	const module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required extension_logicalCluster=c1"
	try := func(want, endpoint, login string) bool {
		t.Helper()
		return connect(t, kafka.Source{Brokers: c.Brokers, Properties: properties{
			"security.protocol":                   "SASL_PLAINTEXT",
			"sasl.mechanism":                      "OAUTHBEARER",
			"sasl.oauthbearer.token.endpoint.url": endpoint,
			"sasl.jaas.config":                    module + login,
			"sasl.login.callback.handler.class":   "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
		}}, want)
	}
	try("", provider.URL, ` clientId="app" clientSecret="`+secret+`" scope="read";`)
	if issued.Load() != 1 {
		t.Errorf("%d tokens were issued", issued.Load())
	}
	try("", "file://"+filepath.ToSlash(save(t, secret+"\n")), ";")
	if try("status 401", provider.URL, ` clientId="other" clientSecret="`+secret+`";`) ||
		try("SASL_AUTHENTICATION_FAILED", "file://"+filepath.ToSlash(save(t, "x")), ";") {
		t.Error("wrong credentials count as a transient error")
	}
	token := func(context.Context) (string, error) { return secret, nil }
	connect(t, kafka.Source{Brokers: c.Brokers, OAuthToken: token, Properties: properties{"sasl.jaas.config": module}}, "")
}

func TestPropertiesThatAreRefused(t *testing.T) {
	plain, secure := properties{"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN"}, properties{"security.protocol": "SSL"}
	brokers := kafkatest.StartFake(t, kfake.NumBrokers(1)).Brokers
	for _, c := range []struct {
		base              properties
		name, value, want string
	}{
		{nil, "securty.protocol", secret, `did you mean "security.protocol"`},
		{nil, "auto.offset.reset", "earliest", "startingOffsets"},
		{nil, "isolation.level", "committed", "choose from read_committed, read_uncommitted"},
		{nil, "max.partition.fetch.bytes", "1m", "give a number"},
		{nil, "sasl.jaas.config", secret, "does not turn SASL on"},
		{nil, "ssl.truststore.location", "ca.pem", "does not turn TLS on"},
		{nil, "security.protocol", "SASL_SSL", "GSSAPI"},
		{secure, "ssl.truststore.location", save(t, "\xfe\xed\xfe\xed"), "keytool"},
		{secure, "ssl.truststore.location", filepath.Join(t.TempDir(), "absent"), "cannot be read"},
		{secure, "ssl.keystore.location", "-----BEGIN PRIVATE KEY-----" + secret, "must name a file"},
		{secure, "ssl.keystore.key", secret, "unencrypted key"},
		{secure, "ssl.enabled.protocols", "TLSv1.1", "still safe"},
		{secure, "ssl.cipher.suites", "x", "is not supported"},
		{plain, "sasl.mechanism", "GSSAPI", "choose from"},
		{plain, "sasl.username", "ann", "a username and a password"},
		{plain, "sasl.jaas.config", `PlainLoginModule required username="ann" password="` + secret, "is not one entry"},
		{plain, "sasl.jaas.config", `ScramLoginModule required username="ann" password="` + secret + `";`, "PlainLoginModule"},
		{plain, "sasl.jaas.config", `PlainLoginModule required username=ann password=a ` + secret + `=b;`, "key that is not supported"},
	} {
		given := properties{}
		maps.Copy(given, c.base)
		given[c.name] = c.value
		connect(t, kafka.Source{Brokers: brokers, Properties: given}, c.want)
	}
	connect(t, kafka.Source{}, "kafka.bootstrap.servers is missing")
	connect(t, kafka.Source{Brokers: []string{"ann:" + secret + "@" + brokers[0]}}, "host:port")
}
