package plan

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

const (
	microsPerMilli = int64(time.Millisecond / time.Microsecond)
	microsPerDay   = int64(24 * time.Hour / time.Microsecond)
	// maxWindowsPerRow limits a sliding window's length divided by its slide.
	maxWindowsPerRow = 1_000_000
)

// eventTime returns the watermark that applies to a value, or nil. Only a column, or the window_time of a column, can have one.
func (a *analyzer) eventTime(e expr.Expr) *expr.EventTime {
	if c, ok := e.(*expr.Column); ok {
		return c.EventTime
	}
	return a.windowTimes[e]
}

// newColumn returns a column to hold e. If e is an event time, so is the column.
func (a *analyzer) newColumn(name string, e expr.Expr) *expr.Column {
	return &expr.Column{Name: name, T: e.Type(), EventTime: a.eventTime(e)}
}

func (a *analyzer) watermark(q *sql.Watermark, in *relation) (*relation, error) {
	in = in.sealed()
	b := a.binder("WATERMARK", in.scope)
	value, err := b.bind(q.Time)
	if err != nil {
		return nil, err
	}
	name := b.defaultName(q.Time)
	isColumn := is[*sql.Name](q.Time) && is[*expr.Column](value)
	if !isColumn && !is[*sql.As](q.Time) {
		return nil, fault.Invalid(q.Time.Pos(), "REQUIRES_EXPLICIT_NAME_IN_WATERMARK_CLAUSE", "an event time that is not a column needs a name").
			WithHint("write WATERMARK expression AS name DELAY OF ...")
	}
	if value.Type().Kind != types.KindTimestamp {
		return nil, fault.Invalid(q.Time.Pos(), "EVENT_TIME_IS_NOT_ON_TIMESTAMP_TYPE",
			"the event time %q is %s, not a timestamp", name, value.Type()).
			WithHint("convert it, as in WATERMARK CAST(text AS TIMESTAMP) AS time or WATERMARK timestamp_millis(number) AS time")
	}
	delay, err := a.duration(q.Delay, "a watermark's delay", 31*microsPerDay)
	if err != nil {
		return nil, err
	}
	if delay < 0 {
		return nil, fault.Invalid(q.Delay.Pos(), "", "a watermark's delay cannot be negative").
			WithHint("give how late a row may arrive, such as 10 MINUTES")
	}

	column := &expr.Column{Name: name, T: types.Timestamp}
	out := &relation{node: extend(in.node, Named{column, value}), scope: slices.Clone(in.scope)}
	if is[*sql.As](q.Time) {
		out.scope = append(out.scope, binding{name: name, column: column})
	}
	for i, b := range in.scope {
		if isColumn && expr.Expr(b.column) == value && strings.EqualFold(b.name, name) {
			out.scope[i].column, column.Name = column, b.name
		}
	}
	if IsStreaming(in.node) { // in a batch query a watermark means nothing
		if _, ok := a.clauses[q]; !ok {
			a.clauses[q] = len(a.clauses)
		}
		column.EventTime = &expr.EventTime{Delay: delay - delay%microsPerMilli}
		out.node = &Watermark{Unary: Unary{out.node}, Column: column, Clause: a.clauses[q], Position: q.Pos()}
	}
	return out, nil
}

// duration evaluates a constant duration, in microseconds. A month counts as month microseconds, and is refused if that is zero.
func (a *analyzer) duration(e sql.Expr, what string, month int64) (int64, error) {
	if e == nil {
		return 0, missingExpr()
	}
	value, err := a.constant(e, what, "DATATYPE_MISMATCH.NON_FOLDABLE_INPUT")
	if err != nil {
		return 0, err
	}
	var months, days int32
	var micros int64
	switch kind := value.T.Kind; {
	case value.IsNull():
		err = fault.Failed("", "it is NULL")
	case kind == types.KindString:
		months, days, micros, err = text.ParseInterval(value.Text())
	case kind == types.KindYearMonth:
		months = int32(value.Int())
	case kind == types.KindDayTime || value.T.IsIntegral():
		micros = value.Int()
	default:
		err = fault.Failed("", "it is %s", value.T)
	}
	if err != nil {
		return 0, notDuration(e.Pos(), what, value)
	}
	if months != 0 && month == 0 {
		return 0, fault.Invalid(e.Pos(), "CANNOT_PARSE_INTERVAL", "%s cannot be in months or years, whose lengths vary", what).
			WithHint("give it in days, or group by date_trunc('month', ...)")
	}
	// Allowing only half the range of int64 leaves room to add the duration to a timestamp.
	magnitude := math.Abs(float64(months)*float64(month)) + math.Abs(float64(days)*float64(microsPerDay)) + math.Abs(float64(micros))
	if magnitude > math.MaxInt64/2 {
		return 0, fault.Invalid(e.Pos(), "INTERVAL_ARITHMETIC_OVERFLOW", "%s is too long", what).WithHint("keep it under 100,000 years")
	}
	return int64(months)*month + int64(days)*microsPerDay + micros, nil
}

func notDuration(at fault.Position, what string, value *expr.Literal) error {
	return fault.Invalid(at, "CANNOT_PARSE_INTERVAL", "%s must be a length of time, not %s", what, explainLiteral(value)).
		WithHint("write numbers and units, such as '10 seconds' or '1 hour 30 minutes'")
}

// windows holds the time window or session window of a select list and its GROUP BY, which may have only one between them.
type windows struct {
	time    *TimeWindow
	session *SessionWindow
	at      fault.Position
	// closed means that the nodes have been built, so the existing window can be used but a new one cannot be defined.
	closed bool
}

// scope returns a scope with the window's column, or nil if there is no window.
func (w *windows) scope() scope {
	switch {
	case w == nil:
	case w.time != nil:
		return scopeOf([]*expr.Column{w.time.Column})
	case w.session != nil:
		return scopeOf([]*expr.Column{w.session.Column})
	}
	return nil
}

// over puts a Window node on top of n, if there is a time window.
func (w *windows) over(n Node) Node {
	if w.time == nil {
		return n
	}
	return &Window{Unary{n}, *w.time}
}

func isWindowCall(call *sql.Call) bool {
	return strings.EqualFold(call.Name, "window") || strings.EqualFold(call.Name, "session_window")
}

// declareWindows binds the windows among the keys of GROUP BY, so that the select list can use their names.
func (s *selection) declareWindows(keys []sql.Expr) error {
	for _, key := range keys {
		if as, ok := key.(*sql.As); ok {
			key = as.Expr
		}
		if sets, ok := key.(*sql.Grouping); ok {
			if err := s.declareWindows(sets.Items); err != nil {
				return err
			}
		}
		if call, ok := key.(*sql.Call); ok && isWindowCall(call) {
			if _, err := s.bind(call); err != nil {
				return err
			}
		}
	}
	s.scopes = append(s.grouping.scopes(), nil, nil)
	return nil
}

// timeArgument binds the first argument of window() or session_window(), and returns it with the window's column.
func (b *binder) timeArgument(call *sql.Call) (expr.Expr, *expr.Column, error) {
	if b.windows == nil {
		return nil, nil, fault.Invalid(call.Pos(), "UNSUPPORTED_EXPR_FOR_OPERATOR", "%s() cannot be used in %s", call.Name, b.clause).
			WithHint("select it in a subquery, and use it by its alias")
	}
	t, err := b.binder(call.Name+"()", b.input).bind(call.Args[0])
	if err != nil {
		return nil, nil, err
	}
	if isWindow(t.Type()) {
		if t, err = b.lastInstant(t, call.Pos()); err != nil {
			return nil, nil, err
		}
	} else if !t.Type().IsTimestamp() {
		coerced, ok := b.functions(call.Pos()).Coerce(t, types.Timestamp)
		if !ok {
			return nil, nil, fault.Invalid(call.Args[0].Pos(), "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
				"%s() needs a timestamp, not %s", call.Name, t.Type()).
				WithHint("convert it, for example with timestamp_millis")
		}
		t = coerced
	}
	bounds := types.Struct(types.Field{Name: "start", Type: t.Type()}, types.Field{Name: "end", Type: t.Type()})
	return t, &expr.Column{Name: strings.ToLower(call.Name), T: bounds, EventTime: b.eventTime(t)}, nil
}

func (b *binder) window(call *sql.Call) (expr.Expr, error) {
	if err := checkArity(call, 2, 4, "window(time, length[, slide[, offset]])"); err != nil {
		return nil, err
	}
	t, column, err := b.timeArgument(call)
	if err != nil {
		return nil, err
	}
	w := &TimeWindow{Column: column, Time: t}
	lengths := []*int64{&w.Size, &w.Slide, &w.Offset}
	for i, arg := range call.Args[1:] {
		if *lengths[i], err = b.duration(arg, "a window's "+[]string{"length", "slide", "offset"}[i], 0); err != nil {
			return nil, err
		}
	}
	if len(call.Args) == 2 {
		w.Slide = w.Size
	}
	if err := w.check(call.Pos()); err != nil {
		return nil, err
	}
	if old := b.windows.time; old != nil && expr.Equal(old.Time, t) && old.Size == w.Size && old.Slide == w.Slide && old.Offset == w.Offset {
		return old.Column, nil
	}
	if err := b.windows.claim(call); err != nil {
		return nil, err
	}
	b.windows.time = w
	return column, nil
}

func (w *TimeWindow) check(at fault.Position) error {
	const violation = "DATATYPE_MISMATCH.PARAMETER_CONSTRAINT_VIOLATION"
	switch {
	case w.Size <= 0 || w.Slide <= 0:
		return fault.Invalid(at, "DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "a window's length and slide must be more than zero").
			WithHint("write, say, '10 seconds'")
	case w.Slide > w.Size:
		return fault.Invalid(at, violation, "a window of %s cannot slide by %s", durationText(w.Size), durationText(w.Slide)).
			WithHint("the length comes first, and the slide may be no longer")
	case max(w.Offset, -w.Offset) >= w.Slide:
		return fault.Invalid(at, violation, "an offset of %s is not shorter than the slide of %s", durationText(w.Offset), durationText(w.Slide)).
			WithHint("windows repeat with each slide, so use %s", durationText(w.Offset%w.Slide))
	case w.Size/w.Slide > maxWindowsPerRow:
		return fault.Invalid(at, violation, "each row would be in more than %d windows", maxWindowsPerRow).WithHint("lengthen the slide")
	}
	return nil
}

// claim records that a call defines the window. It fails if there already is one, or if it is too late to add one.
func (w *windows) claim(call *sql.Call) error {
	if w.closed || w.scope() != nil {
		return fault.Invalid(call.Pos(), "", "a select list and its GROUP BY can have only one window, and this differs from theirs").
			WithHint("refer to the window by name, as in window.start, or compute another in a subquery")
	}
	w.at = call.Pos()
	return nil
}

func (b *binder) sessionWindow(call *sql.Call) (expr.Expr, error) {
	if err := checkArity(call, 2, 2, "session_window(time, gap)"); err != nil {
		return nil, err
	}
	t, column, err := b.timeArgument(call)
	if err != nil {
		return nil, err
	}
	gap, err := b.binder("session_window()", b.input).bind(call.Args[1])
	if err != nil {
		return nil, err
	}
	at := call.Args[1].Pos()
	switch gap.Type().Kind {
	case types.KindString:
		if literal, ok := gap.(*expr.Literal); ok && !literal.IsNull() {
			if _, _, _, err := text.ParseInterval(literal.Text()); err != nil {
				return nil, notDuration(at, "a session's gap", literal)
			}
		}
		if gap, err = b.functions(at).Cast(gap, types.Calendar); err != nil {
			return nil, err
		}
	case types.KindCalendar, types.KindDayTime, types.KindYearMonth:
	default:
		return nil, fault.Invalid(at, "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "a session's gap must be a length of time, not %s", gap.Type()).
			WithHint("write, say, '30 minutes'")
	}
	end, err := b.functions(at).Call("+", t, gap)
	if err != nil {
		return nil, err
	}
	if old := b.windows.session; old != nil && expr.Equal(old.End, end) {
		return old.Column, nil
	}
	if err := b.windows.claim(call); err != nil {
		return nil, err
	}
	b.windows.session = &SessionWindow{column, t, end}
	return column, nil
}

func sessionOutsideKeys(at fault.Position) error {
	return sql.Unsupported(at, "session_window() other than as a key of GROUP BY",
		"group by it, and use session_window.start and .end outside the aggregates")
}

func (b *binder) windowTime(call *sql.Call) (expr.Expr, error) {
	if err := checkArity(call, 1, 1, "window_time(window)"); err != nil {
		return nil, err
	}
	window, err := b.bind(call.Args[0])
	if err != nil {
		return nil, err
	}
	if !isWindow(window.Type()) {
		return nil, fault.Invalid(call.Pos(), "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "window_time() needs a window, not %s", window.Type()).
			WithHint("pass the column that window() or session_window() made")
	}
	return b.lastInstant(window, call.Pos())
}

func isWindow(t *types.Type) bool {
	return t.Kind == types.KindStruct && slices.Equal(fieldNames(t.Fields), []string{"start", "end"}) && t.Fields[1].Type.IsTimestamp()
}

// lastInstant returns a window's end minus one microsecond. The result has the same watermark as the window.
func (a *analyzer) lastInstant(window expr.Expr, at fault.Position) (expr.Expr, error) {
	end, err := a.functions(at).Field(window, "end")
	if err != nil {
		return nil, err
	}
	last, err := a.functions(at).Call("-", end, expr.Fixed(types.Interval(types.Second, types.Second), int64(1)))
	if err != nil {
		return nil, err
	}
	a.windowTimes[last] = a.eventTime(window)
	return last, nil
}
