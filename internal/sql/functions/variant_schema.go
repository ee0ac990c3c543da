package functions

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/base/variant"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// uuidType stands for a UUID in the type of a variant. SQL has no such type, and a variant holds no interval.
var uuidType = types.Calendar

func bindSchemaOfVariant(c *call) expr.Expr {
	c.wantVariant()
	return c.lifted(types.String, neverFails, variantTypes(formatVariantType))
}

// bindSchemaOfVariantAgg collects the distinct types of a group, and merges them at the end.
func bindSchemaOfVariantAgg(c *call) expr.Expr {
	c.wantVariant()
	typing := call{Binder: c.Binder, name: "type_of_variant", args: c.args}
	c.args = []expr.Expr{typing.lifted(types.String, neverFails, variantTypes((*types.Type).DDL))}
	return bindCollect(true)(c).(aggregation).then(func(collected expr.Expr) expr.Expr {
		merging := call{Binder: c.Binder, name: "merge_types", args: []expr.Expr{collected}}
		return merging.lifted(types.String, alwaysFails, liftRows(mergeCollectedTypes))
	})
}

func variantTypes(format func(*types.Type) string) loop {
	return liftRows(func(_ *run, args []arrow.Array) func(int) string {
		variants := variant.ColumnOf(args[0])
		return func(row int) string { return format(typeOfVariant(variants.At(row))) }
	})
}

func mergeCollectedTypes(r *run, args []arrow.Array) func(int) string {
	offsets, elements := column.Elements(args[0])
	ddls := column.StringsOf(elements)
	return func(row int) string {
		merged := types.Null
		for i := offsets[row]; i < offsets[row+1]; i++ {
			t, err := types.Parse(ddls.String(int(i)))
			if err != nil {
				r.fail("VARIANT_SIZE_LIMIT", "a variant is nested too deeply for schema_of_variant_agg")
				return ""
			}
			merged = mergeVariantTypes(merged, t)
		}
		return formatVariantType(merged)
	}
}

// typeOfVariant returns the type of a value. Its field names alias the variant.
func typeOfVariant(v variant.Value) *types.Type {
	switch v.Kind() {
	case variant.Null:
		return types.Null
	case variant.UUID:
		return uuidType
	case variant.Decimal:
		digits, scale := v.Decimal()
		precision := max(scale, 1)
		for !digits.FitsInPrecision(precision) {
			precision++
		}
		return types.Decimal(precision, scale)
	case variant.Array:
		members, element := v.Members(), types.Null
		for i := range members.Len {
			element = mergeVariantTypes(element, typeOfVariant(members.Value(i)))
		}
		return types.Array(element)
	case variant.Object:
		members := v.Members()
		fields := make([]types.Field, members.Len)
		for i := range fields {
			fields[i] = types.Field{Name: members.Key(i), Type: typeOfVariant(members.Value(i))}
		}
		slices.SortFunc(fields, func(f, g types.Field) int { return strings.Compare(f.Name, g.Name) })
		return types.Struct(fields...)
	}
	return scalarTypes[v.Kind()]
}

// mergeVariantTypes returns the narrowest type for the values of two types, which is VARIANT if they have nothing in common.
func mergeVariantTypes(t, u *types.Type) *types.Type {
	if t.Kind > u.Kind {
		t, u = u, t
	}
	switch {
	case t.Kind == types.KindNull || !t.IsNested() && t.Equal(u):
		return u
	case isExact(t) && u.Kind == types.KindDecimal:
		t = asDecimal(t)
		whole, scale := max(t.Precision-t.Scale, u.Precision-u.Scale), max(t.Scale, u.Scale)
		if whole+scale > types.MaxPrecision {
			return types.Double
		}
		return types.Decimal(whole+scale, scale)
	case t.Kind == types.KindDecimal && u.Kind == types.KindFloat:
		return types.Double
	case t.IsNumeric() && u.IsFloating(), t.Kind == types.KindDate && u.IsTimestamp():
		return u
	case t.IsTimestamp() && u.IsTimestamp():
		return types.Timestamp
	case t.Kind != u.Kind:
		return types.Variant
	case t.Kind == types.KindArray:
		return types.Array(mergeVariantTypes(t.Elem, u.Elem))
	}
	return types.Struct(mergeSortedFields(t.Fields, u.Fields, mergeVariantTypes)...)
}

// mergeSortedFields returns the union of two lists of fields that are sorted by name.
func mergeSortedFields(left, right []types.Field, merge func(t, u *types.Type) *types.Type) (all []types.Field) {
	for len(left) > 0 && len(right) > 0 {
		switch f, g := left[0], right[0]; {
		case f.Name < g.Name:
			all, left = append(all, f), left[1:]
		case f.Name > g.Name:
			all, right = append(all, g), right[1:]
		default:
			all = append(all, types.Field{Name: f.Name, Type: merge(f.Type, g.Type)})
			left, right = left[1:], right[1:]
		}
	}
	return slices.Concat(all, left, right)
}

func formatVariantType(t *types.Type) string {
	switch t.Kind {
	case uuidType.Kind:
		return "UUID"
	case types.KindArray:
		return "ARRAY<" + formatVariantType(t.Elem) + ">"
	case types.KindStruct:
		fields := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			if !plainName.MatchString(field.Name) {
				field.Name = "`" + strings.ReplaceAll(field.Name, "`", "``") + "`"
			}
			fields[i] = field.Name + ": " + formatVariantType(field.Type)
		}
		return "OBJECT<" + strings.Join(fields, ", ") + ">"
	}
	return strings.ToUpper(t.String())
}
