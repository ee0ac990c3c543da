package files

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
)

type sale struct {
	id    int
	note  string
	price float64
	day   time.Time
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomSales returns rows that show nothing of their dialect up to some depth, then one that shows all of it, and then any.
func randomSales(r *rand.Rand) (sales []sale, depth int) {
	depth = oneOf(r, 0, 1, 31, 40, 250, 250, 4000)
	for id := range depth {
		sales = append(sales, sale{id, "plain text", float64(r.IntN(2000)), time.Date(2024, 3, 1+r.IntN(12), 0, 0, 0, 0, time.UTC)})
	}
	sales = append(sales, sale{depth, "said \"hi\", \\\\srv\nand left", 1234.5, time.Date(2024, 3, 25, 0, 0, 0, 0, time.UTC)})
	for range r.IntN(200) {
		note := "n"
		for range r.IntN(6) {
			note += oneOf(r, "a", "é", " ", ",", ";", "\t", "|", `"`, `\`, "\n", "\r\n", "\r", "{", "}", "]", "'")
		}
		sales = append(sales, sale{len(sales), note, float64(r.IntN(1e8)) / 8, time.Date(2024, 1, 1+r.IntN(366), 0, 0, 0, 0, time.UTC)})
	}
	return sales, depth
}

// A writer spells the records of one file.
type writer struct {
	top, between, bottom string
	record               func(sale) string
	// broken returns a record that cannot be read.
	broken func() string
}

func randomCSV(r *rand.Rand, date func(time.Time) string, lineEnd string) writer {
	separator, marks := oneOf(r, ",", ";", "\t", "|"), oneOf(r, ".", ",", ".,", ",.")
	escaper := oneOf(r, strings.NewReplacer(`"`, `""`), strings.NewReplacer(`"`, `\"`, `\`, `\\`))
	quoteAll := r.IntN(4) == 0
	join := func(fields ...string) string {
		for i, field := range fields {
			if quoteAll || strings.ContainsAny(field, separator+"\"\r\n") {
				fields[i] = `"` + escaper.Replace(field) + `"`
			}
		}
		return strings.Join(fields, separator)
	}
	w := writer{between: lineEnd}
	w.top = oneOf(r, "", "", "Sales"+lineEnd+lineEnd) + oneOf(r,
		join("id", "note", "price", "day"), join("ID", "Note", "Price", "Day")) + lineEnd
	w.top = oneOf(r, w.top, w.top, "")
	w.bottom = oneOf(r, "", lineEnd, lineEnd+strings.Repeat(separator, 3)+lineEnd)
	w.record = func(s sale) string {
		whole, fraction, _ := strings.Cut(strconv.FormatFloat(s.price, 'f', -1, 64), ".")
		for at := len(whole) - 3; at > 0; at -= 3 {
			whole = whole[:at] + marks[1:] + whole[at:]
		}
		if fraction != "" {
			whole += marks[:1] + fraction
		}
		return join(strconv.Itoa(s.id), s.note, whole, date(s.day))
	}
	w.broken = func() string {
		return oneOf(r, "7"+separator+`"never closed`, "7"+separator+"short", "garbage",
			join("x", "y", "1", "2024-01-01"), join("7", "y", "1")+"0")
	}
	return w
}

func randomJSON(r *rand.Rand, date func(time.Time) string, lineEnd string) writer {
	// Records are printed over several lines, if at all, from the first awkward one on.
	pad, keys := oneOf(r, "", "", lineEnd+"  "), oneOf(r, [4]string{"id", "note", "price", "day"}, [4]string{"ID", "Note", "price", "DAY"})
	w := oneOf(r, writer{between: lineEnd}, writer{
		top:     "[" + lineEnd,
		between: "," + lineEnd,
		bottom:  lineEnd + "]",
	}, writer{top: "[", between: ",", bottom: "]"})
	w.record = func(s sale) string {
		inner, last := pad, strings.TrimRight(pad, " ")
		if s.note == "plain text" {
			inner, last = "", ""
		}
		note, _ := json.Marshal(s.note)
		const layout = `{%[1]s%[3]q:%[7]d,%[1]s%[4]q:%[8]s,%[1]s%[5]q:%[9]v,%[1]s%[6]q:%[10]q%[2]s}`
		return fmt.Sprintf(layout, inner, last, keys[0], keys[1], keys[2], keys[3], s.id, note, s.price, date(s.day))
	}
	w.broken = func() string {
		balanced := []string{`{"price":oops}`, `{"price":"x"}`, `{"a":1,,"b":[]}`, "7"}
		if w.between == "," {
			return oneOf(r, balanced...)
		}
		whole := w.record(sale{7, "cut", 1, time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)})
		return oneOf(r, oneOf(r, balanced...), whole[:1+r.IntN(len(whole)-1)])
	}
	return w
}

func TestEveryGoodRowOfARandomFileComesBack(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 16))
		layout := oneOf(r, time.DateOnly, "02/01/2006", "1/2/2006", "02.01.2006", "01.02.2006", "2 Jan 2006")
		lineEnd := oneOf(r, "\n", "\r\n", "\r")
		date := func(day time.Time) string { return day.Format(layout) }
		kind, w := CSV, randomCSV(r, date, lineEnd)
		if seed%2 == 1 {
			kind, w = JSON, randomJSON(r, date, lineEnd)
		}
		sales, depth := randomSales(r)
		var records, want []string
		broken := 0
		for _, s := range sales {
			if r.IntN(20) == 0 && (s.id >= depth || r.IntN(10) == 0) {
				records = append(records, w.broken())
				broken++
			}
			records = append(records, w.record(s))
			want = append(want, fmt.Sprint(float64(s.id), " ", strconv.Quote(s.note), " ", s.price, " ", s.day.Format(time.DateOnly)))
		}
		content := oneOf(r, "", "\uFEFF") + w.top + strings.Join(records, w.between) + w.bottom
		if r.IntN(8) == 0 {
			content = gzipped(t, content)
		}

		got, warnings := readSales(t, kind, content, oneOf[int64](r, 0, 300, 5000))
		if !slices.Equal(got, want) || len(warnings) != broken {
			at := 0
			for at < min(len(got), len(want)) && got[at] == want[at] {
				at++
			}
			t.Errorf("seed %d: got %d of %d rows and %d warnings for %d broken records; from row %d:\n%.200q, want\n%.200q",
				seed, len(got), len(want), len(warnings), broken, at, got[at:min(at+1, len(got))], want[at:min(at+1, len(want))])
		}
	}
}

func readSales(t *testing.T, kind Format, content string, splitBytes int64) (rows []string, warnings []error) {
	dir := t.TempDir()
	put(t, dir, "f", content, 0)
	s := start(t, Source{
		Format: kind,
		Path:   dir,
		Schema: "id INT, note STRING, price DOUBLE, day DATE",
		Mode:   "DROPMALFORMED",
	}, sources.Request{})
	s.request.BatchRows = 500
	s.restart()
	s.reader.(*static).decoding.lines.SplitBytes = splitBytes
	splits, err := s.reader.Splits(t.Context(), s.at, s.plan())
	for _, split := range splits {
		err = cmp.Or(err, split(t.Context(), formattest.Collect(&rows)))
	}
	check.OK(t, err)
	for i, row := range rows {
		var values []any
		check.OK(t, json.Unmarshal([]byte(row), &values))
		rows[i] = fmt.Sprintf("%v %q %v %v", values...)
	}
	return rows, s.warnings
}
