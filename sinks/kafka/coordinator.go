package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// The brokers store transactions in a topic that they create on first use, but only if they
// can give it the configured number of replicas. Until then they answer only that no
// coordinator is available. A single broker with default settings gives that answer forever.
const (
	stateTopic           = "__transaction_state"
	stateReplicasSetting = "transaction.state.log.replication.factor"
	defaultStateReplicas = 3

	noCoordinatorHint = "on a cluster of fewer than three brokers, set " + stateReplicasSetting +
		" and transaction.state.log.min.isr to 1; or write without transactions, with atLeastOnce 'true'"
)

// explainNoCoordinator adds the cause to a COORDINATOR_NOT_AVAILABLE error. It returns any other error unchanged.
func (t *transactor) explainNoCoordinator(ctx context.Context, err error) error {
	if !errors.Is(err, kerr.CoordinatorNotAvailable) {
		return err
	}
	client := t.topics.client
	brokers, brokersErr := client.Brokers(ctx)
	if brokersErr != nil {
		return err
	}
	internal, topicsErr := client.Topics(ctx, stateTopic)
	if len(internal) > 0 {
		return fault.Failed("", "cannot %s: %w", t.activity(), err).WithHint("check that the replicas of %s are up", stateTopic).Transient(true)
	}
	settings, _ := client.BrokerSettings(ctx) // If they cannot be read, the default is assumed.
	replicas, settingErr := strconv.Atoi(settings[stateReplicasSetting])
	if settingErr != nil {
		replicas = defaultStateReplicas
	}
	if brokers >= replicas {
		return fault.Failed("", "cannot %s: %w", t.activity(), err).WithHint(noCoordinatorHint).Transient(true)
	}
	cause := fmt.Sprintf("%s is %d, and the number of brokers is %d", stateReplicasSetting, replicas, brokers)
	if topicsErr == nil && settingErr == nil {
		return fault.Failed("", "the Kafka cluster cannot run transactions: %s", cause).WithHint(noCoordinatorHint)
	}
	likely := fault.Failed("", "the Kafka cluster has no coordinator for transactions: by default %s", cause).WithHint(noCoordinatorHint)
	t.warnOnce.Do(func() { t.marks.logger.Warn(likely.Error()) })
	return likely.Transient(true)
}
