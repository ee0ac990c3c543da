package flight_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/arrowstream/arrowstream/internal/testing/check"
	flightsink "github.com/arrowstream/arrowstream/sinks/flight"
	"github.com/arrowstream/arrowstream/sources/flight"
)

// certify makes a certificate for the loopback address, and returns its file and the options that use it.
func (p *project) certify() (certFile, options string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check.OK(p, err)
	template := &x509.Certificate{
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(time.Hour),
		IPAddresses: []net.IP{{127, 0, 0, 1}},
	}
	template.Subject.CommonName = "127.0.0.1"
	cert, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	check.OK(p, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check.OK(p, err)
	folder := filepath.ToSlash(p.TempDir())
	check.OK(p, os.WriteFile(folder+"/cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	check.OK(p, os.WriteFile(folder+"/key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return folder + "/cert.pem", fmt.Sprintf(", tlsCertFile '%[1]s/cert.pem', tlsKeyFile '%[1]s/key.pem'", folder)
}

func bearing(ctx context.Context, token string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
}

// relay takes more options for its source and for its sink.
func relay(source, sink string) string {
	return `CREATE TABLE events (id BIGINT) USING flight OPTIONS (listen '${address}'` + source + `);
		CREATE TABLE results USING flight OPTIONS (listen '${address}'` + sink + `);
		INSERT INTO results SELECT * FROM STREAM(events)`
}

func TestTLS(t *testing.T) {
	p := newProject(t)
	certFile, tls := p.certify()
	_, err := p.tryStart(relay(tls, ""))
	check.Error(t, err, "differ in their TLS options")
	query := p.start(copyEvents(tls))
	trusted, err := credentials.NewClientTLSFromFile(certFile, "")
	check.OK(t, err)
	check.OK(t, newProducer(t.Context(), p.dial(grpc.WithTransportCredentials(trusted)), "events").put("", 0))
	wantStatus(t, p.producer().put("", -1), codes.Unavailable, "")
	p.finish(query)
	p.wantIDs(1)
}

func TestEachTableHasItsTokenAndShowsItNowhere(t *testing.T) {
	const secret = "hunter2"
	p, script := newProject(t), relay(", token '"+secret+"-in'", ", token '"+secret+"-out'")
	query, client := p.start(script), p.dial()
	var shown []any
	for _, ctx := range []context.Context{t.Context(), bearing(t.Context(), secret), bearing(t.Context(), secret+"-out")} {
		for _, table := range []string{"events", "absent"} {
			err := newProducer(ctx, client, table).put("", -1)
			wantStatus(t, err, codes.Unauthenticated, "Bearer")
			shown = append(shown, err)
		}
	}
	_, err := subscribe(bearing(t.Context(), secret+"-in"), client)
	wantStatus(t, err, codes.Unauthenticated, "Bearer")
	_, err = client.GetSchema(t.Context(), &arrowflight.FlightDescriptor{})
	wantStatus(t, err, codes.Unauthenticated, "Bearer")
	subscriber, err := subscribe(bearing(t.Context(), secret+"-out"), client)
	check.OK(t, errors.Join(err, newProducer(bearing(t.Context(), secret+"-in"), client, "events").put("", 7)))
	p.finish(query)
	if got, err := readAll(subscriber); err != nil || got != `{"batchId":0}[7] {"batchId":0,"end":true}[] ` {
		t.Errorf("the subscriber had %s, %v", got, err)
	}

	writers, err := p.session().Script("", script, nil)
	check.OK(t, err)
	plan, planErr := writers[0].Explain(t.Context())
	reports, err := json.Marshal(query.RecentProgress())
	check.OK(t, errors.Join(planErr, err))
	for _, options := range []string{", token '" + secret + " '", ", tlsCertFile 'c', tlsKeyFile '-----BEGIN " + secret + "'"} {
		_, err := p.tryStart(copyEvents(options))
		check.Error(t, err, "hint")
		shown = append(shown, err)
	}
	check.OK(t, filepath.WalkDir(p.folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			shown = append(shown, path, string(data))
		}
		return err
	}))
	if all := fmt.Sprint(plan, string(reports), p.log.String(), shown); strings.Contains(all, secret) {
		t.Errorf("the token shows in %q", all)
	}
}

// Describe listens on nothing.
func TestOnlyLoopbackMayGoWithoutAToken(t *testing.T) {
	for address, isLoopback := range map[string]bool{
		"127.0.0.1:8815": true, "LocalHost:8815": true, "[::1]:8815": true,
		":8815": false, "0.0.0.0:8815": false, "[::]:8815": false, "192.0.2.1:8815": false, "localhost.invalid:8815": false,
	} {
		for _, source := range []flight.Source{{}, {Token: "x"}, {AllowUnauthenticated: true}} {
			allowed := isLoopback || source != flight.Source{}
			source.Name, source.Schema, source.Listen = "t", "id INT", address
			_, err := source.Describe(t.Context())
			sink := flightsink.Sink{Name: "t", Listen: address, Token: source.Token, AllowUnauthenticated: source.AllowUnauthenticated}
			_, sinkErr := sink.Describe(t.Context(), idSchema)
			if (err == nil) != allowed || (sinkErr == nil) != allowed {
				t.Errorf("%+v gave %v and %v", source, err, sinkErr)
			}
		}
	}
}

func TestAnAddressOutlastsOneOfItsQueries(t *testing.T) {
	p := newProject(t)
	session := p.session()
	writers, err := session.Script("", relay("", "")+`;
		CREATE TABLE more (id BIGINT) USING flight OPTIONS (listen '${address}');
		INSERT INTO more SELECT * FROM STREAM(more)`, nil)
	check.OK(t, err)
	first, err := writers[0].Start(t.Context())
	check.OK(t, err)
	second, err := writers[1].Start(t.Context())
	check.OK(t, err)
	_, err = writers[0].Start(t.Context())
	check.Error(t, err, "already serves")
	_, err = p.tryStart(copyEvents(""))
	check.Error(t, err, "stop whatever else listens there")

	check.OK(t, first.Stop(t.Context()))
	wantStatus(t, p.producer().put("", 1), codes.Unavailable, "is not running")
	check.OK(t, newProducer(t.Context(), p.dial(), "more").put("", 1))
	check.OK(t, second.Stop(t.Context()))
	if !strings.Contains(p.log.String(), "only in memory") {
		t.Errorf("without a checkpoint, the log is %q", p.log.String())
	}
}
