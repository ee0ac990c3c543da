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

// judged is an error that is known to be passing, or known not to be.
type judged struct {
	error
	passing bool
}

func (j judged) Temporary() bool { return j.passing }
func (j judged) Unwrap() error   { return j.error }

// transactionLost are the answers after which a producer must start afresh, and then can go on.
var transactionLost = []*kerr.Error{
	kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID, kerr.InvalidTxnState,
	kerr.TransactionAbortable, kerr.OperationNotAttempted, kerr.OutOfOrderSequenceNumber, kerr.ConcurrentTransactions,
}

// Explain turns an error of franz-go's into one for users, which says what was being done and whether it may pass.
func (c *Config) Explain(doing string, err error) error {
	if _, explained := errors.AsType[*fault.Error](err); explained || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	passing, remedy := judge(err)
	return fault.Failed("", "cannot %s at %s: %w", doing, strings.Join(c.brokers, ","), judged{err, passing}).WithHint("%s", remedy)
}

func judge(err error) (passing bool, remedy string) {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return false, "give the certificate of whoever signed the broker's in kafka.ssl.truststore.location, and use a host name that the broker's lists"
	}
	answer, ok := errors.AsType[*kerr.Error](err)
	switch {
	case !ok:
		known, ok := errors.AsType[judged](err)
		return !ok || known.passing, "check that the brokers are up and can be reached, and kafka.security.protocol and the credentials"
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
