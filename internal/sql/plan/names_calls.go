package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// Spark names a column after the expression that it has resolved, so the name shows default arguments, and the functions that
// it has substituted. This file holds the cases in which that differs from the expression as it is written.

// sparkName returns the name that users see for an expression without an alias. The expression must have been bound.
func (b *binder) sparkName(e sql.Expr) string {
	spark := *b
	spark.namesAsSpark = true
	return spark.defaultName(e)
}

// capitalized lists the functions whose names are shown in capitals.
var capitalized = strings.Fields(`acos acosh asin asinh atan atan2 atanh cbrt cos cosh cot csc degrees e exp expm1 hypot
	log log10 log1p log2 pi power radians regexp regexp_like sec signum sin sinh spark_partition_id sqrt tan tanh`)

// shownAs maps a function to the one that is shown in its place.
var shownAs = map[string]string{
	"array_agg": "collect_list", "curdate": "current_date", "current_database": "current_schema", "dateadd": "date_add", "random": "rand",
	"to_varchar": "to_char",
}

// shownArguments holds the number of arguments that are shown, for the functions whose other arguments are only options.
var shownArguments = map[string]int{
	"any_value": 1, "approx_count_distinct": 1, "first": 1, "first_value": 1, "last": 1, "last_value": 1,
	"from_csv": 1, "from_json": 1, "from_xml": 1, "to_csv": 1, "to_json": 1, "to_xml": 1,
	"schema_of_csv": 1, "schema_of_json": 1, "schema_of_xml": 1,
	"ilike": 2, "shuffle": 1, "uuid": 0, "rank": 0, "dense_rank": 0, "percent_rank": 0,
	"variant_get": 2, "try_variant_get": 2,
}

// lambdaParameters says which argument of a function is its lambda, and how many parameters that has. Spark shows any other
// expression in that place as a lambda that ignores them.
var lambdaParameters = map[string]struct{ argument, count int }{
	"exists": {1, 1}, "filter": {1, 1}, "forall": {1, 1}, "transform": {1, 1},
	"map_filter": {1, 2}, "transform_keys": {1, 2}, "transform_values": {1, 2},
	"aggregate": {2, 2}, "reduce": {2, 2}, "zip_with": {2, 2}, "map_zip_with": {2, 3},
}

// A defaults value holds the text of a function's optional arguments, the first of which is at index from.
type defaults struct {
	from  int
	texts []string
}

func after(required int, texts ...string) defaults { return defaults{required, texts} }

const (
	defaultTimePattern = "yyyy-MM-dd HH:mm:ss"
	zeroSeconds        = "0.000000"
)

var defaultArguments = map[string]defaults{
	"aes_decrypt":        after(2, "GCM", "DEFAULT", ""),
	"aes_encrypt":        after(2, "GCM", "DEFAULT", "", ""),
	"approx_percentile":  after(2, "10000"),
	"array_sort":         after(1, defaultComparator()),
	"bround":             after(1, "0"),
	"from_unixtime":      after(1, defaultTimePattern),
	"listagg":            after(1, "NULL"),
	"locate":             after(2, "1"),
	"lpad":               after(2, " "),
	"make_dt_interval":   after(0, "0", "0", "0", zeroSeconds),
	"make_interval":      after(0, "0", "0", "0", "0", "0", "0", zeroSeconds),
	"make_ym_interval":   after(0, "0", "0"),
	"mask":               after(1, "X", "x", "n", "NULL"),
	"months_between":     after(2, "true"),
	"ntile":              after(0, "1"),
	"overlay":            after(3, "-1"),
	"percentile":         after(2, "1"),
	"percentile_approx":  after(2, "10000"),
	"position":           after(2, "1"),
	"regexp_extract":     after(2, "1"),
	"regexp_extract_all": after(2, "1"),
	"regexp_instr":       after(2, "0"),
	"regexp_replace":     after(3, "1"),
	"replace":            after(2, ""),
	"round":              after(1, "0"),
	"rpad":               after(2, " "),
	"sentences":          after(1, "", ""),
	"sort_array":         after(1, "true"),
	"split":              after(2, "-1"),
	"str_to_map":         after(1, ",", ":"),
	"string_agg":         after(1, "NULL"),
	"substr":             after(2, "2147483647"),
	"substring":          after(2, "2147483647"),
	"to_unix_timestamp":  after(1, defaultTimePattern),
	"try_aes_decrypt":    after(2, "GCM", "DEFAULT", ""),
	"try_make_interval":  after(0, "0", "0", "0", "0", "0", "0", zeroSeconds),
	"unix_timestamp":     after(0, "current_timestamp()", defaultTimePattern),
}

// defaultComparator returns the text of the lambda that Spark gives to an array_sort without one.
func defaultComparator() string {
	const isNull = "(x IS NULL)"
	body := "0"
	for _, branch := range slices.Backward([]string{
		"(" + isNull + " AND " + isNull + "), 0", isNull + ", 1", isNull + ", -1", "(x < x), -1", "(x > x), 1",
	}) {
		body = "(IF(" + branch + ", " + body + "))"
	}
	return strings.ReplaceAll("lambdafunction("+body+", x, x)", "x", variableText)
}

var trimmedSides = map[string]string{"trim": "BOTH", "ltrim": "LEADING", "rtrim": "TRAILING"}

// sparkCall returns the function and the arguments that Spark shows for a call of a built-in function.
func (b *binder) sparkCall(call *sql.Call, args []string) (string, []string) {
	name := cmp.Or(call.Syntax, strings.ToLower(call.Name))
	switch {
	case (name == "lpad" || name == "rpad") && len(args) == 2 && b.kindOf(call, 0) == types.KindBinary:
		return name, append(args, "X'00'")
	case (name == "ceil" || name == "floor") && len(args) == 1:
		return strings.ToUpper(name), args
	case name == "log" && len(args) == 1:
		return "LOG", []string{"E()", args[0]}
	case name == "convert_timezone" && len(args) == 2:
		return name, slices.Insert(args, 0, "current_timezone()")
	case name == "assert_true" && len(args) == 1:
		return name, append(args, "'"+args[0]+"' is not true!")
	case name == "raise_error" && len(args) == 1:
		return name, []string{"USER_RAISED_EXCEPTION", "map(errorMessage, " + args[0] + ")"}
	case (name == "to_char" || name == "to_varchar") && isDatetime(b.kindOf(call, 0)):
		return "date_format", args
	case (name == "to_char" || name == "to_varchar") && b.kindOf(call, 0) == types.KindBinary && len(args) == 2:
		if format := strings.ToLower(args[1]); format == "hex" || format == "base64" {
			return either(name == "to_char", format, name), args[:1]
		}
		return either(name == "to_char", "decode", name), args
	case name == "string_agg" && call.Within != nil:
		name = "listagg"
	case name == "try_make_timestamp" && len(args) == 7:
		return name, args[:6]
	case call.Unit != "":
		args[0] = call.Unit
	case name == "named_struct" && call.Syntax != "" && len(args) == len(call.Args):
		return name, namedFields(call.Args, args)
	case slices.Contains(capitalized, name):
		return strings.ToUpper(name), args
	}
	if l, ok := lambdaParameters[name]; ok && l.argument < len(call.Args) && len(args) == len(call.Args) {
		if !is[*sql.Lambda](call.Args[l.argument]) {
			args[l.argument] = "lambdafunction(" + args[l.argument] + strings.Repeat(", "+variableText, l.count) + ")"
		}
	}
	if n, ok := shownArguments[name]; ok {
		args = args[:min(n, len(args))]
	}
	if d := defaultArguments[name]; d.from <= len(args) && len(args) < d.from+len(d.texts) {
		args = append(args, d.texts[len(args)-d.from:]...)
	}
	return cmp.Or(shownAs[name], name), args
}

// namedFields puts the name of each field of a tuple before its text.
func namedFields(fields []sql.Expr, texts []string) (args []string) {
	for i, field := range fields {
		name, _ := ownName(field)
		args = append(args, cmp.Or(name, positionalField(i)), texts[i])
	}
	return args
}

// sparkSyntax returns Spark's text for a call of a built-in function, if that is not in the form of a call or a plain operator.
func (b *binder) sparkSyntax(call *sql.Call, args []string) (text string, ok bool) {
	switch name := strings.ToLower(call.Name); {
	case call.Syntax == "negative":
		return "negative(" + strings.Join(args, ", ") + ")", true
	case len(args) == 1 && slices.Contains(castFunctions, name):
		return args[0], true
	case len(args) == 2 && trimmedSides[name] != "":
		return "TRIM(" + trimmedSides[name] + " " + args[0] + " FROM " + args[1] + ")", true
	case len(args) == 2 && name == "datepart":
		return "datepart(" + args[0] + " FROM " + args[1] + ")", true
	case len(args) == 3 && name == "like":
		return args[0] + " LIKE " + args[1] + either(args[2] == `\`, "", " ESCAPE '"+args[2]+"'"), true
	case len(args) == 2 && name == "mode":
		return either(args[1] == "true", "mode() WITHIN GROUP (ORDER BY "+args[0]+" DESC)", "mode("+args[0]+")"), true
	case len(args) == 2 && name == "nth_value" && call.IgnoreNulls:
		return callText(name, args) + " ignore nulls", true
	case len(args) == 2 && (name == "+" || name == "-" || name == "*" || name == "/"):
		return b.timeArithmeticText(call, args)
	}
	return "", false
}

var castFunctions = strings.Fields("boolean tinyint smallint int bigint float double decimal string binary date timestamp")

// likeSubject returns the text of the string that LIKE ANY or LIKE ALL tests, given the tree of tests that the parser has made.
func (b *binder) likeSubject(test *sql.Call) string {
	for test.Name != "like" && test.Name != "ilike" {
		test = test.Args[0].(*sql.Call)
	}
	subject := b.sqlText(test.Args[0])
	return either(test.Name == "ilike", "lower("+subject+")", subject)
}

// timeArithmeticText returns the text of an operator that moves a date or a timestamp, or scales an interval.
func (b *binder) timeArithmeticText(call *sql.Call, args []string) (text string, ok bool) {
	// Spark shows the date, the timestamp or the scaled interval first.
	first, second := 0, 1
	if call.Name == "+" && isDatetime(b.kindOf(call, 1)) || call.Name == "*" && isInterval(b.kindOf(call, 1)) {
		first, second = 1, 0
	}
	left, right := b.boundTypes[call.Args[first]], b.boundTypes[call.Args[second]]
	switch {
	case left == nil || right == nil:
	case left.Kind == types.KindCalendar && (call.Name == "*" || call.Name == "/"):
		return callText(either(call.Name == "*", "multiply_interval", "divide_interval"), []string{args[first], args[second]}), true
	case call.Name == "*" || call.Name == "/":
		return callText(call.Name, []string{args[first], args[second]}), true
	case left.Kind == types.KindDate && right.IsIntegral():
		return callText(either(call.Name == "+", "date_add", "date_sub"), []string{args[first], args[second]}), true
	case left.Kind == types.KindDate && right.Equal(types.Interval(types.Day, types.Day)):
		days := "extractansiintervaldays(" + args[second] + ")"
		return callText("date_add", []string{args[first], either(call.Name == "+", days, "(- "+days+")")}), true
	case (isDatetime(left.Kind) || left.Kind == types.KindString) && isInterval(right.Kind):
		return args[first] + " " + call.Name + " " + args[second], true
	}
	return "", false
}

// kindOf returns the kind of a call's argument, or KindNull if there is no such argument, or it is a star or a lambda.
func (b *binder) kindOf(call *sql.Call, i int) types.Kind {
	if i >= len(call.Args) {
		return types.KindNull
	}
	return cmp.Or(b.boundTypes[call.Args[i]], types.Null).Kind
}

func isDatetime(kind types.Kind) bool {
	return types.KindDate <= kind && kind <= types.KindTimestampNTZ
}

func isInterval(kind types.Kind) bool {
	return types.KindYearMonth <= kind && kind <= types.KindCalendar
}

// withinGroupText returns the text of a key of WITHIN GROUP.
func (b *binder) withinGroupText(name string, key sql.SortKey) string {
	text := b.sqlText(key.Expr)
	switch {
	case b.namesAsSpark && name == "mode": // Spark shows the opposite direction.
		return text + either(key.Descending, "", " DESC")
	case b.namesAsSpark && name == "listagg":
		return text + either(key.Descending, " DESC", " ASC") + either(key.NullsFirst, " NULLS FIRST", " NULLS LAST")
	}
	return text + either(key.Descending, " DESC", "")
}

// subqueryText returns the text of a subquery, in which Spark lists the columns of the outer query that it reads.
func (b *binder) subqueryText(kind string, e *sql.Subquery) string {
	if !b.namesAsSpark {
		return kind + "()"
	}
	return kind + "(" + strings.Join(b.outerReads[e], ", ") + ")"
}

// nameOf returns the name that the clause has for a column.
func (b *binder) nameOf(c *expr.Column) string {
	if i := slices.IndexFunc(b.input, func(in binding) bool { return in.column == c }); i >= 0 {
		return b.input[i].name
	}
	return c.Name
}
