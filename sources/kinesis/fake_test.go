package kinesis_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// TestMain leads the AWS SDK to dummy keys, and to nothing outside the test.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "hunter2", "AWS_SESSION_TOKEN": "hunter2", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_REGION": "us-east-1", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		if err := errors.Join(os.Setenv(name, value), os.Unsetenv("AWS_PROFILE")); err != nil {
			panic(err)
		}
	}
	if script := os.Getenv(childScript); script != "" {
		runChild(script)
	}
	os.Exit(m.Run())
}

const retention = 24 * time.Hour

// A fake serves the stream "events" as the API reference describes, and lists two shards to a page.
type fake struct {
	*httptest.Server
	mu      sync.Mutex
	created time.Time
	// ahead is how far its clock is from the machine's.
	ahead    time.Duration
	shards   []*fakeShard
	sequence int
	calls    int
	// rough makes the fake throttle, expire iterators and give empty replies. While it is down, no request succeeds.
	rough, down bool
}

type fakeShard struct {
	parents []int
	records []fakeRecord
	closed  time.Time
}

type fakeRecord struct {
	SequenceNumber              string
	PartitionKey                string
	Data                        []byte
	ApproximateArrivalTimestamp float64
}

func newFake(t *testing.T, shards int) *fake {
	f := &fake{created: time.Now().Add(-100 * retention), ahead: -72 * time.Hour, sequence: 90}
	for range shards {
		f.shards = append(f.shards, &fakeShard{})
	}
	f.Server = httptest.NewServer(f)
	t.Cleanup(f.Close)
	return f
}

func (f *fake) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fake) now() time.Time          { return time.Now().Add(f.ahead) }
func (f *fake) pass(time time.Duration) { f.change(func() { f.ahead += time }) }
func seconds(t time.Time) float64       { return float64(t.UnixMilli()) / 1000 }
func shardID(i int) string              { return fmt.Sprintf("shardId-%012d", i) }

// put adds records to a shard. Their sequence numbers have gaps, and grow in length.
func (f *fake) put(shard int, data ...string) {
	f.change(func() {
		for _, d := range data {
			f.sequence += 3
			f.shards[shard].records = append(f.shards[shard].records, fakeRecord{strconv.Itoa(f.sequence), "key", []byte(d), seconds(f.now())})
		}
	})
}

// reshard closes shards, and makes so many children of them.
func (f *fake) reshard(children int, parents ...int) {
	f.change(func() {
		for _, parent := range parents {
			f.shards[parent].closed = f.now()
		}
		for range children {
			f.shards = append(f.shards, &fakeShard{parents: parents})
		}
	})
}

type fakeRequest struct {
	StreamName, StreamARN, NextToken, ShardID, ShardIteratorType, StartingSequenceNumber, ShardIterator string
	Timestamp                                                                                           float64
	Limit                                                                                               int
}

type object = map[string]any

func refusal(code string) object { return object{"__type": code, "message": "refused"} }

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var request fakeRequest
	_ = json.NewDecoder(r.Body).Decode(&request)
	w.Header().Set("Date", f.now().UTC().Format(http.TimeFormat))
	f.calls++
	if f.down && f.calls%2 == 0 {
		panic(http.ErrAbortHandler)
	}
	answer := f.answer(strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "Kinesis_20131202."), request)
	if f.down {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	if answer["__type"] != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (f *fake) answer(action string, r fakeRequest) object {
	switch {
	case f.rough && f.calls%5 == 0:
		return refusal("ProvisionedThroughputExceededException")
	case r.StreamName != "" && r.NextToken != "", r.Limit > 10_000:
		return refusal("InvalidArgumentException")
	case r.ShardIterator != "":
		return f.getRecords(r)
	case r.StreamName != "events" && !strings.HasSuffix(r.StreamARN, "/events") && r.NextToken == "":
		return refusal("ResourceNotFoundException")
	case action == "ListShards":
		return f.listShards(r)
	case action == "GetShardIterator":
		return f.getShardIterator(r)
	}
	return object{"StreamDescriptionSummary": object{"RetentionPeriodHours": retention.Hours(), "StreamCreationTimestamp": seconds(f.created)}}
}

func (f *fake) listShards(r fakeRequest) object {
	var listed []object
	first, _ := strconv.Atoi(r.NextToken)
	for i := first; i < len(f.shards); i++ {
		if len(listed) == 2 {
			return object{"Shards": listed, "NextToken": strconv.Itoa(i)}
		}
		s, numbers := f.shards[i], object{"StartingSequenceNumber": "1"}
		if !s.closed.IsZero() {
			numbers["EndingSequenceNumber"] = "999999999"
			if f.now().Sub(s.closed) > retention {
				continue
			}
		}
		shard := object{"ShardId": shardID(i), "SequenceNumberRange": numbers}
		for j, parent := range s.parents {
			shard[[]string{"ParentShardId", "AdjacentParentShardId"}[j]] = shardID(parent)
		}
		listed = append(listed, shard)
	}
	return object{"Shards": listed}
}

// since returns the place of a shard's first record from a time on that has not expired.
func (f *fake) since(s *fakeShard, from float64) int {
	from = max(from, seconds(f.now().Add(-retention)))
	if at := slices.IndexFunc(s.records, func(r fakeRecord) bool { return r.ApproximateArrivalTimestamp >= from }); at >= 0 {
		return at
	}
	return len(s.records)
}

func (f *fake) getShardIterator(r fakeRequest) object {
	shard, _ := strconv.Atoi(strings.TrimPrefix(r.ShardID, "shardId-"))
	s := f.shards[shard]
	at := f.since(s, r.Timestamp)
	if r.ShardIteratorType == "AFTER_SEQUENCE_NUMBER" {
		last := slices.IndexFunc(s.records, func(record fakeRecord) bool { return record.SequenceNumber == r.StartingSequenceNumber })
		if last < at {
			return refusal("InvalidArgumentException")
		}
		at = last + 1
	}
	if r.Timestamp > seconds(f.now()) {
		return refusal("InvalidArgumentException")
	}
	return object{"ShardIterator": fmt.Sprint(shard, at)}
}

func (f *fake) getRecords(r fakeRequest) object {
	var shard, at int
	if _, err := fmt.Sscan(r.ShardIterator, &shard, &at); err != nil || f.rough && f.calls%11 == 0 {
		return refusal("ExpiredIteratorException")
	}
	s := f.shards[shard]
	at = max(at, f.since(s, 0))
	end := min(at+r.Limit, len(s.records))
	if f.rough {
		end = min(end, at+f.calls%3*2)
	}
	answer := object{"Records": s.records[at:end], "MillisBehindLatest": 0}
	if end < len(s.records) {
		answer["MillisBehindLatest"] = 1 + int((seconds(f.now())-s.records[end].ApproximateArrivalTimestamp)*1000)
	}
	if at < len(s.records) || s.closed.IsZero() {
		answer["NextShardIterator"] = fmt.Sprint(shard, end)
	}
	return answer
}
