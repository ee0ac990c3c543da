package stream

import (
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/stream/evolve"
)

// acceptDigits is the length of the code by which a user accepts one set of consequences.
const acceptDigits = 8

// note records what becomes of something in the checkpoint.
func (e *execution) note(impact evolve.Impact, format string, args ...any) {
	e.notes = append(e.notes, evolve.Note{Text: fmt.Sprintf(format, args...), Impact: impact})
}

// checkAccepted refuses a run with lossy notes, unless the user has given the code for exactly those.
func (e *execution) checkAccepted() error {
	var losses []string
	for _, note := range e.notes {
		if note.Impact == evolve.Lossy {
			losses = append(losses, note.Text)
		}
	}
	if losses == nil {
		return nil
	}
	refusal := fault.Invalid(e.programs[0].at, "", "this run would not give the results of a run from the start:\n\t- %s",
		strings.Join(names.SortedSet(losses), "\n\t- "))
	return e.unlessAccepted(refusal.WithHint(evolve.StartAnew))
}

// unlessAccepted is refuseUnless for a refusal that no longer applies after the next commit. It asks for that commit at once.
func (e *execution) unlessAccepted(refusal *fault.Error) error {
	var given []string
	for _, p := range e.programs {
		given = append(given, p.settings.Accepted...)
	}
	err := refuseUnless(given, refusal)
	if err == nil {
		e.commitSoon.Store(true)
	}
	return err
}

// refuseUnless returns nil if a refusal's code is among those given, and otherwise the refusal with the way to accept it.
// The code is a digest of the refusal's message, so a code that is left in a script accepts nothing else.
func refuseUnless(given []string, refusal *fault.Error) error {
	code := names.Digest(refusal.Message)[:acceptDigits]
	if slices.Contains(given, code) {
		return nil
	}
	codes := strings.Join(names.SortedSet(append(slices.Clone(given), code)), ",")
	return refusal.WithHint("%s\n\tto go on all the same, run with --accept %s, which is the setting arrowstream.accept", refusal.Hint, codes)
}

// parseCodes reads the value of the setting arrowstream.accept.
func parseCodes(value string) ([]string, error) {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' }), nil
}
