package lines

import (
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// defaultPatterns holds, by policy and kind, the patterns with which Spark 2 read a column for which no option gave one.
var defaultPatterns = sync.OnceValue(func() (patterns [text.Legacy + 1][types.KindTimestamp + 1]*text.Pattern) {
	for _, policy := range []text.Policy{text.Exception, text.Legacy} {
		patterns[policy][types.KindDate], _ = policy.CompileParser("yyyy-MM-dd", text.InRecords) // both are valid
		patterns[policy][types.KindTimestamp], _ = policy.CompileParser("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", text.InRecords)
	}
	return patterns
})

// policyFor returns the policy for a kind of value. Spark 2 had no timestamps without a time zone.
func (f *Times) policyFor(kind types.Kind) text.Policy {
	if kind == types.KindTimestampNTZ {
		return text.Corrected
	}
	return f.Policy
}

// parseWithLegacy is Parse under the policies Legacy and Exception.
func (f *Times) parseWithLegacy(kind types.Kind, s string) (value int64, ok bool) {
	pattern := f.Patterns[kind]
	switch {
	case pattern == nil && f.Pass != nil: // The default pattern would take 31-12-2024 for a day in the year 37.
		return f.parse(kind, s)
	case pattern == nil:
		pattern = defaultPatterns()[f.Policy][kind]
	}
	if f.Policy == text.Exception {
		value, ok = f.parse(kind, s)
		if !ok && f.fatal == nil {
			f.fatal = pattern.CheckLegacy(s)
		}
		return value, ok
	}
	value, ok = pattern.Parse(s, f.Zone)
	switch {
	case !ok:
		return f.cast(kind, text.Trim(s))
	case kind == types.KindDate:
		return civil.FloorDiv(civil.Local(value, f.Zone), civil.Day), true
	}
	return value, true
}

// Fatal returns a problem if a value since the last call is one that only Spark 2 could parse, under the policy Exception.
func (f *Times) Fatal() *Problem {
	if f.fatal == nil {
		return nil
	}
	problem := &Problem{Cause: f.fatal.Error(), Fatal: f.fatal}
	f.fatal = nil
	return problem
}
