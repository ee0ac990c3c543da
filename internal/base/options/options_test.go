package options

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

type connector struct {
	Path    string        `option:"path"`
	Most    int32         `option:"maxFiles,limit"`
	Header  *bool         `option:"header"`
	Timeout time.Duration `option:"timeout"`
	Skip    int           `option:"skip" zero:"allowed"`
	Quote   *string       `option:"quote"`
	AsOf    time.Time     `option:"asOf"`
	Since   time.Time     `option:"since" unit:"millis"`
}

func TestDecode(t *testing.T) {
	var c connector
	err := Decode(&c, []Option{{Name: "PATH", Value: "in"}, {Name: "limit", Value: " 3"}, {Name: "header", Value: "FALSE"},
		{Name: "timeout", Value: "2 minutes"}, {Name: "mode", Value: "theirs"}, {Name: "skip", Value: "0"}, {Name: "quote"},
		{Name: "asOf", Value: "1970-01-01 01:00:02+01:00"}, {Name: "since", Value: "0"}}, "mode")
	if err != nil || c.Path != "in" || c.Most != 3 || c.Header == nil || *c.Header || c.Timeout != 2*time.Minute ||
		!c.AsOf.Equal(time.Unix(2, 0)) || !c.Since.Equal(time.Unix(0, 0)) {
		t.Errorf("got %+v, %v", c, err)
	}
	for option, want := range map[Option]string{
		{Name: "maxFlies"}:                      `did you mean "maxFiles"?`,
		{Name: "maxFiles", Value: "3000000000"}: "give a whole number",
		{Name: "header", Value: "yes"}:          "give true or false",
		{Name: "timeout", Value: "-1s"}:         "give a length of time",
		{Name: "timeout", Value: "0s"}:          "give more than zero",
		{Name: "limit", Value: "0"}:             "give more than zero",
		{Name: "maxFileAge"}:                    "a file is read however old it is",
		{Name: "asOf", Value: "noon"}:           "give a timestamp such as '2024-01-31 12:00:00'",
		{Name: "asOf", Value: "0001-01-01"}:     "give a timestamp such as '2024-01-31 12:00:00'",
		{Name: "since", Value: "-1"}:            "give milliseconds since 1970",
		{Name: "path"}:                          "leave the option out",
	} {
		option.Position = fault.Position{File: "p.sql", Line: 2, Column: 9}
		err := Decode(&c, []Option{option})
		if !fault.IsInvalid(err) || !strings.HasPrefix(err.Error(), "p.sql:2:9: ") ||
			!strings.HasSuffix(strings.Split(err.Error(), ", such")[0], want) {
			t.Errorf("%s gave %v, want %q", option.Name, err, want)
		}
	}
}

func TestAValueThatMayBeASecretIsNotQuoted(t *testing.T) {
	for value, want := range map[string]string{"hunter2": "option header cannot have this value", "1": `option header cannot be "1"`} {
		if err := Decode(&connector{}, []Option{{Name: "header", Value: value}}); fmt.Sprint(err) != want+"\n\thint: give true or false" {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestQuantities(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1m30s": 90 * time.Second, "5": 5 * time.Second, "250 ms": 250 * time.Millisecond, "1 Day": 24 * time.Hour,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]int64{
		"100": 100, "256MiB": 256 << 20, "1.5g": 3 << 29, "2 GB": 2 << 30, "lots": -1, "1e3": -1, "9999999999t": -1,
	} {
		if got, err := ParseSize(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
}

func TestListsAndFamilies(t *testing.T) {
	var target struct {
		Brokers []string          `option:"kafka.bootstrap.servers"`
		Rest    map[string]string `option:"kafka.*"`
	}
	given := []Option{
		{Name: "Kafka.Bootstrap.Servers", Value: "a, b,"}, {Name: "Kafka.ACKS", Value: "All"}, {Name: "kafka.theirs"}, {Name: "aws.region"},
	}
	if err := Decode(&target, given, "kafka.theirs", "aws.*"); err != nil || fmt.Sprint(target) != "{[a b] map[acks:All]}" {
		t.Errorf("got %v, %v", target, err)
	}
	if Decode(&target, []Option{{Name: "kafka.bootstrap.servers", Value: " , "}}) == nil {
		t.Error("an empty list is accepted")
	}
}
