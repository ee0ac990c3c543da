package typed

import (
	"math"
	"reflect"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// CheckTime refuses a time whose microseconds since 1970 would overflow.
func CheckTime(t time.Time) error {
	if seconds := t.Unix(); seconds < math.MinInt64/1_000_000 || seconds >= math.MaxInt64/1_000_000 {
		return fault.Failed("DATETIME_OVERFLOW", "a TIMESTAMP cannot hold the time.Time that is %d seconds from 1970", seconds).
			WithHint("keep within 292,000 years; for a time that never comes, use the year 9999")
	}
	return nil
}

func microsOf(t *time.Time) int64 {
	if err := CheckTime(*t); err != nil {
		panic(err)
	}
	return t.UnixMicro()
}

// AsStored returns a key as it would be after encoding and decoding, so that it compares equal to the stored key. Its times
// are in UTC, and its times and durations are truncated to microseconds.
func AsStored[K comparable](key K) K {
	if t := reflect.TypeFor[K](); t.Kind() != reflect.Struct && t != reflect.TypeFor[time.Duration]() {
		return key
	}
	stored := key
	round(reflect.ValueOf(&stored).Elem())
	return stored
}

func round(v reflect.Value) {
	switch t := v.Type(); {
	case t == reflect.TypeFor[time.Duration]():
		d := (*time.Duration)(v.Addr().UnsafePointer())
		*d = d.Truncate(time.Microsecond)
	case t.Kind() != reflect.Struct:
	case namedType(t) == types.Timestamp:
		at := (*time.Time)(v.Addr().UnsafePointer())
		*at = time.UnixMicro(microsOf(at)).UTC()
	default:
		for i := range v.NumField() {
			round(v.Field(i))
		}
	}
}

// KeepsEquality reports whether AsStored can make a value equal to its decoded copy. It cannot if the type has a pointer, or a
// field that is not stored.
func KeepsEquality(t reflect.Type) bool {
	if t.Kind() == reflect.Struct && namedType(t) == nil {
		for f := range t.Fields() {
			if f.Tag.Get("sql") == "-" || !KeepsEquality(f.Type) {
				return false
			}
		}
	}
	return t.Kind() != reflect.Pointer
}
