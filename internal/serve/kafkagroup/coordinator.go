package kafkagroup

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

const (
	// heartbeat bounds how long a process takes to learn of a rebalance. See BenchmarkHandOver.
	heartbeat = 250 * time.Millisecond
	// rebalanceTimeout is how long the group waits for a process to finish its batches. It is Java's default.
	rebalanceTimeout = 5 * time.Minute
)

// join joins the consumer group, subscribed to the manifest's topic but fetching
// nothing. The process stays a member until ctx ends.
func (m *member) join(ctx context.Context) (*kgo.Client, error) {
	onTasks := func(do func(*kgo.Client, []int32)) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, kafka *kgo.Client, partitions map[string][]int32) {
			do(kafka, partitions[m.config.Topic])
		}
	}
	type offsets = map[string]map[int32]kgo.Offset
	return m.config.cluster.NewKafka(
		kgo.WithContext(ctx), kgo.ConsumerGroup(m.Name), kgo.ConsumeTopics(m.config.Topic), kgo.DisableAutoCommit(),
		kgo.AdjustFetchOffsetsFn(func(context.Context, offsets) (offsets, error) { return offsets{}, nil }),
		kgo.Balancers(balancer{kgo.CooperativeStickyBalancer(), m.config.manifest}),
		kgo.SessionTimeout(m.SessionTimeout), kgo.HeartbeatInterval(heartbeat), kgo.RebalanceTimeout(rebalanceTimeout),
		// If the coordinator moves, as when its broker restarts, retry for as long as the
		// session lasts, so that no task is lost.
		kgo.RequestRetries(math.MaxInt32),
		kgo.OnPartitionsAssigned(onTasks(m.take)), kgo.OnPartitionsRevoked(onTasks(m.handOver)), kgo.OnPartitionsLost(onTasks(m.abandon)),
	)
}

// A balancer is Kafka's cooperative sticky assignor, which moves as few tasks as possible.
type balancer struct {
	kgo.GroupBalancer
	manifest
}

// ProtocolName includes the group's ID, so that the coordinator rejects a process
// with another checkpoint, which would take tasks and run something else.
func (b balancer) ProtocolName() string { return "arrowstream-" + b.ID }

func (b balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	sticky, topics, err := b.GroupBalancer.MemberBalancer(members)
	return taskBalancer{sticky, b.manifest}, topics, err
}

// A taskBalancer assigns one partition for each task, however many partitions the topic has.
type taskBalancer struct {
	kgo.GroupMemberBalancer
	manifest
}

func (b taskBalancer) BalanceOrError(map[string]int32) (kgo.IntoSyncAssignment, error) {
	return b.GroupMemberBalancer.(kgo.GroupMemberBalancerOrError).BalanceOrError(map[string]int32{b.Topic: b.Tasks})
}

// listen reports the errors that end the process's sessions with the coordinator. The client rejoins by itself.
func (m *member) listen(ctx context.Context, kafka *kgo.Client) {
	const warnEvery = 10 * time.Second // Every attempt fails while the brokers are down.
	var warned time.Time
	for fetches := kafka.PollFetches(ctx); ctx.Err() == nil && !fetches.IsClientClosed(); fetches = kafka.PollFetches(ctx) {
		fetches.EachError(func(_ string, _ int32, err error) {
			if refusal := m.refusal(err); refusal != nil {
				m.fail(refusal)
			} else if time.Since(warned) >= warnEvery {
				warned = time.Now()
				m.Logger.Warn("this process is out of its group, and joins it again", "cause", err)
			}
		})
	}
}

// refusal explains an error that rejoining would not fix. It returns nil for any other error.
func (m *member) refusal(err error) error {
	for answer, remedy := range map[error]string{
		kerr.InconsistentGroupProtocol: "its members have another checkpoint, or are other consumers: " +
			"give all of a pipeline's processes one checkpoint, and a group of their own",
		kerr.InvalidSessionTimeout: "give a --session-timeout between the brokers' " +
			"group.min.session.timeout.ms and group.max.session.timeout.ms",
		kerr.GroupAuthorizationFailed: "grant the user Read on the group",
		kerr.GroupMaxSizeReached:      "run fewer processes, or raise the brokers' group.max.size",
		kerr.InvalidGroupID:           "choose another name",
	} {
		if errors.Is(err, answer) {
			return fault.Failed("", "cannot join the group %q: %w", m.Name, answer).WithHint("%s", remedy)
		}
	}
	return nil
}

// isMember asks the coordinator whether the process still owns its tasks. After a
// pause, the client's own state may be out of date.
func (m *member) isMember(ctx context.Context, kafka *kgo.Client) bool {
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group = m.Name
	request.MemberID, request.Generation = kafka.GroupMetadata()
	response, err := request.RequestWith(ctx, kafka)
	return err == nil && (response.ErrorCode == 0 || response.ErrorCode == kerr.RebalanceInProgress.Code)
}
