package deltalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A Protocol is what a program must know to read or write the table.
type Protocol struct {
	MinReaderVersion int32 `json:"minReaderVersion" sql:"minReaderVersion"`
	MinWriterVersion int32 `json:"minWriterVersion" sql:"minWriterVersion"`
	// The lists are there from reader version 3 and writer version 7.
	ReaderFeatures []string `json:"readerFeatures,omitzero" sql:"readerFeatures"`
	WriterFeatures []string `json:"writerFeatures,omitzero" sql:"writerFeatures"`
}

const (
	readerVersion = 3
	writerVersion = 7
	timestampNTZ  = "timestampNtz"
	mappingMode   = "delta.columnMapping.mode"
)

// A variant is refused where a column has that type, and not for the feature alone.
var readerFeatures = strings.Fields(`columnMapping deletionVectors timestampNtz typeWidening typeWidening-preview
	v2Checkpoint vacuumProtocolCheck variantType variantType-preview`)

// Some of these can be honoured only while the table makes no use of them.
var writerFeatures = append(strings.Fields(`allowColumnDefaults appendOnly changeDataFeed checkConstraints domainMetadata
	generatedColumns identityColumns invariants`), readerFeatures...)

// CheckReadable names what keeps the table from being read, if anything.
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

// CheckProtocol names what keeps the table's files and log from being changed at all, if anything.
func (s *Snapshot) CheckProtocol() error {
	if s.Protocol.MinWriterVersion > writerVersion {
		return fmt.Errorf("it needs writer version %d, and arrowstream has %d", s.Protocol.MinWriterVersion, writerVersion)
	}
	return checkFeatures("writer", s.Protocol.WriterFeatures, writerFeatures)
}

// CheckRewritable is CheckProtocol for whoever writes data files.
func (s *Snapshot) CheckRewritable() error {
	if s.Metadata.MapsColumns() {
		return errors.New("it uses the writer feature columnMapping, which is supported only in reading")
	}
	return s.CheckProtocol()
}

// CheckWritable is CheckRewritable for whoever adds rows.
func (s *Snapshot) CheckWritable() error {
	for _, property := range slices.Sorted(maps.Keys(s.Metadata.Configuration)) {
		if name, ok := strings.CutPrefix(strings.ToLower(property), "delta.constraints."); ok {
			return fmt.Errorf("it has the CHECK constraint %s (%s), and checkConstraints are not enforced here", name, s.Metadata.Configuration[property])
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

// MapsColumns reports whether the table's files know its columns by other names, or by ids.
func (m *Metadata) MapsColumns() bool { return m.Is(mappingMode, "name") || m.Is(mappingMode, "id") }

// For returns the least protocol that has all of p, which may be nil, and allows a schema. It is p if that does.
func (p *Protocol) For(schema *types.Type) *Protocol {
	if p == nil {
		p = &Protocol{MinReaderVersion: 1, MinWriterVersion: 2}
	}
	if !schema.Contains(types.KindTimestampNTZ) || slices.Contains(p.ReaderFeatures, timestampNTZ) {
		return p
	}
	// What the older versions imply must now be listed.
	reader, writer := slices.Clone(p.ReaderFeatures), slices.Clone(p.WriterFeatures)
	if p.MinReaderVersion == 2 {
		reader = append(reader, "columnMapping")
	}
	for i, features := range []string{"appendOnly invariants", "checkConstraints", "changeDataFeed generatedColumns", "columnMapping", "identityColumns"} {
		if int32(i)+2 <= p.MinWriterVersion && p.MinWriterVersion < writerVersion {
			writer = append(writer, strings.Fields(features)...)
		}
	}
	return &Protocol{readerVersion, writerVersion, append(reader, timestampNTZ), append(writer, timestampNTZ)}
}
