package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// fileMetadata is the hidden column in which a source of files says where each row comes from.
const fileMetadata = "_metadata"

// inputFileName binds input_file_name() as a field of the scan's hidden column, which it brings up through any views and select lists.
func (b *binder) inputFileName(call *sql.Call) (expr.Expr, error) {
	if err := checkArity(call, 0, 0, "input_file_name()"); err != nil {
		return nil, err
	}
	if b.rows == nil {
		return nil, sql.Unsupported(call.Pos(), "input_file_name in "+b.clause, "select it under an alias first, and use that alias")
	}
	scans := slices.Collect(Scans(b.rows))
	if len(scans) == 0 {
		return expr.String(""), nil
	}
	scans = keep(scans, func(scan *Scan) bool { return scan.metadataColumn() != nil })
	if len(scans) > 1 {
		return nil, fault.Invalid(call.Pos(), "MULTI_SOURCES_UNSUPPORTED_FOR_EXPRESSION", "input_file_name cannot choose among several tables").
			WithHint("select it from one table in a subquery")
	}
	if len(scans) == 0 || !expose(b.rows, scans[0].metadataColumn()) {
		return nil, sql.Unsupported(call.Pos(), "input_file_name for rows that do not come straight from a table of plain files",
			"select it directly from a table of JSON, CSV, Parquet or other files, before any aggregation or union")
	}
	return b.functions(call.Pos()).Field(scans[0].metadataColumn(), "file_path")
}

// metadataColumn returns the scan's fileMetadata, or nil. The scan must not have been pruned.
func (s *Scan) metadataColumn() *expr.Column {
	for _, c := range s.Columns[s.Description.Schema.NumFields():] {
		if c.Name == fileMetadata {
			return c
		}
	}
	return nil
}

// expose makes n output a column that a node below it produces, if only projections have dropped it. It reports whether n now does.
func expose(n Node, c *expr.Column) bool {
	if slices.Contains(n.Output(), c) {
		return true
	}
	if is[*Union](n) || is[*Recursion](n) || is[*Deduplicate](n) {
		return false
	}
	if !slices.ContainsFunc(n.Inputs(), func(input Node) bool { return expose(input, c) }) {
		return false
	}
	if p, ok := n.(*Project); ok {
		p.Items = append(p.Items, Named{c, c})
	}
	return slices.Contains(n.Output(), c)
}
