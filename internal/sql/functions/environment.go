package functions

import (
	"cmp"
	"os/user"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func environmentFunctions() []function {
	constantly := func(value expr.Expr) binding { return func(*call) expr.Expr { return value } }
	return []function{
		{"current_catalog", "", "The name of the catalog, which is `spark_catalog`.", constantly(expr.String("spark_catalog"))},
		{"current_schema current_database", "", "The name of the current database.", func(c *call) expr.Expr {
			return expr.String(cmp.Or(c.Database, "default"))
		}},
		{"current_user session_user user", "", "The name of the operating system's user who runs the query.", bindCurrentUser},
		{"version", "", "The version of Spark whose SQL this is, followed by `arrowstream` where Spark has its revision.",
			constantly(expr.String("4.1.2 arrowstream"))},
		{"spark_partition_id", "", "0, since a query gives the result that it would with one partition, whatever the number of workers.",
			constantly(intLiteral(0))},
	}
}

func bindCurrentUser(c *call) expr.Expr {
	current, err := user.Current()
	if err != nil {
		return c.report(fault.Failed("", "cannot find the name of the current user: %v", err).WithHint("pass a name with --set"))
	}
	return expr.String(current.Username)
}
