package commitlog

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
)

func TestAnOffsetThatHoldsAValueComesBackWhole(t *testing.T) {
	const source = "kafka[hunter2]"
	secrets, store := new(secret.Set), &objstore.Memory{}
	secrets.Watch(func(string) (string, bool) { return "hunter2", true })("TOPIC")
	open := func(masking Masking) *Log {
		log, err := Open(t.Context(), store, Options{QueryID: "q", RunID: "r", Masking: masking})
		check.OK(t, err)
		return log
	}
	offset := sources.Offset{Position: []byte(`{"hunter2":{"0":5}}`), Notes: []string{"start"}}
	ends := map[string]sources.Offset{source: offset, source + "#2": offset}
	log := open(Masking{Secrets: secrets})
	for name := range ends {
		check.OK(t, log.Notes(name).Put(t.Context(), "start", nil))
	}
	check.OK(t, log.Commit(t.Context(), Commit{Offsets: Offsets{Sources: ends}}, nil))
	check.OK(t, log.Begin(t.Context(), Offsets{Batch: 1, Sources: ends}))

	// The second is a query that has the value from elsewhere.
	for _, masking := range []Masking{{Secrets: secrets, Known: ""}, {Known: source}} {
		looked, err := OpenReadOnly(t.Context(), store)
		check.OK(t, err)
		stored, err := json.Marshal([]any{looked.Last, looked.Pending})
		check.OK(t, err)
		if strings.Contains(string(stored), "hunter2") {
			t.Errorf("the checkpoint has %s", stored)
		}
		_, err = Backup(t.Context(), store, &objstore.Memory{}) // which must find the notes
		check.OK(t, err)
		if log := open(masking); !reflect.DeepEqual(log.Last.Sources, ends) || !reflect.DeepEqual(log.Pending.Sources, ends) {
			t.Errorf("got %v and %v", log.Last.Sources, log.Pending.Sources)
		}
	}
}
