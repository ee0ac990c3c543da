package text

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

const refused = "refused"

// check runs each input through a parser and a printer.
func check[T any](t *testing.T, parse func(string) (T, bool), show func([]byte, T) []byte, cases map[string]string) {
	t.Helper()
	for in, want := range cases {
		got := refused
		if value, ok := parse(in); ok {
			got = string(show([]byte("1.E"), value)[3:])
		}
		if got != want {
			t.Errorf("%q gives %s, want %s", in, got, want)
		}
	}
}

func showInt(buf []byte, n int64) []byte   { return strconv.AppendInt(buf, n, 10) }
func showLocal(buf []byte, t int64) []byte { return AppendTimestamp(buf, t, nil) }

func mustZone(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := ParseZone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestNumbers(t *testing.T) {
	check(t, ParseInt, showInt, map[string]string{
		"+007": "7", "-9223372036854775808": "-9223372036854775808", "9223372036854775808": refused,
		"18446744073709551617": refused, "": refused, "-": refused, "1.0": refused, " 1": refused,
	})
	check(t, ParseTruncatedInt, showInt, map[string]string{"-1.9": "-1", ".5": "0", "1.x": refused, "": refused})
	check(t, ParseBool, strconv.AppendBool, map[string]string{"Yes": "true", "0": "false", "on": refused, "": refused})
	check(t, func(s string) (float64, bool) { return ParseFloat(s, 64) },
		func(buf []byte, f float64) []byte { return AppendFloat(buf, f, 64) },
		map[string]string{
			"7.": "7.0", "-.0": "-0.0", "1d": "1.0", "0.001": "0.001", "1e-4": "1.0E-4", "9999999": "9999999.0", "1e7": "1.0E7",
			"5e-324": "4.9E-324", "1e400": "Infinity", "-INF": "-Infinity", "nan": "NaN", ".": refused, "1_0": refused, "1e": refused,
		})
	parse := func(s string) (decimal.Num, bool) { return ParseDecimal(s, 38, 8) }
	check(t, parse, func(buf []byte, n decimal.Num) []byte { return AppendDecimal(buf, n, 8) }, map[string]string{
		"-.000000005": "-0.00000001", "1.2e2": "120.00000000", "0e999": "0.00000000", "1e-999": "0.00000000", "1e30": refused,
		"100000000000000000000000000001.5":         "100000000000000000000000000001.50000000",
		"999999999999999999999999999999.999999995": refused, "1e": refused, ".": refused, "1e99999999999": refused,
	})
	check(t, parse, func(buf []byte, n decimal.Num) []byte { return AppendScientific(buf, n, 8) },
		map[string]string{"0": "0E-8", "-15e-8": "-1.5E-7", "1e-6": "0.00000100"})
}

func TestFloatsSurviveTextAndDecimals(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		f := float64(r.Int64N(1e14)) / math.Pow10(r.IntN(14))
		if back, ok := ParseFloat(string(AppendFloat(nil, f, 64)), 64); !ok || back != f {
			t.Fatalf("%v reads back as %v", f, back)
		}
		if n, ok := DecimalOfFloat(f).Fit(38, 14); !ok || FloatOfDecimal(n, 14, 64) != f {
			t.Fatalf("%v becomes the decimal %v", f, n.BigInt())
		}
	}
}

func TestDatesAndTimes(t *testing.T) {
	check(t, ParseDate, AppendDate, map[string]string{
		"2024-2-29": "2024-02-29", "1999": "1999-01-01", "2024-01-02Tanything": "2024-01-02", "-0044-03-15": "-0044-03-15",
		"12345-01-01": "+12345-01-01", "2023-02-29": refused, "2024-01 x": refused, "024-01-01": refused, "9999999-01-01": refused,
	})
	paris := mustZone(t, "Europe/Paris")
	check(t, func(s string) (int64, bool) { return ParseTimestamp(s, paris) }, showLocal, map[string]string{
		"2024-03-05T06:07:08.123456789Z": "2024-03-05 06:07:08.123456", "2024-07-05 06:07:08": "2024-07-05 04:07:08",
		"2024-3-5 6:7": "2024-03-05 05:07:00", "1969-12-31 23:59:59.9-0130": "1970-01-01 01:29:59.9",
		"2024-03-05 06:07:08 PST": "2024-03-05 14:07:08", "2024-03-05 06:07:08 GMT+8": "2024-03-04 22:07:08",
		"2024-03-05 24:00:00": refused, "2024-03-05 06:07:08 Local": refused, "2024-03-05 06:07Z": refused,
		"2024-03-05 06:07:08+19:00": refused, "2024-03-05 06:07:081": refused, "999999-01-01": refused,
	})
	check(t, ParseTimestampNTZ, func(buf []byte, at int64) []byte { return AppendISO(buf, at, paris, true) }, map[string]string{
		"2024-01-01 00:00:00.5+09": "2024-01-01T01:00:00.500+01:00", "2024-07-01 00:00:00.000001": "2024-07-01T02:00:00.000001+02:00",
	})
}

func TestISOShortcutAgreesWithTheGeneralParser(t *testing.T) {
	const iso = "2024-02-29T23:59:19"
	for at := range iso {
		for c := range 256 {
			s := iso[:at] + string([]byte{byte(c)}) + iso[at+1:]
			general := cursor{rest: s}
			wantDate, wantMicros, _ := general.dateAndClock()
			if date, micros, ok := parseISO(s); ok && (!general.done() || date != wantDate || micros != wantMicros) || !ok && s == iso {
				t.Errorf("%q gives %d, %d, %t", s, date, micros, ok)
			}
		}
	}
}

func TestIntervals(t *testing.T) {
	amounts := func(s string) (Interval, bool) {
		i, err := ParseAmounts(s)
		return i, err == nil
	}
	check(t, amounts, func(buf []byte, i Interval) []byte { return AppendAmounts(buf, i.Months, i.Days, i.Micros) }, map[string]string{
		"10 seconds": "10 seconds", "INTERVAL 1 week - 90 Minutes": "7 days -1 hours -30 minutes", "14 months": "1 years 2 months",
		"-0.5 second": "-0.5 seconds", "0 days": "0 seconds", "": refused, "10": refused, "10s": refused, "1.5 hours": refused,
		"1 fortnight": refused, "9999999999 days": refused,
	})
	check(t, func(s string) (int64, bool) { return ParseRange(s, types.Day, types.Second) },
		func(buf []byte, n int64) []byte { return AppendRange(buf, n, types.Day, types.Second) }, map[string]string{
			"-1 2:3:4.50": "INTERVAL '-1 02:03:04.5' DAY TO SECOND", "interval -'-0 00:00:01' day to second": "INTERVAL '0 00:00:01' DAY TO SECOND",
			"1 24:00:00": refused, "1": refused, "INTERVAL '1 0:0:0' DAY": refused, "999999999 0:0:0": refused,
		})
}

func TestPatterns(t *testing.T) {
	at, _ := ParseTimestamp("2024-02-09 00:05:06.789Z", nil)
	zone := mustZone(t, "Asia/Kolkata")
	check(t, func(s string) (*Pattern, bool) {
		p, err := CompilePattern(s)
		return p, err == nil
	}, func(buf []byte, p *Pattern) []byte { return p.Append(buf, at, zone) }, map[string]string{
		"yy/M/d H:m:s.S": "24/2/9 5:35:6.7", "EEEE, MMM dd[ QQQ] DDD": "Friday, Feb 09 Q1 040", "hh 'o''clock' a年": "05 o'clock AM年",
		"X XXX Z O VV": "+0530 +05:30 +0530 GMT+5:30 Asia/Kolkata", "YYYY": refused, "ddd": refused, "'T": refused, "]": refused, "T": refused,
	})
	check(t, func(s string) (int64, bool) {
		source, value, _ := strings.Cut(s, "|")
		p, err := CompileParser(source)
		if err != nil {
			return 0, false
		}
		return p.Parse(value, nil)
	}, showLocal, map[string]string{
		"yyyyMMddHmm|20240229930": "2024-02-29 09:30:00", "d MMMM yy h a|5 march 50 12 am": "2050-03-05 00:00:00",
		"yyyy-DDD|2024-060": "2024-02-29 00:00:00", "yyyy[-MM[-dd]]|2024-03": "2024-03-01 00:00:00",
		"HH:mm:ss.SSSX|01:00:00.5-0130": "1970-01-01 02:30:00.5", "HH VV|09 Asia/Tokyo": "1970-01-01 00:00:00",
		"yyyy-DDD|2023-366": refused, "yyyy-MM|2024-1": refused, "HH a|13 AM": refused, "yyyy|2024 ": refused, "EEE|Mon": refused,
	})
}

// The instants are Spark 4.1's, which also reads the last three names, as zones that were hardly meant.
func TestZoneAbbreviations(t *testing.T) {
	p, err := CompileParser("yyyy-MM-dd HH:mm z")
	if err != nil {
		t.Fatal(err)
	}
	check(t, func(zone string) (int64, bool) { return p.Parse("2024-07-15 12:00 "+zone, nil) }, showLocal, map[string]string{
		"ART": "2024-07-15 15:00:00", "SST": "2024-07-15 23:00:00", "AEST": "2024-07-15 02:00:00", "AST": "2024-07-15 15:00:00",
		"NST": "2024-07-15 14:30:00", "pst": "2024-07-15 19:00:00", "EST": "2024-07-15 16:00:00", "UTC": "2024-07-15 12:00:00",
		"Asia/Tokyo": "2024-07-15 03:00:00", "AGT": refused, "BST": refused, "IST": refused, "ACST": refused,
	})
	for name, region := range regionsByAbbreviation() {
		if _, ok := loadRegion(region); !ok {
			t.Errorf("%s stands for %s, which is not known", name, region)
		}
	}
	if why := p.Explain("2024-07-15 12:00 BST"); !strings.Contains(why, "several time zones are called BST") {
		t.Errorf("got the reason %q", why)
	}
}

func TestCommonValuesDoNotAllocate(t *testing.T) {
	buf := make([]byte, 0, 256)
	pattern, err := CompileParser("dd/MMM/yyyy:HH:mm:ss Z")
	if err != nil {
		t.Fatal(err)
	}
	allocations := testing.AllocsPerRun(10, func() {
		at, _ := ParseTimestamp("2024-03-05T06:07:08.123+01:00", nil)
		f, _ := ParseFloat("1.25e20", 64)
		n, _ := DecimalOfFloat(f).Fit(38, 2)
		logged, _ := pattern.Parse("10/Oct/2023:13:55:36 -0700", nil)
		AppendDecimal(AppendFloat(pattern.Append(AppendISO(buf, at, nil, true), logged, nil), FloatOfDecimal(n, 2, 64), 64), n, 2)
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add("2024-03-05T06:07:08.1+01:00", "yyyy-MM-dd['T'HH:mm:ss.SXXX]")
	f.Add("INTERVAL '1 2' DAY TO HOUR", "G y O z")
	f.Fuzz(func(t *testing.T, s, source string) {
		if at, ok := ParseTimestamp(s, nil); ok {
			if back, ok := ParseTimestamp(string(showLocal(nil, at)), nil); !ok || back != at {
				t.Errorf("%q does not survive printing", s)
			}
		}
		if n, ok := ParseRange(s, types.Day, types.Hour); ok {
			if back, ok := ParseRange(string(AppendRange(nil, n, types.Day, types.Hour)), types.Day, types.Hour); !ok || back != n {
				t.Errorf("%q does not survive printing", s)
			}
		}
		if n, ok := ParseDecimal(s, 38, 9); ok {
			if back, ok := ParseDecimal(string(AppendScientific(nil, n, 9)), 38, 9); !ok || back != n {
				t.Errorf("%q does not survive printing", s)
			}
		}
		if p, err := CompilePattern(source); err == nil {
			at, _ := p.Parse(s, nil)
			p.Append(nil, at, nil)
		}
	})
}

func BenchmarkParseTimestamp(b *testing.B) {
	for b.Loop() {
		ParseTimestamp("2024-03-05T06:07:08.123Z", nil)
	}
}
