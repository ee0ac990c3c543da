// Package submit turns a pipeline into a PySpark program that does the same.
//
// The program is fixed, and the pipeline is JSON data inside it, so no part of a script is
// ever run as Python. ${env:NAME} stays a reference, which Spark's driver looks up. Only
// what is known to mean the same on Spark is translated; the rest is refused.
package submit

import (
	_ "embed"
	"encoding/json"
	"strings"
)

//go:embed program.py
var runtime string

// A pipeline is the data of program.py.
type pipeline struct {
	// Folder is where relative paths start.
	Folder string `json:"folder"`
	// Settings are those that the session is made with.
	Settings map[string]text `json:"settings"`
	// Trigger holds the arguments of DataStreamWriter.trigger.
	Trigger map[string]any `json:"trigger,omitempty"`
	Steps   []step         `json:"steps"`
}

// A step changes a setting, names a table or a view, or sends a query's rows to an output.
type step struct {
	Set    map[string]text `json:"set,omitempty"`
	Table  *table          `json:"table,omitempty"`
	View   string          `json:"view,omitempty"`
	Output *table          `json:"output,omitempty"`
	Query  *query          `json:"query,omitempty"`
}

// A table is the arguments of one of Spark's readers or writers.
type table struct {
	Name    string          `json:"name"`
	Stream  bool            `json:"stream,omitempty"`
	Format  string          `json:"format"`
	Options map[string]text `json:"options"`
	// Schema is a reader's schema. For a format that has its own columns, Columns holds cast expressions instead.
	Schema  string   `json:"schema,omitempty"`
	Columns []string `json:"columns,omitempty"`
	// Mode and PartitionBy are a writer's.
	Mode        text `json:"mode,omitempty"`
	PartitionBy text `json:"partitionBy,omitempty"`
}

// A query is SQL, followed by the operations that Spark's SQL cannot express, in the order of the fields.
type query struct {
	SQL text `json:"sql"`
	// DistinctOn holds column names, and positions that count from 1.
	DistinctOn      []any    `json:"distinctOn,omitempty"`
	WithinWatermark bool     `json:"withinWatermark,omitempty"`
	Names           []string `json:"names,omitempty"`
	Columns         []string `json:"columns,omitempty"`
}

// program returns program.py with the pipeline in it. The JSON cannot terminate the raw
// triple-quoted Python string, since it never has three quotes in a row without a backslash.
func (p pipeline) program() (string, error) {
	var data strings.Builder
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(p)
	return strings.Replace(runtime, `r"""{}"""`, `r"""`+"\n"+data.String()+`"""`, 1), err
}
