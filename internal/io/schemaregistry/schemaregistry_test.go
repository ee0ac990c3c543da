package schemaregistry

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// A fakeRegistry is an HTTPClient that answers by path, without a network.
type fakeRegistry struct {
	answers  map[string]string
	requests []*http.Request
}

func (f *fakeRegistry) Do(request *http.Request) (*http.Response, error) {
	f.requests = append(f.requests, request)
	answer, found := f.answers[request.URL.Path]
	status := http.StatusOK
	if !found {
		status, answer = http.StatusNotFound, `{"error_code": 40403}`
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(answer))}, nil
}

func (f *fakeRegistry) subject(t *testing.T) Subject {
	client, err := New(f, "http://ann:hunter2@127.0.0.1:8081/", Credentials{})
	check.OK(t, err)
	return Subject{Client: client, Name: "orders", Format: Avro}
}

func TestFrames(t *testing.T) {
	frame := Frame(258, 1, 2)
	if string(frame) != "\x00\x00\x00\x01\x02\x04\x02\x04" {
		t.Errorf("the frame is % x", frame)
	}
	id, rest, err := Unframe(append(frame, "value"...))
	check.OK(t, err)
	path, value, err := MessagePlace(rest)
	if err != nil || id != 258 || !slices.Equal(path, []int{1, 2}) || string(value) != "value" {
		t.Errorf("got the id %d, the path %v, %q and %v", id, path, value, err)
	}
	_, _, err = Unframe([]byte(`{"id": 1}`))
	check.Error(t, err, "does not start with a zero byte")
}

func TestReferencesAreFetchedOnceInDependencyOrder(t *testing.T) {
	const toMoney, toLine = `{"name": "Money", "subject": "money", "version": 1}`, `{"name": "Line", "subject": "line", "version": 3}`
	registry := &fakeRegistry{answers: map[string]string{
		"/subjects/orders/versions/latest": `{"id": 7, "schema": "order", "references": [` + toLine + "," + toMoney + `]}`,
		"/subjects/line/versions/3":        `{"schema": "line", "references": [` + toMoney + `]}`,
		"/subjects/money/versions/1":       `{"schema": "money"}`,
	}}
	schema, err := registry.subject(t).Latest()
	check.OK(t, err)
	want := []Reference{{"Money", "money"}, {"Line", "line"}}
	if schema.ID != 7 || schema.Text != "order" || !slices.Equal(schema.References, want) || len(registry.requests) != 3 {
		t.Errorf("got %+v in %d requests", schema, len(registry.requests))
	}
}

func TestAPasswordInTheAddressIsSentButNotShown(t *testing.T) {
	registry := &fakeRegistry{answers: map[string]string{"/schemas/ids/1": "a proxy's page"}}
	_, err := registry.subject(t).ByID(1)
	if !errors.Is(err, ErrUnanswered) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
	if user, password, _ := registry.requests[0].BasicAuth(); user != "ann" || password != "hunter2" {
		t.Errorf("sent %q and %q", user, password)
	}
}

func TestWritersCacheSchemasButNotMissingIDs(t *testing.T) {
	registry := &fakeRegistry{answers: map[string]string{}}
	var decoded []string
	compile := func(schema Schema) (func() Decoder, error) {
		decode := func(value []byte, _ *column.Builder) error {
			decoded = append(decoded, schema.Text+":"+string(value))
			return nil
		}
		return func() Decoder { return decode }, nil
	}
	writers, record := &Writers{Subject: registry.subject(t), Compile: compile}, append(Frame(5), 'x')
	if err := writers.NewDecoder()(record, nil); err == nil || errors.Is(err, ErrUnanswered) {
		t.Errorf("an unknown id gave %v", err)
	}
	registry.answers["/schemas/ids/5"] = `{"schema": "five"}`
	for range 2 {
		check.OK(t, writers.NewDecoder()(record, nil))
	}
	if !slices.Equal(decoded, []string{"five:x", "five:x"}) || len(registry.requests) != 2 {
		t.Errorf("decoded %v in %d requests", decoded, len(registry.requests))
	}
}
