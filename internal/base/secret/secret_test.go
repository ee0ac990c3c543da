package secret

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

func setOf(value string) *Set {
	s := new(Set)
	s.Watch(func(string) (string, bool) { return value, true })("X")
	return s
}

func TestHide(t *testing.T) {
	for _, c := range []struct{ value, text, want string }{
		{"hunter2", "ahunter2b HUNTER2", "a${env:X}b ${env:X}"},
		{`it's "a\b"`, `'it\'s "a\\b"' "it's \"a\\b\"" it_s_a_b`, `'${env:X}' "${env:X}" ${env:X}`},
		{"./private/dir/", "json[private/dir]", "json[${env:X}]"},
		{"hunter2", "X'68756E74657232' aHVudGVyMg==", "X'${env:X}' ${env:X}=="},
		{"aHVudGVyMg==", "X'68756E74657232'", "X'${env:X}'"},
		{"a-very-long-salt", `concat(a, "a-very-...#00`, `concat(a, "${env:X}...#00`},
		{"data", "metadata in data/x", "metadata in ${env:X}/x"},
		{"1000", "10000 > 1000", "10000 > ${env:X}"},
		{"00123456", "v = 123456", "v = ${env:X}"},
		{"4711.50", ">(v, 4711.5)", ">(v, ${env:X})"},
		{"2031-07-19 01:02", `"2031-07-19T01:02:00Z"`, `"${env:X}:00Z"`},
		{"in", "in json[in] = 'in'", "in json[${env:X}] = '${env:X}'"},
		{"env:X", "${env:X} env:X", "${env:X} ${env:X}"},
		{"", "''", "''"},
	} {
		if got := setOf(c.value).Hide(c.text); got != c.want {
			t.Errorf("with %q, %s gives %s, want %s", c.value, c.text, got, c.want)
		}
	}
}

func TestAMaskedTextIsKnownOnlyWithItsValue(t *testing.T) {
	const text = "concat(a, hunter2)"
	masked := setOf("hunter2").Mask(text)
	if strings.Contains(masked, "hunter2") || Digest(masked) != Digest(text) || setOf("hunter2").Unmask(masked) != text {
		t.Errorf("%s does not hide %s, or does not stand for it", masked, text)
	}
	if got := setOf("another").Unmask(masked); got != masked {
		t.Errorf("another value gives %s", got)
	}
}

func TestErrorsAndLogsKeepAllButTheValue(t *testing.T) {
	s := setOf("hunter2")
	cause := fault.At(fault.Position{File: "hunter2/a"}, fault.Failed("C", "hunter2: %w", fs.ErrExist).WithHint("try hunter2"))
	err := s.HideError(fmt.Errorf("in hunter2: %w", cause))
	e, _ := errors.AsType[*fault.Error](err)
	var log strings.Builder
	s.Logger(slog.New(slog.NewJSONHandler(&log, nil))).With("a", "hunter2").Warn("hunter2", "b", cause, "c", []string{"hunter2"}, "n", 1)
	all := fmt.Sprint(err, e, &log, string(s.HideJSON([]byte(`{"hunter2":{"0":1}}`))))
	if strings.Contains(all, "hunter2") || !errors.Is(err, fs.ErrExist) || e.Condition != "C" || !strings.Contains(all, `"n":1`) {
		t.Errorf("got %s", all)
	}
}
