package functions

import (
	"maps"
	"slices"
	"strings"
)

// A function is an entry of the registry.
type function struct {
	// names holds the name and then its aliases, with spaces between.
	names string
	// params is the parameter list as the reference prints it, and so also says
	// how many arguments there may be: "str, pos[, len]", "[base, ]expr" or "expr[, ...]".
	params  string
	summary string
	// bind is nil for a function that the planner binds.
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
		{"Parts of dates and times", timeFieldFunctions()},
		{"Calendar arithmetic", calendarFunctions()},
		{"Making, parsing and printing times", timeConversionFunctions()},
		{"Arrays", arrayFunctions()},
		{"Maps and structs", mapFunctions()},
		{"Lambdas", higherOrderFunctions()},
		{"JSON and CSV", jsonFunctions()},
		{"Avro", avroFunctions()},
		{"Protobuf", protobufFunctions()},
		{"Random values", randomFunctions()},
		{"Generators", generatorFunctions()},
		{"Time windows", windowFunctions()},
		{"Grouping sets", groupingFunctions()},
	}
}

// registry finds a function by any of its names. It is filled by init, since bindings refer back to it.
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

// Names returns the names of all functions, in order and without the operators' symbols.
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

// takes reports whether the function can have so many arguments.
func (f *function) takes(args int) bool {
	count := func(params string) int { return len(paramNames(params)) }
	required := f.params
	if start := strings.IndexByte(required, '['); start >= 0 {
		required = required[:start] + required[strings.LastIndexByte(required, ']'):]
	}
	return count(required) <= args && (args <= count(f.params) || strings.Contains(f.params, "..."))
}
