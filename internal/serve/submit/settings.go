package submit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/stream"
)

const timeZone = "spark.sql.session.timeZone"

// defaultSettings make Spark's session like arrowstream's.
func defaultSettings() map[string]text {
	return map[string]text{
		"spark.sql.ansi.enabled":                "true",
		timeZone:                                "UTC",
		"spark.sql.variable.substitute":         "false",
		"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
	}
}

// spellings lists the settings that change a result, spelled as Spark requires. Here they are case-insensitive.
var spellings = []string{
	"spark.sql.ansi.enabled", timeZone, "spark.sql.streaming.multipleWatermarkPolicy", "spark.sql.streaming.noDataMicroBatches.enabled",
}

// quotingSettings would make Spark misread a quoted variable.
var quotingSettings = []string{"spark.sql.variable.substitute", "spark.sql.parser.escapedStringLiterals"}

// tuningSettings are arrowstream's own that change no result.
var tuningSettings = []string{"arrowstream.checkpoint.async", "arrowstream.restart.attempts", "arrowstream.backlog.cut"}

func indexFold(names []string, name string) int {
	return slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) })
}

// set translates a SET statement, or refuses one that would not mean the same on Spark.
func (t *translator) set(set *sql.Set) {
	key := set.Key
	if known := indexFold(spellings, key); known >= 0 {
		key = spellings[known]
	}
	switch family, _, isSetting := strings.Cut(strings.ToLower(key), "."); {
	case !isSetting || family != "spark" && family != "arrowstream":
		// The statement sets a variable.
	case len(t.streams) > 0:
		t.fail(set.Pos(), "move it before the first stream", "Spark starts a script's streams together, so a setting cannot follow one")
	case strings.EqualFold(key, "arrowstream.trigger"):
		if t.Trigger == "" {
			t.setTrigger(set.Pos(), strings.TrimSpace(t.env.reveal(set.Value)))
		}
	case indexFold(tuningSettings, key) >= 0:
		t.warn(set.Pos(), "the setting %s is left out, since it tunes only arrowstream", key)
	case family == "arrowstream":
		t.refuse(set.Pos(), "the setting "+key, "remove it, if the pipeline can do without")
	case indexFold(quotingSettings, key) >= 0:
		t.fail(set.Pos(), "remove it", "the setting %s would have Spark read the script otherwise", key)
	case key == timeZone && t.env.reveal(set.Value) == "Local":
		t.refuse(set.Pos(), "this machine's time zone", "name the zone")
	case t.pipeline.Steps == nil:
		t.pipeline.Settings[key] = t.env.text(set.Value)
	default:
		t.add(step{Set: map[string]text{key: t.env.text(set.Value)}})
	}
}

// setTrigger converts a trigger to the arguments of DataStreamWriter.trigger.
func (t *translator) setTrigger(at fault.Position, text string) {
	interval := func(d time.Duration) string { return fmt.Sprintf("%d milliseconds", max(d.Milliseconds(), 1)) }
	switch trigger, err := stream.ParseTrigger(text); {
	case err != nil:
		t.fail(at, err.Error(), "there is no such trigger")
	case trigger.Once:
		t.pipeline.Trigger = map[string]any{"once": true}
	case trigger.Bounded:
		t.pipeline.Trigger = map[string]any{"availableNow": true}
	case trigger.Continuous > 0:
		t.pipeline.Trigger = map[string]any{continuous: interval(trigger.Continuous)}
	default:
		t.pipeline.Trigger = map[string]any{"processingTime": interval(trigger.Interval)}
	}
}

const continuous = "continuous"
