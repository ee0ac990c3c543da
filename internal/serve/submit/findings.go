package submit

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// findings are all gathered before any is told, so that a user can mend them in one go.
type findings struct {
	// Warnings say what is weaker on Spark, and what Spark must be given.
	Warnings []error
	refusals []error
}

// note adds to a list what it does not have yet. A table that is read twice is judged twice.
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
