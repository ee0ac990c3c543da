package deltalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/parquet"
)

// Under column mapping, these keys of a field's metadata hold what identifies it in files.
const (
	columnIDKey     = "delta.columnMapping.id"
	physicalNameKey = "delta.columnMapping.physicalName"
)

// MapsColumns reports whether the table uses column mapping, so that its files identify columns by physical names or by ids.
func (m *Metadata) MapsColumns() bool { return m.Is(mappingMode, "name") || m.Is(mappingMode, "id") }

func (m *Metadata) mappingMode() string {
	return strings.ToLower(cmp.Or(m.Configuration[mappingMode], "none"))
}

func (f *Field) takePhysicalNames() {
	f.physical, _ = f.Metadata[physicalNameKey].(string)
	for _, part := range f.Parts {
		part.takePhysicalNames()
	}
}

// StoredName returns the name by which partition values, statistics and data files refer to the field.
func (f *Field) StoredName() string { return cmp.Or(f.physical, f.Name) }

// columnID returns the field's id, or zero if it has none.
func (f *Field) columnID() int32 {
	number, _ := f.Metadata[columnIDKey].(json.Number)
	id, _ := number.Int64()
	return int32(id)
}

func (f *Field) mapping(byID bool) *parquet.Mapping {
	m := &parquet.Mapping{Name: f.Name, Stored: f.StoredName()}
	if byID && f.physical != "" { // Without an id, the column is matched by name.
		m.ID = f.columnID()
	}
	for _, part := range f.Parts {
		m.Parts = append(m.Parts, part.mapping(byID))
	}
	return m
}

// WriterMapping returns the names and ids under which a schema's columns are written.
func (f *Field) WriterMapping() *parquet.Mapping { return f.mapping(true) }

// PhysicalNames returns the physical names of the parts of a field that type t has, depth first. It is nil without column mapping.
func (f *Field) PhysicalNames(t *types.Type) (names []string) {
	for i, inner := range PartsOf(f.Name, t) {
		if t.Kind == types.KindStruct {
			i = f.Type.Index(inner.Name)
		}
		if f.Parts[i].physical != "" {
			names = append(names, f.Parts[i].physical)
		}
		names = append(names, f.Parts[i].PhysicalNames(inner.Type)...)
	}
	return names
}

// InheritMapping gives the fields of a new schema the identity of those in an old one that have the same name and type.
func (f *Field) InheritMapping(old *Field) {
	for i, part := range f.Parts {
		if f.Type.Kind == types.KindStruct {
			i = old.Type.Index(part.Name)
		}
		if i < 0 || !part.Type.Equal(old.Parts[i].Type) {
			continue
		}
		if was := old.Parts[i]; was.physical != "" {
			part.identify(was.columnID(), was.physical)
		}
		part.InheritMapping(old.Parts[i])
	}
}

func (f *Field) identify(id int32, physical string) {
	f.Metadata = orEmpty(maps.Clone(f.Metadata))
	f.Metadata[columnIDKey] = json.Number(strconv.Itoa(int(id)))
	f.Metadata[physicalNameKey] = physical
}

// lastColumnID returns the greatest id that the table has ever given to a column.
func (m *Metadata) lastColumnID() int32 {
	id, _ := strconv.ParseInt(m.Configuration[maxColumnID], 10, 32) // Unset, it is 0.
	return int32(id)
}

// assignColumnIDs gives an id and a physical name to each field of the table's next metadata that needs them.
func (s *Snapshot) assignColumnIDs(next *Metadata) error {
	isTurnedOn := s.Metadata != nil && s.Metadata.mappingMode() != next.mappingMode()
	if isTurnedOn && (s.Metadata.MapsColumns() || next.mappingMode() != "name") {
		return fault.Invalid(fault.Position{}, "DELTA_UNSUPPORTED_COLUMN_MAPPING_MODE_CHANGE",
			"a table's column mapping cannot change from %s to %s", s.Metadata.mappingMode(), next.mappingMode()).
			WithHint("only none can become name; for anything else, copy the rows to a new table")
	}
	if !next.MapsColumns() {
		return nil
	}
	schema, err := next.Schema()
	if err != nil {
		return err
	}
	last := next.lastColumnID()
	for f := range schema.structFields {
		last = max(last, f.columnID())
	}
	before := last
	for f := range schema.structFields {
		switch {
		case isTurnedOn: // The table's files have the columns under their present names.
			last++
			f.identify(last, f.Name)
		case f.physical == "":
			last++
			// A batch is staged before its new columns are committed, perhaps by another process. Both must arrive at the
			// same name, so it is derived and not random. It is unique within the table, since an id is never used twice.
			f.identify(last, "col-"+uuid.NewSHA1(uuid.NameSpaceOID, fmt.Append(nil, last, " ", f.Name)).String())
		}
	}
	if last > before {
		next.SchemaString = schema.String()
		next.Configuration[maxColumnID] = strconv.Itoa(int(last))
	}
	return nil
}
