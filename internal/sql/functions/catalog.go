package functions

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A Description is what the registry says of a function.
type Description struct {
	// Family is its section of the reference.
	Family string
	// Names holds its name and then its aliases.
	Names          []string
	Usage, Summary string
}

// Descriptions returns all functions and operators, in the order of the reference.
func Descriptions() (all []Description) {
	for _, family := range append(families(), family{"Aggregates", aggregateFunctions()}, family{"Window functions", analyticFunctions()}) {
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
