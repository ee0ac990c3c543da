package plan

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// builtInParameters lists the built-in functions that take named arguments in Spark. The _outer generators go by their plain names.
var builtInParameters = map[string][]sql.FunctionParameter{
	"explode":         {builtInParameter("collection", nil)},
	"posexplode":      {builtInParameter("collection", nil)},
	"inline":          {builtInParameter("input", nil)},
	"variant_explode": {builtInParameter("input", nil)},
	"mask": {
		builtInParameter("str", nil), builtInParameter("upperChar", expr.String("X")), builtInParameter("lowerChar", expr.String("x")),
		builtInParameter("digitChar", expr.String("n")), builtInParameter("otherChar", expr.Null(types.String)),
	},
}

func builtInParameter(name string, byDefault *expr.Literal) sql.FunctionParameter {
	p := sql.FunctionParameter{Ident: sql.Ident{Name: name}}
	if byDefault != nil {
		p.Default = &sql.Literal{Value: byDefault}
	}
	return p
}

func isNamedArgument(e sql.Expr) bool { return is[*sql.NamedArgument](e) }

// positional returns a call of a built-in function with its named arguments put in their places.
func (a *analyzer) positional(call *sql.Call) (*sql.Call, error) {
	parameters := builtInParameters[strings.TrimSuffix(a.functionName(call), "_outer")]
	if parameters == nil || !slices.ContainsFunc(call.Args, isNamedArgument) {
		return call, nil
	}
	args, err := arrange(call, parameters)
	if err != nil {
		return call, err
	}
	for i, arg := range args {
		if arg == nil {
			args[i] = parameters[i].Default
		}
	}
	call = new(*call)
	call.Args = args
	return call, nil
}

// arrange returns the argument that a call gives for each parameter, or nil where the parameter's default applies.
func arrange(call *sql.Call, parameters []sql.FunctionParameter) ([]sql.Expr, error) {
	names := collect(parameters, func(p sql.FunctionParameter) string { return p.Name })
	usage := call.Name + "(" + strings.Join(names, ", ") + ")"
	args, anyNamed := make([]sql.Expr, len(parameters)), false
	for i, arg := range call.Args {
		named, isNamed := arg.(*sql.NamedArgument)
		switch {
		case !isNamed && anyNamed:
			return nil, fault.Invalid(arg.Pos(), "UNEXPECTED_POSITIONAL_ARGUMENT", "an argument without a name follows a named one").
				WithHint("name it too, or move it forward")
		case !isNamed && i >= len(parameters):
			return nil, checkArity(call, 0, len(parameters), usage)
		case !isNamed:
			args[i] = arg
			continue
		}
		anyNamed = true
		at := indexFold(names, named.Name)
		if at < 0 {
			return nil, fault.Invalid(arg.Pos(), "UNRECOGNIZED_PARAMETER_NAME", "%s has no parameter %q", call.Name, named.Name).
				WithHint("write %s", usage)
		}
		if args[at] != nil {
			return nil, fault.Invalid(arg.Pos(), "DUPLICATE_ROUTINE_PARAMETER_ASSIGNMENT", "%q is given twice", named.Name).WithHint("remove one")
		}
		args[at] = named.Value
	}
	for i, p := range parameters {
		if args[i] == nil && p.Default == nil {
			condition := either(anyNamed, "REQUIRED_PARAMETER_NOT_FOUND", "WRONG_NUM_ARGS.WITHOUT_SUGGESTION")
			return nil, fault.Invalid(call.Pos(), condition, "%s needs a value for %q", call.Name, p.Name).WithHint("write %s", usage)
		}
	}
	return args, nil
}

func misplacedNamedArgument(e *sql.NamedArgument) error {
	return fault.Invalid(e.Pos(), "NAMED_PARAMETERS_NOT_SUPPORTED", "this function takes no named arguments").
		WithHint("give the arguments in order")
}
