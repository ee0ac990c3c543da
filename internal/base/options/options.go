// Package options fills a connector's struct from SQL's OPTIONS, so that an option is defined once for both Go and SQL: by a
// field and its `option` tag. The tag holds the name, followed by any aliases after commas. Names match in any letter case. A
// map[string]string whose name ends in *, as in "kafka.*", collects all options with that prefix that have no field of their
// own. Its keys are the rest of their names, in lower case, or with the tag `keys:"whole"` their names as they were written.
//
// A field's zero value means its default, so an option written as 0 or as an empty string is refused. If zero is a meaningful
// value, the field is a pointer. If zero is meaningful and also the default, the field has the tag `zero:"allowed"`.
//
// An integer with the tag `unit:"bytes"` may be written as a size, such as 64MiB. A time.Time is written as a timestamp, which
// is in UTC unless it has a zone. With the tag `unit:"millis"`, it is written as milliseconds since 1970.
package options

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// An Option is a name and value as the user wrote them.
type Option struct {
	Name, Value string
	Position    fault.Position
}

// Decode stores options in the struct that target points to. Its tagged fields may be strings, comma-separated lists of
// strings, booleans, integers, durations, times, text unmarshalers, or pointers to those. If it has a method
// AcceptsOption(name string) bool, only the names which that accepts are allowed. Extra lists further names to allow, which
// the caller handles itself.
func Decode(target any, given []Option, extra ...string) error {
	names, fields := fieldsOf(target)
	for _, option := range given {
		matches := func(name string) bool { return strings.EqualFold(name, option.Name) }
		matchesFamily := func(name string) bool {
			_, ok := cutFamily(name, option.Name)
			return ok
		}
		index := slices.IndexFunc(names, matches)
		if index < 0 && slices.ContainsFunc(extra, matches) {
			continue
		}
		if family := slices.IndexFunc(names, matchesFamily); index < 0 && family >= 0 {
			key, _ := cutFamily(names[family], option.Name)
			if fields[family].wholeKeys {
				key = option.Name
			}
			fields[family].put(key, option.Value)
			continue
		}
		if index < 0 && slices.ContainsFunc(extra, matchesFamily) {
			continue
		}
		if remedy, ok := onlyInSpark[strings.ToLower(option.Name)]; ok && index < 0 {
			return fault.Invalid(option.Position, "UNSUPPORTED_FEATURE", "the option %s is not supported for this table", option.Name).
				WithHint("%s", remedy)
		}
		if index < 0 {
			return fault.UnknownOption(option.Position, option.Name, slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, extra)))))
		}
		if err := fields[index].set(option.Value); err != nil {
			return fault.Invalid(option.Position, "", "option %s cannot %s", names[index], describeValue(option.Value)).
				WithHint("%s", fault.Remedy(err))
		}
	}
	return nil
}

// describeValue completes the message "option X cannot ...". It quotes the value only if that is a number or empty, since any
// other text may be a secret that was given to the wrong option.
func describeValue(value string) string {
	if _, err := strconv.ParseFloat(value, 64); err == nil || value == "" {
		return fmt.Sprintf("be %q", value)
	}
	return "have this value"
}

// cutFamily returns what follows the prefix of a name such as "kafka.*" in an option's name.
func cutFamily(family, name string) (key string, ok bool) {
	prefix, isFamily := strings.CutSuffix(strings.ToLower(family), "*")
	key, ok = strings.CutPrefix(strings.ToLower(name), prefix)
	return key, ok && isFamily
}

// Names returns the options that Decode would store in target, which may be nil.
func Names(target any) []string {
	names, _ := fieldsOf(target)
	return names
}

// NameTable stores a table's name in each field of target that has the tag `default:"table"`. Target may be nil.
func NameTable(target any, name string) {
	value := reflect.Indirect(reflect.ValueOf(target))
	if value.Kind() != reflect.Struct {
		return
	}
	for _, field := range taggedFields(value.Type()) {
		if field.Tag.Get("default") == "table" {
			value.FieldByIndex(field.Index).SetString(name)
		}
	}
}

// An optionField is the struct field that an option is stored in.
type optionField struct {
	field      reflect.Value
	allowsZero bool
	wholeKeys  bool
	unit       string
}

// taggedFieldsByType caches taggedFields, which declaring one table calls about ten times.
var taggedFieldsByType sync.Map

// taggedFields returns the fields of a struct that have a tag, including promoted ones.
func taggedFields(t reflect.Type) []reflect.StructField {
	if cached, ok := taggedFieldsByType.Load(t); ok {
		return cached.([]reflect.StructField)
	}
	fields := slices.DeleteFunc(reflect.VisibleFields(t), func(field reflect.StructField) bool { return field.Tag == "" })
	taggedFieldsByType.Store(t, fields)
	return fields
}

func fieldsOf(target any) (names []string, fields []optionField) {
	narrowed, narrows := target.(interface{ AcceptsOption(name string) bool })
	value := reflect.Indirect(reflect.ValueOf(target))
	if value.Kind() != reflect.Struct {
		return nil, nil
	}
	for _, field := range taggedFields(value.Type()) {
		aliases := strings.Split(field.Tag.Get("option"), ",")
		if aliases[0] == "" || narrows && !narrowed.AcceptsOption(aliases[0]) {
			continue
		}
		stored := optionField{
			field:      value.FieldByIndex(field.Index),
			allowsZero: field.Tag.Get("zero") == "allowed",
			wholeKeys:  field.Tag.Get("keys") == "whole",
			unit:       field.Tag.Get("unit"),
		}
		for _, name := range aliases {
			names, fields = append(names, name), append(fields, stored)
		}
	}
	return names, fields
}

func (s optionField) put(key, value string) {
	if s.field.IsNil() {
		s.field.Set(reflect.MakeMap(s.field.Type()))
	}
	s.field.SetMapIndex(reflect.ValueOf(key), reflect.ValueOf(value))
}

func (s optionField) set(text string) error {
	if at, ok := s.field.Addr().Interface().(*time.Time); ok {
		var err error
		*at, err = parseTime(text, s.unit)
		return err
	}
	if s.unit == "bytes" {
		bytes, err := ParseSize(text)
		if err != nil {
			return err
		}
		text = strconv.FormatInt(bytes, 10)
	}
	if err := store(s.field, text); err != nil || s.allowsZero || !s.field.IsZero() {
		return err
	}
	if _, validatesItself := s.field.Addr().Interface().(encoding.TextUnmarshaler); validatesItself || s.field.Kind() == reflect.Bool {
		return nil
	}
	if s.field.CanInt() {
		return errors.New("give more than zero")
	}
	return errors.New("give it a value, or leave the option out")
}

func store(field reflect.Value, text string) error {
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	switch target := field.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *time.Duration:
		var err error
		*target, err = ParseDuration(text)
		return err
	}
	switch {
	case field.Kind() == reflect.String:
		field.SetString(text)
	case field.Kind() == reflect.Bool:
		value, err := ParseBool(text)
		field.SetBool(value)
		return err
	case field.CanInt():
		value, err := strconv.ParseInt(strings.TrimSpace(text), 10, field.Type().Bits())
		if err != nil {
			return errors.New("give a whole number")
		}
		field.SetInt(value)
	case field.Type() == reflect.TypeFor[[]string]():
		var items []string
		for item := range strings.SplitSeq(text, ",") {
			item = strings.TrimSpace(item)
			if item != "" {
				items = append(items, item)
			}
		}
		field.Set(reflect.ValueOf(items))
	default:
		return fmt.Errorf("a field of type %s can be set only from Go", field.Type())
	}
	return nil
}

// blamed is an error that one option caused.
type blamed struct {
	name string
	err  *fault.Error
}

func (b blamed) Error() string { return b.err.Error() }
func (b blamed) Unwrap() error { return b.err }

// Blame associates err with the named option, so that Locate can give it that option's position.
func Blame(name string, err *fault.Error) error { return blamed{name, err} }

// Fault is like Blame, but takes any error, and marks it as an error in the query.
func Fault(name string, err error) error {
	cause, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return Blame(name, fault.Invalid(fault.Position{}, "", "%w", err))
	}
	blamed := *cause
	blamed.Invalid = true
	return Blame(name, &blamed)
}

// Locate gives err the position of the option that Blame associated it with, or else the fallback.
func Locate(err error, given []Option, fallback fault.Position) error {
	if b, ok := errors.AsType[blamed](err); ok {
		for _, option := range given {
			if strings.EqualFold(option.Name, b.name) {
				return fault.At(option.Position, err)
			}
		}
	}
	return fault.At(fallback, err)
}
