package kafkagroup

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/fixture"
)

// Two tasks share four partitions, and each remembers the keys of its own two.
func TestFormat(t *testing.T) {
	script := strings.Replace(firsts, "subscribe 'a'", "subscribe 'a', startingOffsets 'earliest'", 1)
	here := func(t *testing.T, options ...kfake.Opt) site {
		s := site{kafkatest.StartFake(t, options...), t, "."}
		s.Create("a", 4)
		return s
	}
	fixture.Check(t, "group", func(t *testing.T) {
		s := here(t)
		s.send("a1 b1 c1 d1")
		p := s.start(script, "checkpoint", Options{Tasks: 2})
		s.wrote("a1 b1 c1 d1")
		p.stop()
		fixture.WantFiles(t, "checkpoint/group", "checkpoint/streams/*", "checkpoint/tasks/1/log/*.commit", "out/.arrowstream-1.record-*")
	}, func(t *testing.T) {
		// Kfake cannot be given the ids that the topics had, so it plays a broker from before there were any.
		s := here(t, kfake.MaxVersions(kversion.V2_7_0()))
		s.send("w0 x0 y0 z0") // these stand for the records that were read
		s.send("a2 b2 c2 d2")
		s.send("e3 f3 g3 h3")
		p := s.start(script, "checkpoint", Options{})
		s.wrote("a1 b1 c1 d1 e3 f3 g3 h3")
		p.stop()
	})
}
