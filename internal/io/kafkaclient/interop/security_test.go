//go:build interop && linux

package interop_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	kafkasink "github.com/arrowstream/arrowstream/sinks/kafka"
)

// A user connects by SCRAM over TLS, or by a certificate, and may do only what has been granted.
type user struct {
	world
	principal  string
	brokers    []string
	properties map[string]string
}

func (w world) newUser(mechanism kadm.ScramMechanism) user {
	w.t.Helper()
	name, password := kafkatest.Name(), `a "pass=word", with spaces`
	upsert := kadm.UpsertSCRAM{User: name, Mechanism: mechanism, Iterations: 4096, Password: password}
	answers, err := w.Admin.AlterUserSCRAMs(w.t.Context(), nil, []kadm.UpsertSCRAM{upsert})
	check.OK(w.t, errors.Join(err, answers.Error()))
	const module = "org.apache.kafka.common.security.scram.ScramLoginModule"
	return user{w, "User:" + name, w.apache.SCRAMBrokers, map[string]string{
		"security.protocol": "SASL_SSL", "ssl.truststore.location": w.apache.Certificates.Authority, "sasl.mechanism": mechanism.String(),
		"sasl.jaas.config": fmt.Sprintf("%s required username=%q password=%q;", module, name, password),
	}}
}

// grant returns once every broker knows of the permission, and so of the user.
func (u user) grant(on *kadm.ACLBuilder, pattern kadm.ACLPattern, operations ...kadm.ACLOperation) {
	u.t.Helper()
	acls := on.Allow(u.principal).AllowHosts().ResourcePatternType(pattern).Operations(operations...)
	created, err := u.Admin.CreateACLs(u.t.Context(), acls)
	check.OK(u.t, err)
	for _, acl := range created {
		check.OK(u.t, acl.Err)
	}
	// A broker applies changes in order, but may show those that it got together in any order.
	u.Topic(1)
	u.Topic(1)
}

func (u user) grantTopic(topic string, operations ...kadm.ACLOperation) {
	u.grant(kadm.NewACLs().Topics(topic), kadm.ACLPatternLiteral, operations...)
}

func (u user) grantGroup(group string, operation kadm.ACLOperation) {
	u.grant(kadm.NewACLs().Groups(group), kadm.ACLPatternLiteral, operation)
}

func (u user) with(name, value string) user {
	u.properties = maps.Clone(u.properties)
	u.properties[name] = value
	if value == "" {
		delete(u.properties, name)
	}
	return u
}

func (u user) values(topic, startingGroup string) ([]string, error) {
	source := u.source(topic)
	source.Brokers, source.Properties = u.brokers, u.properties
	if startingGroup != "" {
		source.StartingOffsets, source.StartingGroup = "", startingGroup
	}
	lines, err := u.tryRead(source, u.t.TempDir())
	return pick(lines, valueField), err
}

func (u user) wantValues(topic, startingGroup string, want ...string) {
	u.t.Helper()
	got, err := u.values(topic, startingGroup)
	check.OK(u.t, err)
	wantSame(u.t, u.principal, got, want)
}

// Each user is given just the permissions that docs/kafka.md lists.
func testSecurity(t *testing.T, w world) {
	for name, test := range map[string]func(*testing.T, world, string){
		"a certificate": testCertificate, "reading": testLeastToRead, "writing": testLeastToWrite, "a group": testLeastForAGroup,
	} {
		t.Run(name, func(t *testing.T) {
			own := w
			own.t, own.Cluster = t, kafkatest.Join(t, w.Brokers)
			in := own.Topic(1)
			own.peer.do(t, "send none "+in+" k=a k=b")
			test(t, own, in)
		})
	}
}

func testCertificate(t *testing.T, w world, in string) {
	files := w.apache.Certificates
	u := user{w, kafkatest.ClientPrincipal, w.apache.TLSBrokers, map[string]string{
		"security.protocol": "SSL", "ssl.truststore.location": files.Authority, "ssl.keystore.location": files.Client,
	}}
	u.grantTopic(in, kadm.OpRead)
	u.wantValues(in, "", "a", "b")
	_, err := u.with("ssl.truststore.location", "").values(in, "")
	check.Error(t, err, "kafka.ssl.truststore.location")
	_, err = u.with("ssl.keystore.location", "").values(in, "")
	check.Error(t, err, "cannot connect to Kafka")
}

func testLeastToRead(t *testing.T, w world, in string) {
	u, group := w.newUser(kadm.ScramSha256), kafkatest.Name()
	u.grantGroup(group, kadm.OpRead)
	_, err := u.values(in, "")
	check.Error(t, err, kerr.TopicAuthorizationFailed.Message, "grant the user")
	u.grantTopic(in, kadm.OpRead)
	_, err = u.with("sasl.jaas.config", strings.Replace(u.properties["sasl.jaas.config"], "word\\", "ward\\", 1)).values(in, "")
	check.Error(t, err, kerr.SaslAuthenticationFailed.Message, "the credentials")

	// A query that ends gives its last commit of offsets only a moment.
	kafkatest.Await(t, func() error {
		u.with("group.id", group).wantValues(in, "", "a", "b")
		committed, err := w.Admin.FetchOffsets(t.Context(), group)
		if committed[in][0].At != 2 {
			return errors.Join(err, fmt.Errorf("the group is at %v", committed))
		}
		return nil
	})
	w.peer.do(t, "send none "+in+" k=c")
	other := w.newUser(kadm.ScramSha512)
	other.grantTopic(in, kadm.OpRead)
	other.grantGroup(group, kadm.OpDescribe)
	other.wantValues(in, group, "c")
}

func testLeastToWrite(t *testing.T, w world, _ string) {
	u := w.newUser(kadm.ScramSha512)
	// The user may not read the topic's limit, which is far below the size of a usual batch.
	sink := kafkasink.Sink{
		Brokers: u.brokers, Properties: u.properties, AtLeastOnce: new(true),
		Topic: w.Topic(2, "max.message.bytes=20000"), MarkTopic: kafkatest.Name(),
	}
	var want []string
	write := func() error {
		const rows = 3000
		query := fmt.Sprintf("SELECT int(id %% 2) AS partition, lpad(string(id), 200, '0') AS value FROM range(%d, %d)",
			len(want), len(want)+rows)
		err := newSession(nil).SQL(query).Write(t.Context(), sink)
		for i := 0; err == nil && i < rows; i++ {
			want = append(want, fmt.Sprintf("%d %0200d", len(want)%2, len(want)))
		}
		return err
	}
	u.grantTopic(sink.Topic, kadm.OpWrite)
	check.OK(t, write())

	sink.AtLeastOnce = nil
	check.Error(t, write(), kerr.TopicAuthorizationFailed.Message, "create "+sink.MarkTopic)
	u.grantTopic(sink.MarkTopic, kadm.OpRead, kadm.OpWrite, kadm.OpCreate)
	check.Error(t, write(), kerr.TransactionalIDAuthorizationFailed.Message, "grant the user")
	u.grant(kadm.NewACLs().TransactionalIDs("arrowstream-"), kadm.ACLPatternPrefixed, kadm.OpWrite)
	check.OK(t, write())
	wantSame(t, "the topic", pick(w.consumed(sink.Topic), partitionField, valueField), want)
}

func testLeastForAGroup(t *testing.T, w world, in string) {
	u, group := w.newUser(kadm.ScramSha512), kafkatest.Name()
	options := fmt.Sprintf("kafka.bootstrap.servers '%s', subscribe '%s', startingOffsets 'earliest'", u.brokers[0], in)
	for name, value := range u.properties {
		options += fmt.Sprintf(", kafka.%s '%s'", name, strings.ReplaceAll(value, `\`, `\\`))
	}
	p := w.newPipeline("CREATE TABLE t USING kafka OPTIONS (" + options + ");" +
		"CREATE TABLE out USING noop; INSERT INTO out SELECT * FROM STREAM(t)")
	u.grantTopic(in, kadm.OpRead)
	refused := p.start("--group", group)
	<-refused.ended
	if !strings.Contains(refused.said(), "grant the user Read on the group") {
		t.Errorf("without the permission, the process said: %s", refused.said())
	}
	u.grantGroup(group, kadm.OpRead)
	member := p.start("--group", group)
	member.awaitRows(2)
	member.end(syscall.SIGTERM)
}
