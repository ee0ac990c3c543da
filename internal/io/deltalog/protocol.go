package deltalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A Protocol lists what a client must support to read or write the table.
type Protocol struct {
	MinReaderVersion int32 `json:"minReaderVersion" sql:"minReaderVersion"`
	MinWriterVersion int32 `json:"minWriterVersion" sql:"minWriterVersion"`
	// The feature lists exist from reader version 3 and writer version 7 on.
	ReaderFeatures []string `json:"readerFeatures,omitzero" sql:"readerFeatures"`
	WriterFeatures []string `json:"writerFeatures,omitzero" sql:"writerFeatures"`
}

const (
	readerVersion = 3
	writerVersion = 7
	timestampNTZ  = "timestampNtz"
	mappingMode   = "delta.columnMapping.mode"
)

// readerFeatures are the supported reader features. A table with the variant feature is refused only if a column has that type.
var readerFeatures = strings.Fields(`columnMapping deletionVectors timestampNtz typeWidening typeWidening-preview
	v2Checkpoint vacuumProtocolCheck variantType variantType-preview`)

// writerFeatures are the supported writer features. CheckWritable accepts some of them only while the table does not use them.
var writerFeatures = append(strings.Fields(`allowColumnDefaults appendOnly changeDataFeed checkConstraints domainMetadata
	generatedColumns identityColumns invariants`), readerFeatures...)

// CheckReadable returns an error if the table needs a reader version or feature that is not supported.
func (p *Protocol) CheckReadable() error {
	if p.MinReaderVersion > readerVersion {
		return fmt.Errorf("it needs reader version %d, and arrowstream has %d", p.MinReaderVersion, readerVersion)
	}
	return checkFeatures("reader", p.ReaderFeatures, readerFeatures)
}

func checkFeatures(role string, needed, known []string) error {
	unknown := slices.DeleteFunc(slices.Clone(needed), func(feature string) bool { return slices.Contains(known, feature) })
	if len(unknown) > 0 {
		return fmt.Errorf("it needs the %s feature %s, which is not supported", role, strings.Join(unknown, " and "))
	}
	return nil
}

// CheckProtocol returns an error if the table needs a writer version or feature that is not supported.
func (s *Snapshot) CheckProtocol() error {
	if s.Protocol.MinWriterVersion > writerVersion {
		return fmt.Errorf("it needs writer version %d, and arrowstream has %d", s.Protocol.MinWriterVersion, writerVersion)
	}
	return checkFeatures("writer", s.Protocol.WriterFeatures, writerFeatures)
}

// CheckRewritable is CheckProtocol with the further checks for writing data files.
func (s *Snapshot) CheckRewritable() error {
	if s.Metadata.MapsColumns() {
		return errors.New("it uses the writer feature columnMapping, which is supported only in reading")
	}
	return s.CheckProtocol()
}

// CheckWritable is CheckRewritable with the further checks for adding new rows.
func (s *Snapshot) CheckWritable() error {
	for _, property := range slices.Sorted(maps.Keys(s.Metadata.Configuration)) {
		if name, ok := strings.CutPrefix(strings.ToLower(property), "delta.constraints."); ok {
			return fmt.Errorf("it has the CHECK constraint %s (%s), and checkConstraints are not enforced here",
				name, s.Metadata.Configuration[property])
		}
	}
	for _, use := range [][2]string{
		{"delta.invariants", "invariants"}, {"delta.generationExpression", "generatedColumns"},
		{"delta.identity.", "identityColumns"}, {"CURRENT_DEFAULT", "allowColumnDefaults"},
	} {
		if f := s.Schema.find(use[0]); f != nil {
			return fmt.Errorf("its column %q uses the writer feature %s, which is not supported", f.Name, use[1])
		}
	}
	return s.CheckRewritable()
}

// MapsColumns reports whether the table uses column mapping, so that its files identify columns by physical names or by ids.
func (m *Metadata) MapsColumns() bool { return m.Is(mappingMode, "name") || m.Is(mappingMode, "id") }

// For returns the lowest protocol that includes p and allows a schema. It returns p itself if that is enough. For a new table, p is nil.
func (p *Protocol) For(schema *types.Type) *Protocol {
	if p == nil {
		p = &Protocol{MinReaderVersion: 1, MinWriterVersion: 2}
	}
	if !schema.Contains(types.KindTimestampNTZ) || slices.Contains(p.ReaderFeatures, timestampNTZ) {
		return p
	}
	// The features that the older version numbers imply must now be listed explicitly.
	reader, writer := slices.Clone(p.ReaderFeatures), slices.Clone(p.WriterFeatures)
	if p.MinReaderVersion == 2 {
		reader = append(reader, "columnMapping")
	}
	sinceVersion2 := []string{
		"appendOnly invariants", "checkConstraints", "changeDataFeed generatedColumns", "columnMapping", "identityColumns",
	}
	for i, features := range sinceVersion2 {
		if int32(i)+2 <= p.MinWriterVersion && p.MinWriterVersion < writerVersion {
			writer = append(writer, strings.Fields(features)...)
		}
	}
	return &Protocol{readerVersion, writerVersion, append(reader, timestampNTZ), append(writer, timestampNTZ)}
}
