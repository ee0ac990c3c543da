package session

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/sinks"
)

// writeSettings are the settings that stand for an option of every sink that has it, by their names in lower case.
var writeSettings = map[string]string{
	"spark.sql.sources.partitionoverwritemode":       "partitionOverwriteMode",
	"spark.databricks.delta.write.txnappid":          "txnAppId",
	"spark.databricks.delta.write.txnversion":        "txnVersion",
	"spark.databricks.delta.commitinfo.usermetadata": "userMetadata",
}

func isWriteSetting(key string) bool { return writeSettings[strings.ToLower(key)] != "" }

// setWriteOption records one of the writeSettings. An empty value unsets it. The sink validates the value when it is used.
func (s *Session) setWriteOption(key, value string, at fault.Position) {
	name := writeSettings[strings.ToLower(key)]
	// The slice is replaced and never changed, since a fork of the session may share it.
	s.writeOptions = slices.DeleteFunc(slices.Clone(s.writeOptions), func(o options.Option) bool { return o.Name == name })
	if value != "" {
		s.writeOptions = append(s.writeOptions, options.Option{Name: name, Value: value, Position: at})
	}
}

// withWriteSettings returns a copy of a table whose sink also has the session's write options. The table's own options take precedence.
func (s *Session) withWriteSettings(t *table) (*table, error) {
	applicable := slices.DeleteFunc(slices.Clone(s.writeOptions), func(setting options.Option) bool {
		isSame := func(own options.Option) bool { return strings.EqualFold(own.Name, setting.Name) }
		return !containsFold(options.Names(t.sink), setting.Name) || slices.ContainsFunc(t.options, isSame)
	})
	if len(applicable) == 0 {
		return t, s.checkOptionsHoldNoSecrets(t)
	}
	original := reflect.Indirect(reflect.ValueOf(t.sink))
	sink := reflect.New(original.Type())
	sink.Elem().Set(original)
	configured := *t
	configured.sink, configured.options = sink.Interface().(sinks.Sink), slices.Concat(t.options, applicable)
	return &configured, cmp.Or(s.checkOptionsHoldNoSecrets(&configured), options.Decode(configured.sink, applicable))
}
