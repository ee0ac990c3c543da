package session

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sources"
)

// tableFunctions are the functions in FROM that read a source.
var tableFunctions = map[string]func(context.Context, Catalog, plan.TableCall) (sources.Source, error){
	"read_files":            readFiles,
	"table_changes":         tableChanges,
	"table_changes_by_path": tableChanges,
}

// SourceFunctionNames implements plan.SourceFunctions.
func (Catalog) SourceFunctionNames() []string { return slices.Sorted(maps.Keys(tableFunctions)) }

// CallSourceFunction implements plan.SourceFunctions.
func (c Catalog) CallSourceFunction(ctx context.Context, call plan.TableCall) (sources.Source, error) {
	return tableFunctions[call.Name](ctx, c, call)
}

// formatsByExtension are the formats that read_files can tell from its path.
var formatsByExtension = map[string]string{
	".csv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json", ".parquet": "parquet", ".avro": "avro", ".txt": "text",
}

// readFiles is read_files(path, format => 'csv', ...). Its other named arguments are the options of that format.
func readFiles(_ context.Context, c Catalog, call plan.TableCall) (sources.Source, error) {
	if len(call.Args) != 1 || call.Args[0].T.Kind != types.KindString || call.Args[0].IsNull() {
		return nil, fault.Invalid(call.Pos(), "WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "read_files takes a path, and then only named arguments").
			WithHint("write it as in read_files('in', format => 'csv', header => true)")
	}
	location := call.Args[0].Text()
	declared := sql.DirectTable(call.At, formatsByExtension[strings.ToLower(path.Ext(location))], location)
	setsInference := false
	for _, option := range call.Options {
		switch strings.ToLower(option.Name) {
		case "format":
			declared.Format = sql.Ident{At: option.At, Name: option.Value}
		case "schema":
			schema, err := types.ParseSchema(option.Value)
			if err != nil {
				return nil, fault.At(option.Pos(), err)
			}
			declared.Columns = schema.Fields
		case "infercolumntypes", "inferschema":
			option.Name, setsInference = "inferSchema", true
			declared.Options = append(declared.Options, option)
		default:
			declared.Options = append(declared.Options, option)
		}
	}
	if declared.Format.Name == "" {
		return nil, fault.Invalid(call.Pos(), "", "read_files cannot tell the format from the path").
			WithHint("add an argument such as format => 'json'")
	}
	if !setsInference && declared.Columns == nil && strings.EqualFold(declared.Format.Name, "csv") {
		declared.Options = append(declared.Options, sql.Option{At: call.At, Name: "inferSchema", Value: "true"})
	}
	t, err := c.connectors.newTable(declared)
	if err != nil {
		return nil, err
	}
	return t, nil
}
