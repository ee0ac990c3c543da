package deltalog

import (
	"fmt"
	"slices"
	"strings"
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
)

// readerFeatures are the supported reader features.
var readerFeatures = strings.Fields(`columnMapping deletionVectors timestampNtz typeWidening typeWidening-preview
	v2Checkpoint vacuumProtocolCheck variantType variantType-preview variantShredding variantShredding-preview`)

// writerFeatures are the supported writer features. CheckWritable accepts some of them only while the table does not use them.
var writerFeatures = append(strings.Fields(`allowColumnDefaults appendOnly changeDataFeed checkConstraints domainMetadata
	generatedColumns identityColumns inCommitTimestamp invariants`), readerFeatures...)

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

// CheckWritable is CheckProtocol with the further checks for adding new rows.
func (s *Snapshot) CheckWritable() error {
	for _, use := range [][2]string{{"delta.identity.", "identityColumns"}, {"CURRENT_DEFAULT", "allowColumnDefaults"}} {
		if f := s.Schema.find(use[0]); f != nil {
			return fmt.Errorf("its column %q uses the writer feature %s, which is not supported", f.Name, use[1])
		}
	}
	return s.CheckProtocol()
}
