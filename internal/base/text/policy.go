package text

import (
	"errors"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A Policy is a value of spark.sql.legacy.timeParserPolicy, which says what datetime patterns mean.
type Policy uint8

// The policies.
const (
	// Corrected gives patterns the meaning that they have had since Spark 3.
	Corrected Policy = iota
	// Exception is like Corrected, but a text that only Spark 2 could parse is an error. See Pattern.CheckLegacy.
	Exception
	// Legacy gives patterns the meaning that they had in Spark 2.
	Legacy
)

var policyNames = []string{"CORRECTED", "EXCEPTION", "LEGACY"}

func (p Policy) String() string { return policyNames[p] }

// ParsePolicy reads the name of a policy, in any letter case.
func ParsePolicy(name string) (Policy, error) {
	i := slices.Index(policyNames, strings.ToUpper(name))
	if i < 0 {
		return Corrected, errors.New("give CORRECTED, EXCEPTION or LEGACY")
	}
	return Policy(i), nil
}

// A Dialect is one of the two Java classes with which Spark 2 applied patterns.
type Dialect uint8

// The dialects.
const (
	// InFunctions is SimpleDateFormat. It refuses a field that is out of range, and takes S for milliseconds.
	InFunctions Dialect = iota
	// InRecords is FastDateFormat, for CSV, JSON and XML. It carries a field that is out of range over to the next.
	InRecords
)

// CompilePattern is like the function of that name, under the policy.
func (p Policy) CompilePattern(source string, dialect Dialect) (*Pattern, error) {
	if p != Legacy {
		return CompilePattern(source)
	}
	legacy, err := compileLegacy(source, dialect)
	if err != nil {
		return nil, err
	}
	return &Pattern{source: strings.Clone(source), legacy: legacy}, nil
}

// CompileParser is like the function of that name, under the policy.
func (p Policy) CompileParser(source string, dialect Dialect) (*Pattern, error) {
	if p == Legacy {
		pattern, err := p.CompilePattern(source, dialect)
		if err == nil && (pattern.legacy.count('W') > 0 || pattern.legacy.count('F') > 0) {
			return nil, pattern.invalid("the letters W and F can only be printed")
		}
		return pattern, err
	}
	pattern, err := CompileParser(source)
	if err == nil && p == Exception {
		pattern.former, _ = compileLegacy(source, dialect) // without it, Spark 2 could parse nothing
	}
	return pattern, err
}

// CheckLegacy is for a text that the pattern has refused. Under the policy Exception, it returns an error if Spark 2 accepted it.
func (p *Pattern) CheckLegacy(s string) error {
	if p.former == nil {
		return nil
	}
	if _, ok := p.former.parse(s, nil); !ok {
		return nil
	}
	return fault.Failed("INCONSISTENT_BEHAVIOR_CROSS_VERSION.PARSE_DATETIME_BY_NEW_PARSER",
		"%.80q matches the datetime pattern %q only by the rules of Spark 2", s, p.source).
		WithHint("set spark.sql.legacy.timeParserPolicy to LEGACY to read it, or to CORRECTED to treat it as malformed")
}
