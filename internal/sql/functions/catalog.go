package functions

import (
	"slices"
	"strings"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A Description documents a function, for the reference page and for DESCRIBE FUNCTION.
type Description struct {
	// Family is the title of the function's section in the reference.
	Family string
	// Names holds the function's name and then its aliases.
	Names          []string
	Usage, Summary string
}

// Descriptions returns all functions and operators, in the order of the reference.
func Descriptions() (all []Description) {
	sections := append(families(), family{"Aggregates", aggregateFunctions()}, family{"Window functions", analyticFunctions()})
	for _, family := range sections {
		for _, f := range family.functions {
			all = append(all, Description{family.title, strings.Fields(f.names), f.usage(), f.summary})
		}
	}
	return all
}

// Describe finds a function or operator by any of its names, in any letter case.
func Describe(at fault.Position, name string) (Description, error) {
	for _, d := range Descriptions() {
		if slices.Contains(d.Names, strings.ToLower(name)) {
			return d, nil
		}
	}
	return Description{}, unknown(at, name)
}

// builtIn holds every name of Descriptions.
var builtIn = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for _, d := range Descriptions() {
		for _, name := range d.Names {
			names[name] = true
		}
	}
	return names
})

// IsBuiltIn reports whether a function or operator has this name, in any letter case.
func IsBuiltIn(name string) bool { return builtIn()[strings.ToLower(name)] }
