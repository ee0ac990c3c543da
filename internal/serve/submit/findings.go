package submit

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// findings collects all the problems before any is reported, so that the user can fix them together.
type findings struct {
	// Warnings say what is weaker on Spark, and what Spark must be given.
	Warnings []error
	refusals []error
}

// note appends an error unless the list already has it. A table that is read twice is checked twice.
func note(list *[]error, err error) {
	if !slices.ContainsFunc(*list, func(known error) bool { return known.Error() == err.Error() }) {
		*list = append(*list, err)
	}
}

func (f *findings) fail(at fault.Position, remedy, format string, args ...any) {
	note(&f.refusals, fault.Invalid(at, "", format, args...).WithHint("%s", remedy))
}

func (f *findings) refuse(at fault.Position, what, remedy string) {
	f.fail(at, remedy, "Spark has no equivalent of %s", what)
}

func (f *findings) warn(at fault.Position, format string, args ...any) {
	note(&f.Warnings, fault.Invalid(at, "", format, args...))
}
