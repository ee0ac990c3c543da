package stream

import (
	"strings"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// storedRenamings returns the generated names that an output stores, and that the first release generated differently.
// It must be called before the plan is optimized.
func (o *Output) storedRenamings() []expr.Renaming {
	inColumns, inFields := plan.Renamings(o.Plan)
	if o.Description.Durable && kindOf(o.Description.Name) != "text" { // A text file has no names.
		return append(inColumns, inFields...)
	}
	return inFields
}

// checkRenamings refuses to resume a query of the first release if it would now store a column under another name.
// Otherwise a folder would hold the column under two names, and the messages in a topic would change their keys.
func (p *program) checkRenamings(last *commitlog.Commit) error {
	if !last.FromFirstRelease || len(p.renamings) == 0 {
		return nil
	}
	var names, aliases []string
	for _, r := range p.renamings {
		names = append(names, r.Written+" is now named "+r.Name)
		aliases = append(aliases, "AS `"+strings.ReplaceAll(r.Written, "`", "``")+"`")
	}
	return fault.Invalid(p.at, "", "a column without an alias now has Spark's name, which is not the one that this query has stored: %s",
		strings.Join(names, "; ")).
		WithHint("keep the stored name with an alias: %s", strings.Join(aliases, ", "))
}
