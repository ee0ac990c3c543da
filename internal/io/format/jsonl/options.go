package jsonl

import (
	"context"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

// Options say how a table's files are written. The zero value reads as Spark does.
type Options struct {
	Leniency
	Times lines.Times
	// MultiLine means that objects may span lines or share one, and may be in an array.
	MultiLine bool
	// LineSeparator, if it is set, ends records in place of line breaks.
	LineSeparator string
	// PrimitivesAsString infers numbers and booleans as strings.
	PrimitivesAsString bool
	// AutoLayout falls back to MultiLine wherever a line is not a record. AutoValues accepts other spellings of keys, numbers and dates.
	AutoLayout, AutoValues bool
}

// Chooser returns the lines.Chooser for files of objects with the fields of the struct stored.
func (o Options) Chooser(stored *types.Type) lines.Chooser {
	syntax := o.framing()
	syntax.NewDecoder = func(pass *lines.Pass, wanted *types.Type) lines.Decoder {
		d := NewDecoder(wanted, o.Times)
		d.Leniency, d.rescue = o.Leniency, pass.Rescue
		if o.AutoValues {
			d.times.Pass, d.unmatched = pass, stored
		}
		return d
	}
	return func(context.Context, *lines.Text) (lines.Syntax, error) { return syntax, nil }
}

func (o Options) framing() (syntax lines.Syntax) {
	if o.LineSeparator != "" && !o.MultiLine {
		syntax = lines.Delimited(o.LineSeparator)
	} else if o.MultiLine || o.AutoLayout {
		syntax.NewFramer = func(*lines.Pass) lines.Framer { return &framer{scanner: scanner{Leniency: o.Leniency}} }
		syntax.FramesAll = o.MultiLine
	}
	syntax.StrictUTF8 = true
	return syntax
}
