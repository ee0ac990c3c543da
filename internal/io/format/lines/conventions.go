package lines

import (
	"cmp"
	"context"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
)

// The questions on which the meaning of a value may rest. Checkpoints store them, and their answers.
const (
	DecimalMark = "decimal mark"
	DateOrder   = "order of day and month"
)

// A Finding is a table's answer to a question, and the file that gave it. The answer is empty if no file has.
type Finding struct {
	Answer string `json:"answer"`
	File   string `json:"file,omitempty"`
}

// Ask returns a table's answer to a question. If no file shows one, the answer is the usual one from then on, unless that is empty.
type Ask func(ctx context.Context, question, usual string) (Finding, error)

// A Pass is one goroutine's reading of a text. Its decoder and cutter learn through it what their records do not show.
type Pass struct {
	Context context.Context
	// Ask is nil in a survey, which takes every value as it shows itself.
	Ask Ask
	// IsCut is set by a decoder while it reads the last value of a record that is cut short. That value proves nothing.
	IsCut bool
	// Rescue, if it is set, borrows the values of a row that are in no column, as members of a JSON object, each with a comma after it.
	Rescue func(row int, members []byte)
	// Known has the answers so far. In a survey, they are the first that the values have shown, and File is what is being read.
	Known map[string]Finding
	File  string
	// refusal is why the current record stops the query in every mode, and err why the pass cannot go on.
	refusal *fault.Error
	err     error
}

// Fail ends the pass, before any more of its rows are emitted, unless the error is nil.
func (p *Pass) Fail(err error) { p.err = cmp.Or(p.err, err) }

func (p *Pass) failed() error { return cmp.Or(p.err, p.Context.Err()) }

func (p *Pass) refuse(why *fault.Error) {
	if p.refusal == nil && !p.IsCut {
		p.refusal = why
	}
}

// Find returns the table's answer to a question. Shown is the answer that the caller has just seen, if any.
func (p *Pass) Find(question, shown, usual string) Finding {
	found, ok := p.Known[question]
	if ok || p.Ask == nil && (shown == "" || p.IsCut) {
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

// A Doubt is a value whose meaning rests on a question.
type Doubt struct {
	Question, Value string
	// Shown is the only answer under which the value can be read, if there is just one. Otherwise Usual, if set, is how Spark reads it.
	Shown, Usual string
	// Option is the one with which a user answers the question.
	Option string
}

// Settle returns the answer under which to read a value. In a survey, that is empty for one that is ambiguous.
// Otherwise such a value is not ok, nor is one that contradicts the table. The decoder then reports a Problem, which stops the query.
func (p *Pass) Settle(d Doubt) (answer string, ok bool) {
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

// Survey reads a file's stored columns until a value answers a question. The pass keeps all that the values have shown by then.
func (p *Pass) Survey(file format.File, choose Chooser, options Options, stored *types.Type, question string) error {
	text, syntax, err := open(p.Context, file, choose, options)
	if err != nil {
		return err
	}
	decoder, rows := syntax.NewDecoder(p, stored), column.NewBuilder(column.Heap(), stored.Arrow(), 1)
	return text.Each(p, syntax, func(s *Scanner) bool {
		rows.Truncate(0)
		if decoder.Decode(s.Record(), rows) != nil {
			s.Recut()
		}
		return p.Known[question].Answer == ""
	})
}
