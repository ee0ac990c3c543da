package files

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// AcceptsOption reports whether an option means anything for the source's format.
func (s Source) AcceptsOption(name string) bool {
	switch name {
	case "path", "recursiveFileLookup", "pathGlobFilter", "basePath", "ignoreMissingFiles", "ignoreCorruptFiles", "refreshInterval",
		"maxFilesPerTrigger", "maxBytesPerTrigger", "latestFirst", "cleanSource", "sourceArchiveDir", "schemaEvolutionMode", "schemaHints":
		return true
	case "mergeSchema":
		return !s.Format.isText()
	case "dialect", "encoding", "lineSep", "mode":
		return s.Format.isText()
	case "wholetext":
		return s.Format == Text
	case "columnNameOfCorruptRecord", "badRecordsPath", "rescuedDataColumn", "multiLine",
		"dateFormat", "timestampFormat", "timestampNTZFormat", "timeZone":
		return s.Format == JSON || s.Format == CSV
	}
	if strings.HasPrefix(name, "allow") || name == "primitivesAsString" {
		return s.Format == JSON
	}
	return s.Format == CSV
}

func (f Format) isText() bool { return f == JSON || f == CSV || f == Text }

// choice returns the allowed value that matches the given one, ignoring case. The first value is the default.
func choice(option, given string, values ...string) (string, error) {
	i := slices.IndexFunc(values, func(value string) bool { return given == "" || strings.EqualFold(value, given) })
	if i < 0 {
		return "", options.Blame(option, invalid("%s cannot be %q", option, given).WithHint("%s", fault.Suggest(given, values)))
	}
	return values[i], nil
}

// A table is a validated Source.
type table struct {
	Source
	folder   *folder
	decoding *decoding
	cleaner  *cleaner
	maxBytes int64
	// added counts the columns at the end of the schema that an option has put there.
	added     int
	evolution string
	schema    *types.Type
}

// table validates the source. planned is the schema that Describe returned, or nil.
func (s Source) table(ctx context.Context, planned *arrow.Schema) (*table, error) {
	t := &table{Source: s}
	err := t.checkOptions()
	if err != nil {
		return nil, err
	}
	if t.decoding, err = t.Source.decoding(ctx); err != nil {
		return nil, err
	}
	if t.folder, err = t.Source.folder(ctx); err != nil {
		return nil, err
	}
	if t.cleaner, err = t.Source.cleaner(ctx, t.folder); err != nil {
		return nil, err
	}
	if err := cmp.Or(t.folder.checkOutside("badRecordsPath", s.BadRecordsPath), t.findColumns(ctx, planned)); err != nil {
		return nil, err
	}
	return t, t.check()
}

func (t *table) checkOptions() (err error) {
	if !slices.Contains(formats, t.Format) {
		return options.Blame("cloudFiles.format", invalid("there is no file format %q", t.Format).
			WithHint("choose from %s", strings.Join(namesOfFormats(), ", ")))
	}
	if t.MaxFilesPerTrigger < 0 {
		return options.Blame("maxFilesPerTrigger", invalid("maxFilesPerTrigger must be positive").WithHint("leave it out for no limit"))
	}
	t.maxBytes = t.MaxBytesPerTrigger
	if t.maxBytes < 0 {
		return options.Blame("maxBytesPerTrigger", invalid("maxBytesPerTrigger must be positive").WithHint("leave it out for no limit"))
	}
	t.evolution, err = choice("schemaEvolutionMode", t.SchemaEvolutionMode, addNewColumns, rescue, failOnNewColumns, noEvolution)
	if err != nil {
		return err
	}
	switch {
	case t.evolution == rescue && t.Format != JSON && t.Format != CSV:
		return options.Blame("schemaEvolutionMode", invalid("only the values of JSON and CSV can be rescued").
			WithHint("use addNewColumns or failOnNewColumns"))
	case t.evolution == rescue:
		t.RescuedDataColumn = cmp.Or(t.RescuedDataColumn, defaultRescueColumn)
	case t.Schema != "" && t.SchemaEvolutionMode == "":
		t.evolution = noEvolution
	case t.Schema != "" && t.evolution == addNewColumns:
		return options.Blame("schemaEvolutionMode", invalid("no columns can be added to those that are declared").
			WithHint("give them as schemaHints instead"))
	}
	return nil
}

func namesOfFormats() (names []string) {
	for _, f := range formats {
		names = append(names, string(f))
	}
	return names
}
