package stream

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/sparkconf"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// Settings are what a session, and SET in its SQL, decide for a query.
type Settings struct {
	functions.Settings
	Workers int
	// Memory is the bytes of state to hold in memory, and SpillDir where the rest goes. Both have defaults.
	Memory   int64
	SpillDir string
	// MemorySharers, if set, returns how many queries share that memory just now.
	MemorySharers func() int
	// BatchRows is the most rows in an Arrow batch. Zero means the default.
	BatchRows int
	// FastestWatermark is multipleWatermarkPolicy=max.
	FastestWatermark bool
	Watermark        WatermarkOptions
	// Trigger is for a query that is given none.
	Trigger Trigger
	// CutBacklog says whether the engine limits the size of micro-batches. Nil means that it does if that cannot change the result.
	CutBacklog *bool
	// FeedsWatermark means that a query with a watermark reads this one's output as it comes, and so gets the same micro-batches.
	FeedsWatermark bool
	// OnlyBatchesWithData is the opposite of noDataMicroBatches.enabled.
	OnlyBatchesWithData bool
	// SyncCommits means that a micro-batch does not start until the one before it is published.
	SyncCommits bool
	// MaxRestarts is how often in a row a query restarts after a transient error.
	MaxRestarts int
	// Accepted are the codes of the refusals that the user has overruled.
	Accepted []string
	// Retain is how many batches a checkpoint keeps.
	Retain int
	// IdleEvery is noDataProgressEventInterval. Zero means the default.
	IdleEvery time.Duration
}

// MaxBatchRows bounds Settings.BatchRows.
const MaxBatchRows = 1 << 20

func (s *Settings) setters() map[string]func(value string) error {
	return map[string]func(string) error{
		"spark.sql.ansi.enabled": func(value string) (err error) {
			s.ANSI, err = options.ParseBool(value)
			return err
		},
		"spark.sql.session.timeZone": func(value string) (err error) {
			s.TimeZone, err = text.ParseZone(value)
			return err
		},
		"spark.sql.legacy.timeParserPolicy":            parsed(&s.TimeParser, text.ParsePolicy),
		"spark.sql.execution.arrow.maxRecordsPerBatch": count(&s.BatchRows, 1, MaxBatchRows),
		"spark.sql.streaming.minBatchesToRetain":       count(&s.Retain, 1, 1<<30),
		"spark.sql.cteRecursionLevelLimit":             liftableLimit(&s.RecursionLevels),
		"spark.sql.cteRecursionRowLimit":               liftableLimit(&s.RecursionRows),
		"spark.sql.streaming.multipleWatermarkPolicy": func(value string) error {
			s.FastestWatermark = strings.EqualFold(value, "max")
			if !s.FastestWatermark && !strings.EqualFold(value, "min") {
				return errors.New("give min or max")
			}
			return nil
		},
		"arrowstream.checkpoint.async": func(value string) error {
			async, err := options.ParseBool(value)
			s.SyncCommits = !async
			return err
		},
		"spark.sql.streaming.noDataProgressEventInterval": func(value string) (err error) {
			if _, err := strconv.Atoi(value); err == nil {
				value += "ms"
			}
			s.IdleEvery, err = options.ParseDuration(value)
			return err
		},
		"arrowstream.accept":           parsed(&s.Accepted, parseCodes),
		"arrowstream.restart.attempts": count(&s.MaxRestarts, 0, 1<<30),
		"arrowstream.trigger":          parsed(&s.Trigger, ParseTrigger),
		"arrowstream.backlog.cut": func(value string) error {
			cut, err := options.ParseBool(value)
			s.CutBacklog = &cut
			return err
		},
		"arrowstream.watermark.perPartition":    parsed(&s.Watermark.PerPartition, options.ParseBool),
		"arrowstream.watermark.idleTimeout":     parsed(&s.Watermark.IdleTimeout, options.ParseDuration),
		"arrowstream.watermark.advanceWhenIdle": parsed(&s.Watermark.AdvanceWhenIdle, options.ParseBool),
		"arrowstream.watermark.maxAhead":        parsed(&s.Watermark.MaxAhead, parseMaxAhead),
		"spark.sql.streaming.noDataMicroBatches.enabled": func(value string) error {
			enabled, err := options.ParseBool(value)
			s.OnlyBatchesWithData = !enabled
			return err
		},
	}
}

func parsed[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(value string) (err error) {
		*target, err = parse(value)
		return err
	}
}

func count(target *int, minimum, maximum int) func(string) error {
	return func(value string) (err error) {
		*target, err = strconv.Atoi(value)
		if err != nil || *target < minimum || *target > maximum {
			return fmt.Errorf("give a whole number from %d to %d", minimum, maximum)
		}
		return nil
	}
}

// liftableLimit is like count, for a positive limit or -1, which lifts it.
func liftableLimit(target *int) func(string) error {
	return func(value string) (err error) {
		*target, err = strconv.Atoi(value)
		if err != nil || *target < 1 && *target != -1 {
			return errors.New("give a positive whole number, or -1 for no limit")
		}
		return nil
	}
}

// Set applies a setting. It refuses an unknown one of ours, and one of Spark's that would change answers and is not
// implemented. For any other key it changes nothing, and returns a warning unless the key is a plain variable.
func (s *Settings) Set(key, value string) (warning string, err error) {
	changed := *s
	setters := changed.setters()
	known := slices.Sorted(maps.Keys(setters))
	at := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, key) })
	if at >= 0 {
		if err := setters[known[at]](strings.TrimSpace(value)); err != nil {
			return "", fault.Invalid(fault.Position{}, "INVALID_CONF_VALUE", "%s cannot be %q", known[at], value).WithHint("%s", fault.Remedy(err))
		}
		*s = changed
		return "", nil
	}
	if lower := strings.ToLower(key); !strings.HasPrefix(lower, "spark.") && !strings.HasPrefix(lower, ownPrefix) {
		for _, name := range known {
			// One word alone, such as "enabled", is more likely meant as a variable.
			if strings.Contains(key, ".") && strings.HasSuffix(strings.ToLower(name), "."+lower) {
				return fmt.Sprintf("it is only a variable; did you mean %s?", name), nil
			}
		}
		return "", nil
	}
	if strings.HasPrefix(strings.ToLower(key), ownPrefix) {
		return "", unknownOwnSetting(key, known)
	}
	if isListed, err := sparkconf.Check(key, value); isListed {
		return "", err
	}
	// The keys share long prefixes, so only their last parts tell a typo from another setting.
	last := func(name string) string { return name[max(0, len(name)-14):] }
	for _, name := range known {
		if _, near := fault.Nearest(last(key), []string{last(name)}); near && max(len(key)-len(name), len(name)-len(key)) <= 2 {
			return fmt.Sprintf("it has no effect here; did you mean %s?", name), nil
		}
	}
	return "it has no effect here", nil
}

// ownPrefix starts the settings that Spark does not have.
const ownPrefix = "arrowstream."

func unknownOwnSetting(key string, known []string) error {
	var own []string
	for _, name := range known {
		if rest, isOwn := strings.CutPrefix(name, ownPrefix); isOwn {
			own = append(own, rest)
		}
	}
	unknown := fault.Invalid(fault.Position{}, "SQL_CONF_NOT_FOUND", "there is no setting %s", key)
	if nearest, found := fault.Nearest(key[len(ownPrefix):], own); found {
		return unknown.WithHint("did you mean %s%s?", ownPrefix, nearest)
	}
	return unknown.WithHint("choose from %s%s", ownPrefix, strings.Join(own, ", "+ownPrefix))
}
