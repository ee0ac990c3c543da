package deltalog

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// The table properties that this package acts on.
const (
	appendOnly         = "delta.appendOnly"
	changeDataFeed     = "delta.enableChangeDataFeed"
	deletionVectors    = "delta.enableDeletionVectors"
	inCommitTimestamps = "delta.enableInCommitTimestamps"
	typeWidening       = "delta.enableTypeWidening"
	mappingMode        = "delta.columnMapping.mode"
	maxColumnID        = "delta.columnMapping.maxColumnId"
	constraintPrefix   = "delta.constraints."
	// These three are requests to raise the protocol, and are not stored.
	minReaderVersion = "delta.minReaderVersion"
	minWriterVersion = "delta.minWriterVersion"
	featurePrefix    = "delta.feature."
)

// A valueKind validates a property's value. It returns the form in which the value is stored, or else what it should have been.
type valueKind func(value string) (stored, wanted string)

func oneOf(choices ...string) valueKind {
	return func(value string) (string, string) {
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, strings.TrimSpace(value)) })
		if i < 0 {
			return "", strings.Join(choices, " or ")
		}
		return choices[i], ""
	}
}

func atLeast(least int64) valueKind {
	return func(value string) (string, string) {
		if number, err := strconv.ParseInt(value, 10, 32); err != nil || number < least {
			return "", "a whole number, " + strconv.FormatInt(least, 10) + " or more"
		}
		return value, ""
	}
}

func interval(value string) (string, string) {
	m := Metadata{Configuration: map[string]string{"": value}}
	if _, err := m.duration("", 0); err != nil {
		return "", "a length of time such as 'interval 7 days'"
	}
	return value, ""
}

func anyText(value string) (string, string) { return value, "" }

var (
	boolean = oneOf("true", "false")
	// onlyOff is the kind of a property that turns on a feature which is not supported.
	onlyOff = oneOf("false")
)

// properties are those that a user may set under the prefix delta. Those that only tune other writers are stored for them.
var properties = map[string]valueKind{
	appendOnly:         boolean,
	changeDataFeed:     boolean,
	deletionVectors:    boolean,
	inCommitTimestamps: boolean,
	typeWidening:       boolean,
	mappingMode:        oneOf("none", "name", "id"),
	minReaderVersion:   oneOf("1", "2", "3"),
	minWriterVersion:   oneOf("1", "2", "3", "4", "5", "6", "7"),

	"delta.autoOptimize.autoCompact":        anyText,
	"delta.autoOptimize.optimizeWrite":      boolean,
	"delta.checkpoint.writeStatsAsJson":     boolean,
	"delta.checkpoint.writeStatsAsStruct":   boolean,
	"delta.checkpointInterval":              atLeast(1),
	"delta.checkpointPolicy":                oneOf("classic"),
	"delta.checkpointRetentionDuration":     interval,
	"delta.dataSkippingNumIndexedCols":      atLeast(-1),
	"delta.dataSkippingStatsColumns":        anyText,
	"delta.deletedFileRetentionDuration":    interval,
	"delta.enableExpiredLogCleanup":         boolean,
	"delta.enableIcebergCompatV1":           onlyOff,
	"delta.enableIcebergCompatV2":           onlyOff,
	"delta.enableRowTracking":               onlyOff,
	"delta.isolationLevel":                  oneOf("Serializable", "WriteSerializable"),
	"delta.logRetentionDuration":            interval,
	"delta.randomPrefixLength":              atLeast(1),
	"delta.randomizeFilePrefixes":           boolean,
	"delta.setTransactionRetentionDuration": interval,
	"delta.targetFileSize":                  anyText,
	"delta.tuneFileSizesForRewrites":        boolean,
}

// canonicalKey returns a property's key as it is stored, and the kind of its values. The kind is nil for an unknown key of Delta's.
func canonicalKey(key string) (string, valueKind) {
	lower := strings.ToLower(key)
	switch {
	case !strings.HasPrefix(lower, "delta."):
		return key, anyText
	case strings.HasPrefix(lower, constraintPrefix):
		return lower, anyText
	}
	for known, kind := range properties {
		if strings.EqualFold(known, key) {
			return known, kind
		}
	}
	for _, feature := range writerFeatures {
		if strings.EqualFold(featurePrefix+feature, key) {
			return featurePrefix + feature, oneOf("supported", "enabled")
		}
	}
	return key, nil
}

// CanonicalProperties validates the properties that a user has given, and returns them as a table stores them.
// Delta's own keys may be given in any letter case.
func CanonicalProperties(given map[string]string) (map[string]string, error) {
	canonical := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		key, kind := canonicalKey(name)
		if kind == nil {
			return nil, fault.Invalid(fault.Position{}, "DELTA_UNKNOWN_CONFIGURATION", "the table property %s is unknown or not supported", name).
				WithHint("%s", fault.Suggest(name, slices.Sorted(maps.Keys(properties))))
		}
		value, wanted := kind(given[name])
		if wanted != "" {
			return nil, fault.Invalid(fault.Position{}, "DELTA_VIOLATE_TABLE_PROPERTY_VALIDATION_FAILED",
				"the table property %s cannot have this value", key).WithHint("give %s", wanted)
		}
		canonical[key] = value
	}
	return canonical, nil
}

func isProtocolRequest(key string) bool {
	return key == minReaderVersion || key == minWriterVersion || strings.HasPrefix(key, featurePrefix)
}

// Differences returns the keys of the canonical properties for which the table has another value, or none.
func (m *Metadata) Differences(canonical map[string]string) (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(canonical)) {
		if !isProtocolRequest(key) && !m.Is(key, canonical[key]) {
			keys = append(keys, key)
		}
	}
	return keys
}

// RecordsChanges reports whether the table has its change data feed turned on.
func (m *Metadata) RecordsChanges() bool { return m.Is(changeDataFeed, "true") }
