//go:build interop && linux

package kafkatest

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// BriefJava are the options for a virtual machine that is to start quickly and stay small.
const BriefJava = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xshare:auto"

// ApacheOptions describe a cluster.
type ApacheOptions struct {
	Brokers int
	// Settings apply to the brokers and the controller, and override the defaults for tests.
	Settings map[string]string
	// Java holds the brokers' options for their virtual machine. Empty means BriefJava with a small heap.
	Java string
}

// Apache is a cluster of Apache Kafka in KRaft mode, on loopback. Each broker is a process, and so is
// the one controller, which lets a test kill any of the brokers. Its methods fail the test that started it.
//
// Brokers holds the addresses of a listener that allows everything. The SCRAM and TLS listeners check ACLs.
type Apache struct {
	*Cluster
	// SCRAMBrokers take SASL_SSL, and TLSBrokers a client's certificate.
	SCRAMBrokers, TLSBrokers []string
	Certificates             Certificates

	t     testing.TB
	nodes []*node
}

// A node is a broker or the controller. Its folder holds its settings, its data and what it has printed.
type node struct {
	folder, java string
	process      *exec.Cmd
}

const controllerID = 100

// Java returns a command that runs a JVM with Kafka's jars, from the folder
// ARROWSTREAM_KAFKA_JARS. The process is killed when the test ends, even by a panic.
func Java(t testing.TB, options string, args ...string) *exec.Cmd {
	t.Helper()
	jars := os.Getenv("ARROWSTREAM_KAFKA_JARS")
	if jars == "" {
		t.Fatal("ARROWSTREAM_KAFKA_JARS must name the folder of Kafka's jars; .ci/run installs them")
	}
	command := exec.CommandContext(t.Context(), "java", slices.Concat(strings.Fields(options), args)...)
	command.Env = append(os.Environ(), "CLASSPATH=.:"+filepath.Join(jars, "*"))
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

// SparkJar returns the path of a jar of Spark's Kafka connector, by how its name starts.
func SparkJar(t testing.TB, prefix string) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(os.Getenv("ARROWSTREAM_SPARK_KAFKA_JARS"), prefix+"*.jar"))
	if err != nil || len(found) != 1 {
		t.Fatalf("ARROWSTREAM_SPARK_KAFKA_JARS has %d jars of %s (%v); .ci/run installs them", len(found), prefix, err)
	}
	return found[0]
}

// StartApache returns once every broker has joined the cluster.
func StartApache(t testing.TB, options ApacheOptions) *Apache {
	t.Helper()
	a := &Apache{t: t, Certificates: newCertificates(t)}
	id := make([]byte, 16)
	_, err := rand.Read(id[1:]) // an id must not start with a hyphen
	check.OK(t, err)
	clusterID, addresses := base64.RawURLEncoding.EncodeToString(id), freeAddresses(t, 1+3*options.Brokers)
	common := map[string]string{
		"controller.quorum.voters":       fmt.Sprintf("%d@%s", controllerID, addresses[0]),
		"controller.listener.names":      "CONTROLLER",
		"listener.security.protocol.map": "CONTROLLER:PLAINTEXT,OPEN:PLAINTEXT,SCRAM:SASL_SSL,TLS:SSL",
		"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                    "User:ANONYMOUS",
		"broker.heartbeat.interval.ms":   "500",
	}

	role := map[string]string{"process.roles": "controller", "listeners": "CONTROLLER://" + addresses[0]}
	controller := a.newNode(controllerID, "", common, role, options.Settings)
	format := Java(t, BriefJava, "kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", controller.path("settings"))
	if out, err := format.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	a.launch(controller)

	var open []string
	for broker := range options.Brokers {
		own := addresses[1+3*broker:]
		open, a.SCRAMBrokers, a.TLSBrokers = append(open, own[0]), append(a.SCRAMBrokers, own[1]), append(a.TLSBrokers, own[2])
		listeners := map[string]string{"listeners": fmt.Sprintf("OPEN://%s,SCRAM://%s,TLS://%s", own[0], own[1], own[2])}
		n := a.newNode(broker, options.Java, common, a.brokerSettings(), listeners, options.Settings)
		// This file is all that kafka-storage format writes for a broker. Writing it here saves starting a JVM for each.
		identity := fmt.Sprintf("version=1\ncluster.id=%s\nnode.id=%d\n", clusterID, broker)
		check.OK(t, os.WriteFile(n.path("data/meta.properties"), []byte(identity), 0o600))
		a.nodes = append(a.nodes, n)
		a.launch(n)
	}
	a.Cluster = Join(t, open)
	a.AwaitBrokers()
	return a
}

// brokerSettings keeps the internal topics small, and makes the background tasks that tests wait for run often.
func (a *Apache) brokerSettings() map[string]string {
	return map[string]string{
		"process.roles":              "broker",
		"inter.broker.listener.name": "OPEN",
		"auto.create.topics.enable":  "false",

		"offsets.topic.num.partitions":         "3",
		"transaction.state.log.num.partitions": "3",
		"group.initial.rebalance.delay.ms":     "0",
		"log.cleaner.dedupe.buffer.size":       "4000000",
		"log.index.size.max.bytes":             "100000",
		"num.io.threads":                       "4",
		"num.network.threads":                  "1",

		"log.cleaner.backoff.ms":                                      "500",
		"log.initial.task.delay.ms":                                   "500",
		"log.retention.check.interval.ms":                             "500",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "500",

		"sasl.enabled.mechanisms":                            "SCRAM-SHA-256,SCRAM-SHA-512",
		"listener.name.scram.scram-sha-256.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",
		"listener.name.scram.scram-sha-512.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",
		"listener.name.tls.ssl.client.auth":                  "required",
		"ssl.keystore.type":                                  "PEM",
		"ssl.keystore.location":                              a.Certificates.Broker,
		"ssl.truststore.type":                                "PEM",
		"ssl.truststore.location":                            a.Certificates.Authority,
	}
}

func (a *Apache) newNode(id int, java string, layers ...map[string]string) *node {
	n := &node{folder: a.t.TempDir(), java: java}
	if java == "" {
		n.java = BriefJava + " -Xms128m -Xmx384m"
	}
	settings := map[string]string{"node.id": fmt.Sprint(id), "log.dirs": n.path("data")}
	for _, layer := range layers {
		maps.Copy(settings, layer)
	}
	var text strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&text, "%s=%s\n", name, value)
	}
	check.OK(a.t, errors.Join(os.Mkdir(n.path("data"), 0o700), os.WriteFile(n.path("settings"), []byte(text.String()), 0o600)))
	a.t.Cleanup(func() {
		n.end(syscall.SIGKILL)
		if a.t.Failed() {
			a.t.Logf("node %d ended with:\n%s", id, n.logTail())
		}
	})
	return n
}

func (n *node) path(name string) string { return filepath.Join(n.folder, name) }

func (n *node) logTail() []byte {
	printed, _ := os.ReadFile(n.path("log")) // it may never have started
	return printed[max(0, len(printed)-1000):]
}

func (a *Apache) launch(n *node) {
	log, err := os.OpenFile(n.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check.OK(a.t, err)
	n.process = Java(a.t, n.java, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "kafka.Kafka", n.path("settings"))
	n.process.Dir, n.process.Stdout, n.process.Stderr = n.folder, log, log
	check.OK(a.t, errors.Join(n.process.Start(), log.Close()))
}

func (n *node) end(signal syscall.Signal) {
	if n.process != nil {
		_ = n.process.Process.Signal(signal) // it may have ended
		_ = n.process.Wait()                 // the signal is its exit status
		n.process = nil
	}
}

// Kill ends a broker without warning.
func (a *Apache) Kill(broker int32) { a.nodes[broker].end(syscall.SIGKILL) }

// Stop has a broker hand its partitions over and end.
func (a *Apache) Stop(broker int32) { a.nodes[broker].end(syscall.SIGTERM) }

// Revive starts a broker again, unless it is running. It does not wait for it.
func (a *Apache) Revive(broker int32) {
	if a.nodes[broker].process == nil {
		a.launch(a.nodes[broker])
	}
}

// AwaitBrokers waits until every running broker lists exactly the running brokers as the cluster's members.
func (a *Apache) AwaitBrokers() {
	a.t.Helper()
	var running []int32
	for id, n := range a.nodes {
		if n.process != nil {
			running = append(running, int32(id))
		}
	}
	for _, id := range running {
		client := Join(a.t, a.Brokers[id:id+1]).Client()
		Await(a.t, func() error {
			response, err := kmsg.NewPtrMetadataRequest().RequestWith(a.t.Context(), client.SeedBrokers()[0])
			if err != nil {
				return fmt.Errorf("broker %d: %w", id, err)
			}
			var known []int32
			for _, broker := range response.Brokers {
				known = append(known, broker.NodeID)
			}
			if !slices.Equal(slices.Sorted(slices.Values(known)), running) {
				return fmt.Errorf("broker %d knows the brokers %v, want %v", id, known, running)
			}
			return nil
		})
		client.Close()
	}
}

// Heal starts the brokers that are down, and waits until every replica of every partition is in sync.
func (a *Apache) Heal() {
	a.t.Helper()
	for id := range a.nodes {
		a.Revive(int32(id))
	}
	a.AwaitBrokers()
	client := a.Client()
	defer client.Close()
	Await(a.t, func() error {
		response, err := kmsg.NewPtrMetadataRequest().RequestWith(a.t.Context(), client)
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if len(p.ISR) < len(p.Replicas) || p.Leader < 0 {
					return fmt.Errorf("partition %d of %s has only %v in sync", p.Partition, *topic.Topic, p.ISR)
				}
			}
		}
		return nil
	})
}

// freeAddresses returns addresses with ports below the ephemeral range, so that no connection takes a port while its broker is down.
func freeAddresses(t testing.TB, count int) (addresses []string) {
	const firstPort, ports = 20000, 12000
	for tries := 0; len(addresses) < count; tries++ {
		address := fmt.Sprint("127.0.0.1:", firstPort+mathrand.IntN(ports))
		listener, err := net.Listen("tcp", address)
		if err != nil && tries < ports {
			continue
		}
		check.OK(t, err)
		check.OK(t, listener.Close())
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
