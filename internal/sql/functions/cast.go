package functions

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
)

func castFunctions() []function {
	shorthand := func(to *types.Type) function {
		return function{to.String(), "expr", "Short for CAST(expr AS " + strings.ToUpper(to.String()) + ").", castTo(to)}
	}
	return []function{
		shorthand(types.Boolean), shorthand(types.Byte), shorthand(types.Short), shorthand(types.Int),
		shorthand(types.Long), shorthand(types.Float), shorthand(types.Double), shorthand(types.String),
		shorthand(types.Binary), shorthand(types.Date), shorthand(types.Timestamp),
		{"decimal", "expr", "Short for CAST(expr AS DECIMAL(10,0)).", castTo(types.Decimal(10, 0))},
		{"typeof", "expr", "The name of the type of expr.", func(c *call) expr.Expr { return expr.String(c.typeOf(0).String()) }},
	}
}

func castTo(to *types.Type) binding {
	return func(c *call) expr.Expr {
		cast := c.Cast
		if c.try {
			cast = c.TryCast
		}
		e, err := cast(c.args[0], to)
		if err != nil {
			return c.report(err)
		}
		return e
	}
}

// Cast returns CAST(e AS to), which is e itself if it has that type.
func (b Binder) Cast(e expr.Expr, to *types.Type) (expr.Expr, error) {
	return b.castWith("cast", caster{Settings: b.Settings, raises: b.ANSI}, e, to)
}

// TryCast is a cast under the rules of ANSI mode that gives NULL instead of failing.
func (b Binder) TryCast(e expr.Expr, to *types.Type) (expr.Expr, error) {
	b.ANSI = true
	return b.castWith("try_cast", caster{Settings: b.Settings}, e, to)
}

func (b Binder) castWith(name string, k caster, e expr.Expr, to *types.Type) (expr.Expr, error) {
	from := e.Type()
	if from.Equal(to) {
		return e, nil
	}
	convert := k.conversion(from, to)
	if convert.kernel == nil {
		return nil, b.noCast(from, to)
	}
	return &expr.Call{
		Name: name, Detail: b.detail(), Args: []expr.Expr{e}, T: to,
		Kernel: convert.kernel, Nulls: k.nullRule(from, to), Strict: true, Total: !convert.fails, Position: b.Position,
	}, nil
}

func (b Binder) noCast(from, to *types.Type) error {
	refuse := func(condition string) *fault.Error {
		return fault.Invalid(b.Position, "DATATYPE_MISMATCH."+condition, "there is no cast from %s to %s", from, to)
	}
	switch {
	case from.Kind == types.KindDate && to.IsNumeric():
		return refuse("CAST_WITH_FUNC_SUGGESTION").WithHint("use unix_date")
	case from.IsNumeric() && to.Kind == types.KindDate:
		return refuse("CAST_WITH_FUNC_SUGGESTION").WithHint("use date_from_unix_date")
	case from.IsNested() && to.Kind == types.KindVariant:
		return refuse("CAST_WITHOUT_SUGGESTION").WithHint("use to_variant_object")
	case from.Kind == types.KindString && to.IsNested():
		return refuse("CAST_WITHOUT_SUGGESTION").WithHint("parse the string with from_json or split")
	}
	return refuse("CAST_WITHOUT_SUGGESTION")
}

// A caster builds conversions between types. Without ANSI mode, more conversions are allowed, and integers wrap around or saturate.
type caster struct {
	Settings
	// raises means that a value which cannot be converted causes an error instead of NULL.
	raises bool
	// overflow, if set, replaces the error condition CAST_OVERFLOW.
	overflow string
}

// A conversion is a kernel with one argument. The zero value means that the types cannot be converted.
type conversion struct {
	kernel expr.Kernel
	fails  bool
}

// safe returns a conversion from a loop that never fails.
func safe(to *types.Type, l loop) conversion { return conversion{kernel: l.kernel(to, false)} }

// checked returns a conversion from a loop that may fail.
func (k caster) checked(to *types.Type, l loop) conversion {
	return conversion{l.kernel(to, k.raises), k.raises}
}

func (c conversion) apply(a *column.Arena, arr arrow.Array) (arrow.Array, error) {
	return c.kernel(a, arr.Len(), []arrow.Array{arr})
}

// then returns a conversion that applies c and then next.
func (c conversion) then(next conversion) conversion {
	return conversion{func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		between, err := c.kernel(a, rows, args)
		if err != nil {
			return nil, err
		}
		return next.apply(a, between)
	}, c.fails || next.fails}
}

// via converts through an intermediate type.
func (k caster) via(from, between, to *types.Type) conversion {
	return k.conversion(from, between).then(k.conversion(between, to))
}

func unchanged(_ *run, args []arrow.Array) arrow.Array { return args[0] }

func retyped(r *run, args []arrow.Array) arrow.Array { return column.Retype(r.arena, args[0], r.dt) }

func allNull(r *run, _ []arrow.Array) arrow.Array { return column.NewNulls(r.arena, r.dt, r.rows) }

func (k caster) conversion(from, to *types.Type) conversion {
	switch {
	case from.Equal(to):
		return safe(to, unchanged)
	case from.Kind == types.KindNull:
		return safe(to, allNull)
	case from.Kind == types.KindVariant:
		return k.fromVariant(to)
	case to.Kind == types.KindVariant:
		return k.toVariant(from)
	case to.Kind == types.KindString:
		return k.toString(from)
	case from.Kind == types.KindString:
		return k.fromString(to)
	case from.IsNested() && from.Kind == to.Kind:
		return k.nested(from, to)
	case from.Kind == types.KindDate && !k.ANSI && (to.IsNumeric() || to.Kind == types.KindBoolean):
		return safe(to, allNull)
	case to.Kind == types.KindBoolean:
		return k.toBoolean(from)
	case from.Kind == types.KindBoolean:
		return k.fromBoolean(to)
	case to.IsIntegral():
		return k.toInteger(from, to)
	case to.IsFloating():
		return k.toFloat(from, to)
	case to.Kind == types.KindDecimal:
		return k.toDecimal(from, to)
	case isDatetime(to):
		return k.toDatetime(from, to)
	case isANSIInterval(to):
		return k.toInterval(from, to)
	case to.Kind == types.KindBinary && from.IsIntegral() && !k.ANSI:
		return bigEndian(from)
	}
	return conversion{}
}

func (k caster) nested(from, to *types.Type) conversion {
	if from.Kind == types.KindStruct {
		return k.fields(from, to, to.Arrow())
	}
	dt := to.Arrow()
	var convert conversion
	if from.Kind == types.KindArray {
		convert = k.conversion(from.Elem, to.Elem)
	} else if k.raises || keepsValue(from.Key, to.Key) {
		convert = k.fields(entryType(from), entryType(to), dt.(*arrow.MapType).Elem())
	}
	if convert.kernel == nil {
		return convert
	}
	return conversion{func(a *column.Arena, _ int, args []arrow.Array) (arrow.Array, error) {
		offsets, elements := liveElements(a, args[0])
		elements, err := convert.apply(a, elements)
		if err != nil {
			return nil, err
		}
		return column.NewList(a, dt, offsets, elements, column.Valid(args[0])), nil
	}, convert.fails}
}

// keepsValue reports whether a cast can never turn a value into NULL, which is required for the keys of a map.
func keepsValue(from, to *types.Type) bool {
	strict := caster{Settings: Settings{ANSI: true}, raises: true}
	return !strict.conversion(from, to).fails
}

func entryType(m *types.Type) *types.Type {
	return types.Struct(types.Field{Name: "key", Type: m.Key}, types.Field{Name: "value", Type: m.Elem})
}

// fields converts a struct's fields by position.
func (k caster) fields(from, to *types.Type, dt arrow.DataType) conversion {
	if len(from.Fields) != len(to.Fields) {
		return conversion{}
	}
	converts, fails := make([]conversion, len(to.Fields)), false
	for i, field := range to.Fields {
		converts[i] = k.conversion(from.Fields[i].Type, field.Type)
		if converts[i].kernel == nil {
			return conversion{}
		}
		fails = fails || converts[i].fails
	}
	return conversion{func(a *column.Arena, rows int, args []arrow.Array) (_ arrow.Array, err error) {
		fields, valid := column.Fields(args[0]), column.Valid(args[0])
		for i, field := range fields {
			if fields[i], err = converts[i].apply(a, column.Mask(a, field, valid)); err != nil {
				return nil, err
			}
		}
		return column.NewStruct(a, dt, rows, fields, valid), nil
	}, fails}
}

// liveElements is like column.Elements, but leaves out the elements that belong to a NULL list or to
// no row. Such elements hold arbitrary values, which must not cause errors.
func liveElements(a *column.Arena, lists arrow.Array) (offsets []int32, elements arrow.Array) {
	old, elements := column.Elements(lists)
	rows, valid := lists.Len(), column.Valid(lists)
	if valid == nil && old[0] == 0 {
		return old, column.Slice(a, elements, 0, int(old[rows]))
	}
	offsets, live := column.Scratch[int32](a, rows+1), column.Scratch[int32](a, int(old[rows]-old[0]))[:0]
	offsets[0] = 0
	for row := range rows {
		for i := old[row]; i < old[row+1] && !valid.Null(row); i++ {
			live = append(live, i)
		}
		offsets[row+1] = int32(len(live))
	}
	return offsets, kernels.Take(a, elements, live)
}
