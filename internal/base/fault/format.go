package fault

import "errors"

// A newerFormat is the cause of the error for something that a later release has stored.
type newerFormat struct{}

func (newerFormat) Error() string { return "a later release stored it" }

// CheckFormat refuses data stored in a format newer than the latest that this release reads. Call it before any check for
// damage, since the remedies for damage would discard data that a later release can still read.
func CheckFormat(what string, format, latest int) error {
	if format <= latest {
		return nil
	}
	e := Failed("", "%s has format %d, and this arrowstream reads up to %d", what, format, latest)
	e.Hint, e.cause = "use the newer arrowstream that wrote it", newerFormat{}
	return e
}

// IsNewerFormat reports whether err comes from CheckFormat.
func IsNewerFormat(err error) bool { return errors.Is(err, newerFormat{}) }
