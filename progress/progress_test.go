package progress

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestTimesMarshalInUTCToTheMillisecond(t *testing.T) {
	local := time.Date(2025, 1, 1, 0, 30, 0, 120_999_999, time.FixedZone("", 3600))
	got, err := json.Marshal(EventTime{Max: Time{local}})
	check.OK(t, err)
	if want := `{"max":"2024-12-31T23:30:00.120Z"}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
	var back EventTime
	check.OK(t, json.Unmarshal(got, &back))
	if !back.Max.Equal(local.Truncate(time.Millisecond)) || !back.Watermark.IsZero() {
		t.Errorf("it is read back as %v", back)
	}
}

func TestFieldsThatSparkLacksAreLeftOutUnlessSet(t *testing.T) {
	status, err := json.Marshal(Status{Message: "Waiting"})
	check.OK(t, err)
	if want := `{"message":"Waiting","isDataAvailable":false,"isTriggerActive":false}`; string(status) != want {
		t.Errorf("got %s, want %s", status, want)
	}
	report, err := json.Marshal(Report{Sources: []Source{{}}})
	check.OK(t, err)
	for _, field := range []string{`"sinks"`, `"backlog"`, `"numMalformedValues"`} {
		if strings.Contains(string(report), field) {
			t.Errorf("an empty report has %s: %s", field, report)
		}
	}
}
