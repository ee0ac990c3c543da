package stream

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A note says what becomes of something in the checkpoint when a run starts.
type note struct {
	text   string
	impact impact
}

// An impact ranks a note.
type impact int

const (
	// harmless is shown only by a dry run.
	harmless impact = iota
	// notable is logged as a warning, and changes no result.
	notable
	// lossy means that a result would miss or repeat rows. The run is refused unless the user accepts that.
	lossy
)

// acceptDigits is the length of the code by which a user accepts one set of consequences.
const acceptDigits = 8

// checkAccepted refuses a run with lossy notes, unless the user has given the code of exactly those.
func (a *assembly) checkAccepted() error {
	var losses []string
	for _, n := range a.notes {
		if n.impact == lossy {
			losses = append(losses, n.text)
		}
	}
	if losses == nil {
		return nil
	}
	losses = sortedSet(losses)
	refusal := fault.Invalid(a.programs[0].at, "", "this run would not give the results of a run from the start:\n\t- %s",
		strings.Join(losses, "\n\t- "))
	return a.unlessAccepted(refusal.WithHint(startAnew))
}

// unlessAccepted is refuseUnless for a refusal that the next commit makes void. It has that commit made at once.
func (a *assembly) unlessAccepted(refusal *fault.Error) error {
	var given []string
	for _, p := range a.programs {
		given = append(given, p.settings.Accepted...)
	}
	err := refuseUnless(given, refusal)
	if err == nil {
		a.commitSoon.Store(true)
	}
	return err
}

// refuseUnless returns a refusal with the way to accept it, or nil if its code is among those given.
// The code is a digest of the refusal's message, so one that is left in a script accepts nothing else.
func refuseUnless(given []string, refusal *fault.Error) error {
	code := digest(refusal.Message)[:acceptDigits]
	if slices.Contains(given, code) {
		return nil
	}
	codes := strings.Join(sortedSet(append(slices.Clone(given), code)), ",")
	return refusal.WithHint("%s\n\tto go on all the same, run with --accept %s, which is the setting arrowstream.accept", refusal.Hint, codes)
}

// parseCodes reads the value of the setting arrowstream.accept.
func parseCodes(value string) ([]string, error) {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' }), nil
}
