// Package sparkconf lists the Spark settings that change results and are not implemented, so that none is silently ignored.
package sparkconf

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A fixedSetting is a Spark setting that changes results, and whose value cannot be changed here.
type fixedSetting struct {
	// key may end in *, and then matches all settings with that prefix.
	key string
	// values are the values, separated by spaces, with which Spark gives the same results as we do.
	values string
	// instead, if set, is another way to achieve what the setting does.
	instead string
}

// fixedSettings is searched in order. When one of them is implemented, it moves to the engine's settings.
var fixedSettings = []fixedSetting{
	{"spark.sql.ansi.doubleQuotedIdentifiers", "false", "write names in backquotes"},
	{"spark.sql.ansi.enforceReservedKeywords", "false", ""},
	{"spark.sql.ansi.relationPrecedence", "false", "put brackets around the joins"},
	{"spark.sql.avro.datetimeRebaseModeInRead", "CORRECTED EXCEPTION", ""},
	{"spark.sql.avro.datetimeRebaseModeInWrite", "CORRECTED EXCEPTION", ""},
	{"spark.sql.binaryOutputStyle", "HEX_DISCRETE", "convert the column with hex or base64"},
	{"spark.sql.caseSensitive", "false", "give the columns names that differ in more than case"},
	{"spark.sql.charAsVarchar", "false", "declare the column as STRING"},
	{"spark.sql.chunkBase64String.enabled", "true", ""},
	{"spark.sql.columnNameOfCorruptRecord", "_corrupt_record", "give the table the option columnNameOfCorruptRecord"},
	{"spark.sql.csv.parser.columnPruning.enabled", "true", ""},
	{"spark.sql.decimalOperations.allowPrecisionLoss", "true", "cast the operands to the precision that you need"},
	{"spark.sql.files.ignoreCorruptFiles", "false", "give the table the option ignoreCorruptFiles"},
	{"spark.sql.files.ignoreInvalidPartitionPaths", "false", "choose the folders with a pattern"},
	{"spark.sql.files.ignoreMissingFiles", "false", "give the table the option ignoreMissingFiles"},
	{"spark.sql.files.supportSecondOffsetFormat", "true", ""},
	{"spark.sql.function.concatBinaryAsString", "false", "cast the result to STRING"},
	{"spark.sql.function.eltOutputAsString", "false", "cast the result to STRING"},
	{"spark.sql.groupByAliases", "true", ""},
	{"spark.sql.groupByOrdinal", "true", ""},
	{"spark.sql.icu.caseMappings.enabled", "true", ""},
	{"spark.sql.json.enableExactStringParsing", "true", ""},
	{"spark.sql.json.enablePartialResults", "true", ""},
	{"spark.sql.jsonGenerator.ignoreNullFields", "true", "use the option ignoreNullFields"},
	{"spark.sql.lateralColumnAlias.enableImplicitResolution", "true", ""},
	{"spark.sql.legacy.csv.enableDateTimeParsingFallback", "", "give the table the options dateFormat and timestampFormat"},
	{"spark.sql.legacy.ctePrecedencePolicy", "CORRECTED EXCEPTION", ""},
	{"spark.sql.legacy.execution.pandas.groupedMap.assignColumnsByName", "true", ""},
	{"spark.sql.legacy.followThreeValuedLogicInArrayExists", "true", "write coalesce(exists(...), false)"},
	{"spark.sql.legacy.histogramNumericPropagateInputType", "true", ""},
	{"spark.sql.legacy.json.enableDateTimeParsingFallback", "", "give the table the options dateFormat and timestampFormat"},
	{"spark.sql.legacy.literal.pickMinimumPrecision", "true", "cast the literal to the precision that you need"},
	{"spark.sql.legacy.replaceDatabricksSparkAvro.enabled", "true false", ""},
	{"spark.sql.legacy.setCommandRejectsSparkCoreConfs", "true false", ""},
	{"spark.sql.legacy.sizeOfNull", "true", "write coalesce(size(x), -1), or use array_size"},
	{"spark.sql.legacy.viewSchemaBindingMode", "true false", ""},
	{"spark.sql.legacy.viewSchemaCompensation", "true false", ""},
	{"spark.sql.mapKeyDedupPolicy", "EXCEPTION", "remove the duplicate keys first"},
	{"spark.sql.optimizer.decorrelateExistsSubqueryLegacyIncorrectCountHandling.enabled", "false", ""},
	{"spark.sql.optimizer.decorrelateSubqueryLegacyIncorrectCountHandling.enabled", "false", ""},
	{"spark.sql.orderByOrdinal", "true", ""},
	{"spark.sql.parquet.binaryAsString", "false", "cast the column to STRING"},
	{"spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED EXCEPTION", ""},
	{"spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED EXCEPTION", ""},
	{"spark.sql.parquet.fieldId.read.enabled", "false", ""},
	{"spark.sql.parquet.inferTimestampNTZ.enabled", "true", "declare the columns"},
	{"spark.sql.parquet.int96AsTimestamp", "true", ""},
	{"spark.sql.parquet.int96RebaseModeInRead", "CORRECTED EXCEPTION", ""},
	{"spark.sql.parquet.int96RebaseModeInWrite", "CORRECTED EXCEPTION", ""},
	{"spark.sql.parquet.int96TimestampConversion", "false", ""},
	{"spark.sql.parquet.mergeSchema", "false", "give the table the option mergeSchema"},
	{"spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS INT96", "truncate the timestamps with date_trunc"},
	{"spark.sql.parser.escapedStringLiterals", "false", "write raw strings, as in r'...'"},
	{"spark.sql.parser.quotedRegexColumnNames", "false", "list the columns"},
	{"spark.sql.preserveCharVarcharTypeInfo", "false", ""},
	{"spark.sql.readSideCharPadding", "true", ""},
	{"spark.sql.retainGroupColumns", "true", ""},
	{"spark.sql.sources.partitionColumnTypeInference.enabled", "true", "declare the columns"},
	{"spark.sql.stableDerivedColumnAlias.enabled", "false", "name the columns with AS"},
	{"spark.sql.storeAssignmentPolicy", "ANSI", "cast the values in the query"},
	{"spark.sql.streaming.checkpointLocation", "", "use --checkpoint, or the table's option checkpointLocation"},
	{"spark.sql.streaming.fileStreamSink.ignoreMetadata", "false", "give the files as a pattern, such as out/*"},
	{"spark.sql.streaming.flatMapGroupsWithState.skipEmittingInitialStateKeys", "false", ""},
	{"spark.sql.streaming.statefulOperator.allowMultiple", "true", ""},
	{"spark.sql.streaming.statefulOperator.checkCorrectness.enabled", "true", ""},
	{"spark.sql.timestampType", "TIMESTAMP_LTZ", "write TIMESTAMP_NTZ where you mean it"},
	{"spark.sql.variable.substitute", "true", "write \\${ for the characters themselves"},
	{"spark.sql.variant.allowDuplicateKeys", "false", "parse such documents with from_json and a schema"},
	{"spark.databricks.delta.schema.autoMerge.enabled", "false", "give the table the option mergeSchema"},
	{"spark.databricks.delta.withEventTimeOrder.enabled", "false", ""},
	{"spark.databricks.delta.write.txnVersion.autoReset.enabled", "false", "set the version to an empty value after the write"},
	{"spark.sql.legacy.parquet.*", "false CORRECTED EXCEPTION", ""},
	{"spark.sql.legacy.avro.*", "false CORRECTED EXCEPTION", ""},
	{"spark.sql.legacy.*", "false", ""},
}

// Check reports whether a setting is listed. It returns an error for a listed setting unless its value matches our behaviour.
func Check(key, value string) (isListed bool, err error) {
	for _, setting := range fixedSettings {
		prefix, isFamily := strings.CutSuffix(strings.ToLower(setting.key), "*")
		if strings.EqualFold(key, setting.key) || isFamily && strings.HasPrefix(strings.ToLower(key), prefix) {
			return true, setting.check(key, value)
		}
	}
	return false, nil
}

func (s fixedSetting) check(key, value string) error {
	values := strings.Fields(s.values)
	if slices.ContainsFunc(values, func(ours string) bool { return strings.EqualFold(ours, strings.TrimSpace(value)) }) {
		return nil
	}
	hint := "remove it"
	if len(values) > 0 {
		hint += " or set it to " + values[0] + ", if the query can do without"
	}
	if s.instead != "" {
		hint += "; " + s.instead
	}
	return fault.Invalid(fault.Position{}, "UNSUPPORTED_FEATURE",
		"the setting %s = %s is not supported, and ignoring it could give other results than Spark's", key, value).WithHint("%s", hint)
}
