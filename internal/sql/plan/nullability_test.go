package plan

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	assert "github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/internal/testing/checkout"
)

// innerFields returns the fields of a struct, the element of a list, or the key and value of a map.
func innerFields(field arrow.Field) []arrow.Field {
	switch dt := field.Type.(type) {
	case *arrow.MapType:
		return []arrow.Field{dt.KeyField(), dt.ItemField()}
	case arrow.NestedType:
		return dt.Fields()
	}
	return nil
}

func notNullPaths(prefix string, fields []arrow.Field) (paths []string) {
	for _, field := range fields {
		if !field.Nullable {
			paths = append(paths, prefix+field.Name)
		}
		paths = append(paths, notNullPaths(prefix+field.Name+".", innerFields(field))...)
	}
	return paths
}

// testdata/record_not_null.py records Spark's answers.
func TestNullabilityIsSparks(t *testing.T) {
	recorded, err := os.ReadFile("testdata/not_null.txt")
	assert.OK(t, err)
	for block := range strings.SplitSeq(string(recorded), "\n\n") {
		query, want, _ := strings.Cut(block, "\nnot null:")
		n, _, err := analyzeScript(query)
		assert.OK(t, err)
		if got := strings.Join(notNullPaths("", Schema(n).Fields()), " "); got != strings.TrimSpace(want) {
			t.Errorf("%s\n got: %s\nwant:%s", query, got, want)
		}
	}
}

func TestTheColumnsOfASourceAreNullable(t *testing.T) {
	n, _, err := analyzeScript("SELECT * FROM STREAM(orders) WHERE id IS NOT NULL")
	assert.OK(t, err)
	if got := strings.Join(notNullPaths("", Schema(n).Fields()), " "); got != "tags.key" {
		t.Errorf("these are not nullable: %s", got)
	}
}

// TestNoRecordedRowBreaksItsSchema checks every row that Spark has given for the project's queries.
func TestNoRecordedRowBreaksItsSchema(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(checkout.Root, "testdata", "queries", "*.test"))
	assert.OK(t, err)
	recordedCase := regexp.MustCompile(`(?m)^query(?: ordered)?\n((?:[^-\n].*\n)+)----\ntypes .*\n((?:\{.*\n)+)`)
	checked := 0
	for _, file := range files {
		text, err := os.ReadFile(file)
		assert.OK(t, err)
		for _, match := range recordedCase.FindAllStringSubmatch(string(text), -1) {
			n, _, err := analyzeScript(match[1])
			if err != nil || strings.Contains(match[1], ";\n") {
				continue // It needs a session, for its settings or its tables.
			}
			checked++
			record := arrow.Field{Type: arrow.StructOf(Schema(n).Fields()...)}
			for line := range strings.Lines(match[2]) {
				var row any
				assert.OK(t, json.Unmarshal([]byte(line), &row))
				if !allows(record, row) {
					t.Errorf("%s gives %s, but its schema is %s", match[1], line, Schema(n))
				}
			}
		}
	}
	if checked < 1000 {
		t.Errorf("only %d queries were checked", checked)
	}
}

// allows reports whether a decoded JSON value has NULLs only where the field is nullable.
func allows(field arrow.Field, value any) bool {
	if value == nil {
		return field.Nullable
	}
	allowed, inner := true, innerFields(field)
	switch dt := field.Type.(type) {
	case *arrow.ListType:
		for _, element := range value.([]any) {
			allowed = allowed && allows(inner[0], element)
		}
	case *arrow.MapType:
		for _, item := range value.(map[string]any) {
			allowed = allowed && allows(inner[1], item)
		}
	case *arrow.StructType:
		members, _ := value.(map[string]any)
		for name, member := range members {
			if fields, _ := dt.FieldsByName(name); len(fields) == 1 {
				allowed = allowed && allows(fields[0], member)
			}
		}
	}
	return allowed
}
