package functions

import (
	"maps"
	"slices"
	"strings"
)

// A function is an entry of the registry.
type function struct {
	// names holds the function's name and then its aliases, separated by spaces.
	names string
	// params is the parameter list as the reference prints it, such as "str, pos[, len]", "[base, ]expr"
	// or "expr[, ...]". It also determines how many arguments a call may have.
	params  string
	summary string
	// bind is nil for a function that package plan binds.
	bind binding
}

// A family is a section of the reference.
type family struct {
	title     string
	functions []function
}

func families() []family {
	return []family{
		{"Arithmetic", arithmeticFunctions()},
		{"Comparison and logic", comparisonFunctions()},
		{"Conditionals", conditionalFunctions()},
		{"Conversion", castFunctions()},
		{"Mathematics", mathFunctions()},
		{"Strings", stringFunctions()},
		{"Patterns", patternFunctions()},
		{"Formatting", formatFunctions()},
		{"Encodings and digests", encodingFunctions()},
		{"Encryption", encryptionFunctions()},
		{"Parts of dates and times", timeFieldFunctions()},
		{"Calendar arithmetic", calendarFunctions()},
		{"Making, parsing and printing times", timeConversionFunctions()},
		{"Arrays", arrayFunctions()},
		{"Maps and structs", mapFunctions()},
		{"Lambdas", higherOrderFunctions()},
		{"JSON and CSV", jsonFunctions()},
		{"Variants", variantFunctions()},
		{"XML", xmlFunctions()},
		{"Avro", avroFunctions()},
		{"Protobuf", protobufFunctions()},
		{"Bitmaps", bitmapFunctions()},
		{"Random values", randomFunctions()},
		{"Files", fileFunctions()},
		{"The session", environmentFunctions()},
		{"Generators", generatorFunctions()},
		{"Time windows", windowFunctions()},
		{"Grouping sets", groupingFunctions()},
	}
}

// registry maps every name and alias to its function. It is filled by init, because
// bindings refer to it and would form an initialization cycle.
var registry = map[string]*function{}

func init() {
	for _, family := range families() {
		for _, f := range family.functions {
			for name := range strings.FieldsSeq(f.names) {
				registry[name] = &f
			}
		}
	}
}

// Names returns the sorted names of all functions, without the symbols of operators.
func Names() []string {
	names := slices.DeleteFunc(slices.AppendSeq(aggregateNames(), maps.Keys(registry)), isSymbol)
	for _, f := range analyticFunctions() {
		names = append(names, f.name())
	}
	slices.Sort(names)
	return names
}

func isSymbol(name string) bool { return name[0] < 'a' || name[0] > 'z' }

func (f *function) name() string {
	name, _, _ := strings.Cut(f.names, " ")
	return name
}

func (f *function) usage() string {
	left, right, binary := strings.Cut(f.params, ", ")
	switch name := f.name(); {
	case !isSymbol(name):
		return name + "(" + f.params + ")"
	case binary:
		return left + " " + name + " " + right
	default:
		return name + left
	}
}

func paramNames(params string) []string {
	return strings.FieldsFunc(params, func(c rune) bool { return strings.ContainsRune("[], ", c) })
}

// takes reports whether the function accepts the given number of arguments.
func (f *function) takes(args int) bool {
	count := func(params string) int { return len(paramNames(params)) }
	required := f.params
	if start := strings.IndexByte(required, '['); start >= 0 {
		required = required[:start] + required[strings.LastIndexByte(required, ']'):]
	}
	return count(required) <= args && (args <= count(f.params) || strings.Contains(f.params, "..."))
}
