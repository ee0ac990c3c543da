package text

import (
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// ambiguous matches the patterns in which an open quote, a section or a zone may swallow what follows, as in Java.
var ambiguous = regexp.MustCompile(`(?s)['\[]|[xXZOzV][^xXZOzV ]`)

// FuzzPattern checks that any pattern is compiled or refused with a fault, that
// no text or instant makes it panic, and that it reads back what it prints.
func FuzzPattern(f *testing.F) {
	f.Add("yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "2024-02-29T13:45:06.000007+05:30", int64(0))
	f.Add("EEE, d MMM yy h:mm a z", "Thu, 29 Feb 24 1:45 PM UTC", int64(1_709_214_306_000_007))
	f.Add("yyyy[-MM[-dd]] 'o''clock' VV", "2024-02 o'clock Europe/Paris", int64(-1))
	f.Add("G yyyyDDD QQQ kK O xx ZZZZZ", "AD 2024060", int64(-1<<63))
	f.Add("xy", "+002054", int64(0))
	zone, err := ParseZone("America/New_York")
	if err != nil {
		f.Fatal(err)
	}
	// With this after it, a pattern has every field, so it must read back the very instant.
	const complete = "'|'yyyy-MM-dd HH:mm:ss.SSSSSS"
	f.Fuzz(func(t *testing.T, source, s string, instant int64) {
		compile := func(compile func(string) (*Pattern, error), source string) *Pattern {
			p, err := compile(source)
			if _, isFault := errors.AsType[*fault.Error](err); err != nil && !isFault {
				t.Fatalf("%q is refused with a bare error: %v", source, err)
			}
			if err != nil {
				return nil
			}
			return p
		}
		printer, parser := compile(CompilePattern, source), compile(CompileParser, source)
		if printer != nil {
			printer.Append(nil, instant, zone)
		}
		if parser == nil {
			return
		}
		if printer == nil {
			t.Fatalf("%q parses, but does not print", source)
		}
		for _, s := range []string{s, string(printer.Append(nil, instant, zone))} {
			parser.Parse(s, zone)
			parser.ParseDate(s)
			parser.ParseLocal(s)
		}
		whole := compile(CompileParser, source+complete)
		if whole == nil || ambiguous.MatchString(source) {
			return
		}
		instant = civil.FloorMod(instant, 365*99*civil.Day) + civil.Date(2000, 1, 1)*civil.Day // what yy can name
		printed := string(whole.Append(nil, instant, time.UTC))
		if back, ok := whole.Parse(printed, time.UTC); ok && back != instant {
			t.Fatalf("%q prints %d as %q, and reads that as %d", whole, instant, printed, back)
		}
	})
}
