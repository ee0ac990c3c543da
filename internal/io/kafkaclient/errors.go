package kafkaclient

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// classified is an error that is known to be transient or permanent.
type classified struct {
	error
	transient bool
}

func (j classified) Temporary() bool { return j.transient }
func (j classified) Unwrap() error   { return j.error }

// transactionLost lists the errors after which a producer can continue only by initializing itself again.
var transactionLost = []*kerr.Error{
	kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID, kerr.InvalidTxnState,
	kerr.TransactionAbortable, kerr.OperationNotAttempted, kerr.OutOfOrderSequenceNumber, kerr.ConcurrentTransactions,
}

// Explain turns a franz-go error into one for users, which says what was being done, has a hint, and is marked if it is transient.
func (c *Config) Explain(doing string, err error) error {
	if _, explained := errors.AsType[*fault.Error](err); explained || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	transient, remedy := classify(err)
	return fault.Failed("", "cannot %s at %s: %w", doing, strings.Join(c.brokers, ","), classified{err, transient}).WithHint("%s", remedy)
}

func classify(err error) (transient bool, remedy string) {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return false, "give the certificate of whoever signed the broker's in kafka.ssl.truststore.location, " +
			"and use a host name that the broker's lists"
	}
	answer, ok := errors.AsType[*kerr.Error](err)
	switch {
	case !ok:
		known, ok := errors.AsType[classified](err)
		return !ok || known.transient, "check that the brokers are up and can be reached, and kafka.security.protocol and the credentials"
	case slices.Contains(transactionLost, answer):
		return true, "if a batch takes longer to send than kafka.transaction.timeout.ms, raise that"
	case answer == kerr.CoordinatorNotAvailable:
		return true, "check that the brokers are up, and are at least as many as their offsets.topic.replication.factor"
	case answer == kerr.MessageTooLarge, answer == kerr.RecordListTooLarge:
		return false, "raise the topic's max.message.bytes; with DescribeConfigs on the topic, such a row is refused before its commit"
	case answer == kerr.InvalidTransactionTimeout:
		return false, "lower kafka.transaction.timeout.ms to the brokers' transaction.max.timeout.ms"
	case answer == kerr.SaslAuthenticationFailed, answer == kerr.UnsupportedSaslMechanism, answer == kerr.IllegalSaslState:
		return false, "check kafka.security.protocol, kafka.sasl.mechanism and the credentials"
	case strings.HasSuffix(answer.Message, "AUTHORIZATION_FAILED"):
		return false, "grant the user the permissions that docs/kafka.md lists"
	}
	return answer.Retriable || answer == kerr.UnknownServerError, "see the brokers' logs and the topic's settings"
}
