package deltalog

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/types"
)

// legacyFeatures are the features that a protocol's version numbers imply, from before features were listed.
var legacyFeatures = []struct {
	name           string
	reader, writer int32
}{
	{"appendOnly", 1, 2}, {"invariants", 1, 2}, {"checkConstraints", 1, 3}, {"changeDataFeed", 1, 4},
	{"generatedColumns", 1, 4}, {"columnMapping", 2, 5}, {"identityColumns", 1, 6},
}

// Features returns the features that a protocol lists or implies.
func (p *Protocol) Features() []string {
	features := slices.Clone(p.WriterFeatures)
	for _, legacy := range legacyFeatures {
		if legacy.reader <= p.MinReaderVersion && legacy.writer <= p.MinWriterVersion && p.MinWriterVersion < writerVersion {
			features = append(features, legacy.name)
		}
	}
	return features
}

// featuresUsed returns the features that a table with this metadata and schema needs.
func featuresUsed(m *Metadata, schema *Field) (features []string) {
	isConstraint := func(key string) bool { return strings.HasPrefix(strings.ToLower(key), constraintPrefix) }
	isRequired := func(f *Field) bool { return !f.Nullable }
	for feature, used := range map[string]bool{
		"appendOnly":        m.Is(appendOnly, "true"),
		"changeDataFeed":    m.RecordsChanges(),
		"checkConstraints":  slices.ContainsFunc(slices.Collect(maps.Keys(m.Configuration)), isConstraint),
		"columnMapping":     m.MapsColumns(),
		"deletionVectors":   m.Is(deletionVectors, "true"),
		"generatedColumns":  schema.find(generationKey) != nil,
		"inCommitTimestamp": m.Is(inCommitTimestamps, "true"),
		"invariants":        schema.find(invariantKey) != nil || slices.ContainsFunc(schema.Parts, isRequired),
		"timestampNtz":      schema.Type.Contains(types.KindTimestampNTZ),
		"typeWidening":      m.Is(typeWidening, "true"),
		"variantType":       schema.Type.Contains(types.KindVariant),
	} {
		if used {
			features = append(features, feature)
		}
	}
	slices.Sort(features)
	return features
}

// supporting returns the lowest protocol that includes p and has the features. It returns p itself if that is enough.
// It keeps to version numbers where they suffice, since more clients understand those.
func (p *Protocol) supporting(features []string) *Protocol {
	missing := slices.DeleteFunc(slices.Clone(features), func(feature string) bool { return slices.Contains(p.Features(), feature) })
	if len(missing) == 0 {
		return p
	}
	numbered, implied := *p, 0
	for _, legacy := range legacyFeatures {
		if slices.Contains(missing, legacy.name) {
			numbered.MinReaderVersion = max(numbered.MinReaderVersion, legacy.reader)
			numbered.MinWriterVersion = max(numbered.MinWriterVersion, legacy.writer)
			implied++
		}
	}
	if p.MinWriterVersion < writerVersion && implied == len(missing) {
		return &numbered
	}
	return listing(p.MinReaderVersion, append(p.Features(), missing...))
}

// listing returns the protocol that lists the features, and has at least the given reader version.
func listing(reader int32, features []string) *Protocol {
	p := &Protocol{MinReaderVersion: reader, MinWriterVersion: writerVersion, WriterFeatures: append([]string{}, features...)}
	forReaders := slices.DeleteFunc(slices.Clone(p.WriterFeatures), func(f string) bool { return !slices.Contains(readerFeatures, f) })
	switch {
	case reader < readerVersion && slices.Equal(forReaders, []string{"columnMapping"}):
		p.MinReaderVersion = 2
	case reader == readerVersion || len(forReaders) > 0:
		p.MinReaderVersion, p.ReaderFeatures = readerVersion, forReaders
	}
	return p
}

// requested returns the protocol that includes p and whatever the canonical properties ask for by name or number.
func (p *Protocol) requested(properties map[string]string) *Protocol {
	version := func(key string, current int32) int32 {
		number, _ := strconv.ParseInt(properties[key], 10, 32) // Unset, it is 0.
		return max(int32(number), current)
	}
	reader, writer := version(minReaderVersion, p.MinReaderVersion), version(minWriterVersion, p.MinWriterVersion)
	switch {
	case reader == p.MinReaderVersion && writer == p.MinWriterVersion:
	case reader == readerVersion || writer == writerVersion:
		p = listing(reader, p.Features())
	default:
		p = &Protocol{MinReaderVersion: reader, MinWriterVersion: writer}
	}
	var features []string
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if feature, ok := strings.CutPrefix(key, featurePrefix); ok {
			features = append(features, feature)
		}
	}
	return p.supporting(features)
}
