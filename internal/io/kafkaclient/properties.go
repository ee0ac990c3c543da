package kafkaclient

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
)

// ignored lists the properties that only tune the Java client, or that ask for weaker guarantees than this client gives anyway.
var ignored = strings.Fields(`
	acks allow.auto.create.topics auto.commit.interval.ms auto.include.jmx.reporter batch.size buffer.memory check.crcs
	client.dns.lookup client.rack compression.gzip.level compression.lz4.level compression.zstd.level connections.max.idle.ms
	enable.idempotence enable.metrics.push fetch.max.bytes fetch.max.wait.ms fetch.min.bytes group.instance.id group.protocol
	group.remote.assignor heartbeat.interval.ms linger.ms max.block.ms max.in.flight.requests.per.connection max.poll.interval.ms
	max.poll.records metadata.max.age.ms metadata.max.idle.ms metadata.recovery.strategy metric.reporters metrics.num.samples
	metrics.recording.level metrics.sample.window.ms partition.assignment.strategy partitioner.adaptive.partitioning.enable
	partitioner.availability.timeout.ms receive.buffer.bytes reconnect.backoff.max.ms reconnect.backoff.ms retries
	retry.backoff.max.ms retry.backoff.ms sasl.kerberos.service.name sasl.login.connect.timeout.ms sasl.login.read.timeout.ms
	sasl.login.refresh.buffer.seconds sasl.login.refresh.min.period.seconds sasl.login.refresh.window.factor
	sasl.login.refresh.window.jitter sasl.login.retry.backoff.max.ms sasl.login.retry.backoff.ms send.buffer.bytes
	session.timeout.ms socket.connection.setup.timeout.max.ms ssl.key.password ssl.keymanager.algorithm ssl.keystore.password
	ssl.secure.random.implementation ssl.trustmanager.algorithm ssl.truststore.password`)

const (
	noJava    = "leave it out: Java classes cannot be loaded"
	onlyBytes = "leave it out: keys and values are bytes, which the query converts"
)

// refused holds the remedy for each property that matters and cannot be honoured.
var refused = map[string]string{
	"auto.offset.reset":                  "say where a new query starts with startingOffsets, and what follows a loss with failOnDataLoss",
	"enable.auto.commit":                 "leave it out: with kafka.group.id, offsets are committed after each batch",
	"exclude.internal.topics":            "leave it out: a pattern never matches an internal topic, but subscribe can name one",
	"interceptor.classes":                noJava,
	"key.deserializer":                   onlyBytes,
	"key.serializer":                     onlyBytes,
	"partitioner.class":                  "leave it out for Java's default, or select a column named partition",
	"partitioner.ignore.keys":            "select a column named partition",
	"sasl.client.callback.handler.class": noJava,
	"sasl.login.class":                   noJava,
	"security.providers":                 noJava,
	"ssl.cipher.suites":                  "leave it out for Go's secure suites, or set the field TLS in Go",
	"ssl.engine.factory.class":           noJava,
	"ssl.provider":                       noJava,
	"transactional.id":                   "each query has an id of its own; choose how it starts with transactionalIdPrefix",
	"value.deserializer":                 onlyBytes,
	"value.serializer":                   onlyBytes,
}

// properties reads values by name, and keeps the first error.
type properties struct {
	values map[string]string
	// honoured lists the names that have been read.
	honoured []string
	err      error
}

func newProperties(given map[string]string) *properties {
	p := &properties{values: map[string]string{}}
	for name, value := range given {
		p.values[strings.TrimPrefix(strings.ToLower(name), "kafka.")] = value
	}
	return p
}

func (p *properties) refuse(name, problem, remedy string) {
	if p.err == nil {
		p.err = options.Blame("kafka."+name, fault.Invalid(fault.Position{}, "", "kafka.%s %s", name, problem).WithHint("%s", remedy))
	}
}

func (p *properties) refuseUnknown(name string) {
	if known := slices.Concat(p.honoured, ignored); fault.IsLikeOption(name, known) {
		p.refuse(name, "is not a known property", fault.Suggest(name, known))
	} else if p.err == nil {
		p.err = options.Blame("kafka."+name, fault.UnknownOption(fault.Position{}, name, known))
	}
}

func (p *properties) has(name string) bool {
	_, given := p.values[name]
	return given
}

// hasFamily reports whether any property that is not ignored starts with the prefix.
func (p *properties) hasFamily(prefix string) bool {
	for name := range p.values {
		if strings.HasPrefix(name, prefix) && !slices.Contains(ignored, name) {
			return true
		}
	}
	return false
}

// verbatim returns a value with any spaces around it, which a password may have.
func (p *properties) verbatim(name string) string {
	p.honoured = append(p.honoured, name)
	return p.values[name]
}

func (p *properties) text(name string) string { return strings.TrimSpace(p.verbatim(name)) }

// choice returns the choice that the value names in any letter case. The first is the default.
func (p *properties) choice(name string, choices ...string) string {
	value := p.text(name)
	index := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) })
	if index < 0 && p.has(name) {
		p.refuse(name, fmt.Sprintf("cannot be %q", value), "choose from "+strings.Join(choices, ", "))
	}
	return choices[max(index, 0)]
}

func (p *properties) number(name string, otherwise, minValue, maxValue int) int {
	value := p.text(name)
	if !p.has(name) {
		return otherwise
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < minValue || n > maxValue {
		p.refuse(name, fmt.Sprintf("cannot be %q", value), fmt.Sprintf("give a number from %d to %d", minValue, maxValue))
	}
	return n
}

func (p *properties) millis(name string, otherwise time.Duration, minValue, maxValue int) time.Duration {
	return time.Duration(p.number(name, int(otherwise.Milliseconds()), minValue, maxValue)) * time.Millisecond
}

// checkUnread refuses the properties that nothing has read, except the ignored ones, for which it returns a warning.
func (p *properties) checkUnread() (warning error) {
	var unused []string
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		switch {
		case slices.Contains(p.honoured, name):
		case slices.Contains(ignored, name):
			unused = append(unused, "kafka."+name)
		case refused[name] != "":
			p.refuse(name, "is not supported", refused[name])
		default:
			p.refuseUnknown(name)
		}
	}
	if unused == nil {
		return nil
	}
	return fmt.Errorf("these options are ignored, since they tune only the Java client: %s", strings.Join(unused, ", "))
}
