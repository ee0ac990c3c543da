package plan

import (
	"regexp"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// refuseVariants returns an error if a key holds a variant. Equal variants can have different encodings, so they are never compared.
func refuseVariants(at fault.Position, condition string, keys ...expr.Expr) error {
	for _, key := range keys {
		if key.Type().Contains(types.KindVariant) {
			return fault.Invalid(at, condition, "rows cannot be told apart by a value of type %s", key.Type()).
				WithHint("cast the variant first, as in v:id::string")
		}
	}
	return nil
}

// lastKey matches the last key in the path of a variant, in any of its three notations.
var lastKey = regexp.MustCompile(`(?:\.([^.\[]+)|\['([^']*)'\]|\["([^"]*)"\])(?:\[\d+\])*$`)

// variantPathName returns the name of a column such as v:items[0].price::double, which is its last key.
func variantPathName(e sql.Expr) (string, bool) {
	if cast, ok := e.(*sql.Cast); ok {
		return variantPathName(cast.Expr)
	}
	call, ok := e.(*sql.Call)
	if !ok || call.Name != ":" {
		return "", false
	}
	path, ok := call.Args[1].(*sql.Literal)
	if !ok {
		return "", false
	}
	keys := lastKey.FindStringSubmatch(path.Value.Text())
	if keys == nil {
		return "", false
	}
	return keys[1] + keys[2] + keys[3], true
}
