package lines

import (
	"cmp"
	"context"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
)

// The conventions on which the meaning of a value can depend. Each is a question that a table
// answers once. Checkpoints store these names together with the answers.
const (
	DecimalMark = "decimal mark"
	DateOrder   = "order of day and month"
)

// A Finding is a table's answer to a question, and the file that supplied it. The answer is empty if no file has supplied one.
type Finding struct {
	Answer string `json:"answer"`
	File   string `json:"file,omitempty"`
}

// Ask returns a table's answer to a question. If no file supplies one and usual is not empty, usual becomes the answer for good.
type Ask func(ctx context.Context, question, usual string) (Finding, error)

// A Pass is one goroutine's reading of a text. Through it, the decoder and the framer look up the table's conventions.
type Pass struct {
	Context context.Context
	// Ask is nil during detection, when each value is taken as evidence and no answer is known yet.
	Ask Ask
	// IsTruncated is set by a decoder while it reads the last value of a truncated record. That value is not used as evidence.
	IsTruncated bool
	// Rescue, if set, borrows the values of a row that fit no column. They are members of a JSON object, each followed by a comma.
	Rescue func(row int, members []byte)
	// Known holds the answers so far. During detection, each comes from the first
	// value that showed one, and File is the file being read.
	Known map[string]Finding
	File  string
	// refusal is an error in the current record that fails the query in every mode. err is an error that ends the pass.
	refusal *fault.Error
	err     error
}

// Fail ends the pass with an error before any more of its rows are emitted. It ignores nil.
func (p *Pass) Fail(err error) { p.err = cmp.Or(p.err, err) }

func (p *Pass) failed() error { return cmp.Or(p.err, p.Context.Err()) }

func (p *Pass) refuse(why *fault.Error) {
	if p.refusal == nil && !p.IsTruncated {
		p.refusal = why
	}
}

// Find returns the table's answer to a question. Shown is the answer for which the caller has just seen evidence, if any.
func (p *Pass) Find(question, shown, usual string) Finding {
	found, ok := p.Known[question]
	if ok || p.Ask == nil && (shown == "" || p.IsTruncated) {
		return found
	}
	found = Finding{shown, p.File}
	if p.Ask != nil {
		var err error
		found, err = p.Ask(p.Context, question, cmp.Or(shown, usual))
		p.Fail(err)
	}
	if p.Known == nil {
		p.Known = map[string]Finding{}
	}
	p.Known[question] = found
	return found
}

// An Ambiguity is a value whose meaning depends on the answer to a question.
type Ambiguity struct {
	Question, Value string
	// Shown is set if the value is valid under only one answer. Otherwise Usual, if set, is the answer that Spark assumes.
	Shown, Usual string
	// Option names the option with which a user can answer the question.
	Option string
}

// Resolve returns the answer under which to read a value. During detection, the answer is empty for an
// ambiguous value. At other times, ok is false for a value that stays ambiguous or that contradicts the
// table's answer. The decoder must then report a Problem, which fails the query.
func (p *Pass) Resolve(d Ambiguity) (answer string, ok bool) {
	switch found := p.Find(d.Question, d.Shown, d.Usual); {
	case p.Ask == nil:
		return cmp.Or(d.Shown, d.Usual), true
	case found.Answer == "":
		p.refuse(fault.Failed("", "%#q is ambiguous, and no other value shows the %s", d.Value, d.Question).
			WithHint("set the option %s", d.Option))
	case d.Shown != "" && d.Shown != found.Answer:
		const contradicts = "the %s of %#q is %q, but this table's is %q, as in %s"
		p.refuse(fault.Failed("", contradicts, d.Question, d.Value, d.Shown, found.Answer, cmp.Or(found.File, "the rows already read")).
			WithHint("set the option %s, under which other values are malformed; or read this file as a table of its own", d.Option))
	default:
		return found.Answer, true
	}
	return "", false
}

// Detect reads a file's stored columns until a value answers the question. The
// pass keeps the answers to any other questions that it found on the way.
func (p *Pass) Detect(file format.File, choose Chooser, options Options, stored *types.Type, question string) error {
	text, syntax, err := open(p.Context, file, choose, options)
	if err != nil {
		return err
	}
	decoder, rows := syntax.NewDecoder(p, stored), column.NewBuilder(column.Heap(), stored.Arrow(), 1)
	return text.Each(p, syntax, func(s *Scanner) bool {
		rows.Truncate(0)
		if decoder.Decode(s.Record(), rows) != nil {
			s.Reframe()
		}
		return p.Known[question].Answer == ""
	})
}
