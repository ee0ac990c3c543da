package functions

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// This file says where the results of functions are never NULL. It follows Spark, which calls many results nullable that never
// are, such as that of sqrt. A function that is not listed is nullable. A rule describes the arguments that the kernel takes,
// which may differ from those that are written, and TestCallsKeepTheirContract checks it against that kernel.

type nullability = expr.Nullability

// nullRules maps the name of a call to its rule.
var nullRules = byName([]ruleGroup{
	{`isnull isnotnull <=> hash xxhash64 rand randn randstr uuid monotonically_increasing_id`, neverNull},
	{`+ - * negative abs & | ^ ~ << >> >>> bit_count bit_get = != < <= > >= not in power hypot atan2 nanvl bin
		length octet_length bit_length upper lower initcap substring left substring_index trim ltrim rtrim btrim lpad rpad repeat
		replace translate instr locate contains startswith endswith ascii char space overlay find_in_set levenshtein soundex
		like ilike rlike regexp_extract regexp_extract_all regexp_count regexp_instr regexp_replace to_char to_number
		base64 unbase64 hex md5 sha1 crc32 bitmap_bucket_number bitmap_bit_position bitmap_count
		year quarter month day dayofyear dayofweek weekday weekofyear hour minute second
		date_add date_sub datediff add_months months_between last_day timestampadd timestampdiff date_format
		to_date to_timestamp to_timestamp_ntz unix_timestamp to_unix_timestamp timestamp_seconds timestamp_millis timestamp_micros
		unix_seconds unix_millis unix_micros unix_date date_from_unix_date convert_timezone from_utc_timestamp to_utc_timestamp
		make_date make_timestamp make_timestamp_ntz make_interval make_dt_interval make_ym_interval
		size array_size array_position array_join map_keys map_values str_to_map exists forall`, nullIfAnyIs},
	{`concat_ws format_string array_append array_prepend`, func(args []nullability) nullability {
		return nullability{NotNull: len(args) == 0 || args[0].NotNull}
	}},
	{`greatest least`, func(args []nullability) nullability {
		return expr.AnyOf(args...).NotNullIf(slices.ContainsFunc(args, func(n nullability) bool { return n.NotNull }))
	}},
	{`named_struct`, func(args []nullability) nullability { return expr.NeverNull(args...) }},
	{`array`, func(args []nullability) nullability { return expr.NeverNull(expr.AnyOf(args...)) }},
	{`reverse sort_array shuffle slice array_distinct array_remove array_except array_intersect`, sameElements},
	{`array_sort filter map_filter`, func(args []nullability) nullability { return args[0] }},
	{`concat`, func(args []nullability) nullability { return expr.AnyOf(args...) }},
	{`split sequence`, func(args []nullability) nullability { return collectionOf(args, expr.NeverNull()) }},
	{`array_compact`, func(args []nullability) nullability { return collectionOf(args, args[0].Part(0).NotNullIf(true)) }},
	{`array_repeat`, func(args []nullability) nullability { return collectionOf(args[1:], args[0]) }},
	{`array_insert`, func(args []nullability) nullability { return collectionOf(args[:2]) }},
	{`arrays_zip`, func(args []nullability) nullability { return collectionOf(args, expr.NeverNull()) }},
	{`array_contains`, func(args []nullability) nullability {
		return nullability{NotNull: expr.AllNotNull(args) && args[0].Part(0).NotNull}
	}},
	{`arrays_overlap`, func(args []nullability) nullability {
		return nullability{NotNull: expr.AllNotNull(args) && expr.AnyOf(args...).Part(0).NotNull}
	}},
	{`flatten map_from_entries`, func(args []nullability) nullability {
		return args[0].Part(0).NotNullIf(args[0].NotNull && args[0].Part(0).NotNull)
	}},
	{`map map_from_arrays`, func(args []nullability) nullability { return collectionOf(args, args[0].Part(0), args[1].Part(0)) }},
	{`map_entries`, func(args []nullability) nullability {
		return collectionOf(args, expr.NeverNull(args[0].Part(0).NotNullIf(true), args[0].Part(1)))
	}},
	{`transform`, func(args []nullability) nullability { return collectionOf(args[:1], args[1]) }},
	{`transform_keys`, func(args []nullability) nullability {
		return collectionOf(args[:1], expr.NeverNull(args[1], args[0].Part(1)))
	}},
	{`transform_values`, func(args []nullability) nullability { return collectionOf(args[:1], args[0].Part(0), args[1]) }},
	{`zip_with`, func(args []nullability) nullability { return collectionOf(args[:2], args[2]) }},
	{`map_zip_with`, func(args []nullability) nullability { return collectionOf(args[:2], nullability{}, args[2]) }},
	{`let`, func(args []nullability) nullability { return args[1] }},
})

// paramNullRules maps the name of a higher-order call to the rule for the parameters of its lambda.
var paramNullRules = byName([]ruleGroup{
	{`transform filter exists forall`, func(args []nullability) nullability { return expr.NeverNull(args[0].Part(0), expr.NeverNull()) }},
	{`transform_keys transform_values map_filter`, func(args []nullability) nullability {
		return expr.NeverNull(args[0].Part(0).NotNullIf(true), args[0].Part(1))
	}},
	{`let`, func(args []nullability) nullability { return expr.NeverNull(args[0]) }},
})

// A ruleGroup is a rule, and the names of the calls that follow it.
type ruleGroup struct {
	names string
	rule  expr.NullRule
}

func byName(groups []ruleGroup) map[string]expr.NullRule {
	rules := map[string]expr.NullRule{}
	for _, group := range groups {
		for name := range strings.FieldsSeq(group.names) {
			rules[name] = group.rule
		}
	}
	return rules
}

func neverNull([]nullability) nullability { return expr.NeverNull() }

// nullIfAnyIs is the rule for a result that is NULL only if an argument is.
func nullIfAnyIs(args []nullability) nullability { return nullability{NotNull: expr.AllNotNull(args)} }

// sameElements is like nullIfAnyIs, for a result whose elements come from the first argument.
func sameElements(args []nullability) nullability { return collectionOf(args, args[0].Parts...) }

// collectionOf returns the nullability of an array or a map that has the given parts, and is NULL only if one of args is.
func collectionOf(args []nullability, parts ...nullability) nullability {
	return nullability{NotNull: expr.AllNotNull(args), Parts: parts}
}

// nullRule returns the rule for the call, or nil if its result may be NULL anywhere.
func (c *call) nullRule(p failurePolicy) expr.NullRule {
	if p != neverFails && !c.raises(p) {
		return nil // An error gives NULL.
	}
	if strings.HasPrefix(c.name, "extract ") { // Its field is part of its name.
		return nullIfAnyIs
	}
	return nullRules[c.name]
}

// fieldRule returns the rule for the extraction of a field from a struct or, if inArray is set, from each struct of an array.
func fieldRule(index int, inArray bool) expr.NullRule {
	field := func(record nullability) nullability {
		return record.Part(index).NotNullIf(record.NotNull && record.Part(index).NotNull)
	}
	return func(args []nullability) nullability {
		if inArray {
			return collectionOf(args, field(args[0].Part(0)))
		}
		return field(args[0])
	}
}

// nullRule returns the rule for a cast.
func (k caster) nullRule(from, to *types.Type) expr.NullRule {
	return func(args []nullability) nullability { return k.castNullability(args[0], from, to) }
}

func (k caster) castNullability(n nullability, from, to *types.Type) nullability {
	if from.Kind != to.Kind || !from.IsNested() {
		return nullability{NotNull: n.NotNull && k.neverGivesNull(from, to)}
	}
	cast := nullability{NotNull: n.NotNull}
	fromParts := partTypes(from)
	for i, part := range partTypes(to) {
		cast.Parts = append(cast.Parts, k.castNullability(n.Part(i), fromParts[i], part))
	}
	return cast
}

// partTypes returns the types of the parts of a nested type, in the order of Nullability.Parts.
func partTypes(t *types.Type) []*types.Type {
	parts := slices.DeleteFunc([]*types.Type{t.Key, t.Elem}, func(part *types.Type) bool { return part == nil })
	for _, f := range t.Fields {
		parts = append(parts, f.Type)
	}
	return parts
}

// neverGivesNull reports whether a cast turns every value into one that is not NULL, or else fails.
func (k caster) neverGivesNull(from, to *types.Type) bool {
	switch {
	case from.Equal(to), from.Kind == types.KindNull:
		return true
	case k.ANSI && !k.raises && !keepsValue(from, to): // try_cast
		return false
	case to.Kind == types.KindString:
		return from.Kind <= types.KindCalendar || from.IsNested()
	case from.Kind == types.KindString:
		return to.Kind == types.KindBinary
	case to.Kind == types.KindDecimal:
		return isExact(from) && asDecimal(from).Precision-asDecimal(from).Scale <= to.Precision-to.Scale && asDecimal(from).Scale <= to.Scale
	case from.IsIntegral() || from.Kind == types.KindBoolean:
		return to.IsNumeric() || to.Kind == types.KindBoolean || to.Kind == types.KindTimestamp || isANSIInterval(to)
	case from.IsNumeric():
		return to.IsFloating() || to.Kind == types.KindBoolean
	case from.Kind == types.KindTimestamp:
		return isDatetime(to) || to.Kind == types.KindLong || to.IsFloating()
	case isANSIInterval(from):
		return to.Kind == from.Kind || to.IsIntegral()
	}
	// A distant date overflows a timestamp.
	return to.Kind == types.KindTimestamp && (from.Kind == types.KindTimestampNTZ || from.Kind == types.KindDate && k.raises)
}

// AggregateNullability returns where the result of an aggregate or a window function is never NULL, given the same of its arguments.
func AggregateNullability(name string, args []expr.Nullability) expr.Nullability {
	switch name {
	case "count", "count_if", "regr_count", "approx_count_distinct", "bitmap_construct_agg", "bitmap_or_agg", "bitmap_and_agg",
		"row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile":
		return expr.NeverNull()
	case "collect_list", "collect_set":
		return expr.NeverNull(args[0].NotNullIf(true))
	case "percentile", "percentile_approx":
		return nullability{Parts: []nullability{expr.NeverNull()}} // An array of percentiles is NULL as a whole or not at all.
	case "lag", "lead":
		return expr.AnyOf(args[0], args[2])
	case "min", "max", "min_by", "max_by", "first", "last", "nth_value":
		return args[0].NotNullIf(false)
	}
	return expr.Nullability{}
}
