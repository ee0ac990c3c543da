package submit

import "strings"

// A connector describes Spark's equivalent of one of arrowstream's sources or sinks.
type connector struct {
	// format is Spark's name for the connector, if it differs.
	format string
	// same are the options that mean the same on Spark, and tuning those that can be left out. A name may end in *.
	same, tuning string
	// defaults holds arrowstream's default values for options whose defaults differ on Spark.
	defaults map[string]text
	// module is the Spark module that provides the connector, and needs is a third-party package. Spark ships with neither.
	module, needs string
	// weaker, if set, is the warning about a guarantee that a stream loses on Spark.
	weaker string
	// noStream, if set, means that Spark cannot stream with the connector, and is the remedy.
	noStream string
	// files means a file connector, which takes a schema and, as a sink, keeps its own
	// log. durable means that the sink needs a checkpoint.
	files, durable bool
	// continuous means that the connector supports Spark's continuous trigger.
	continuous bool
}

const (
	listing = `path recursiveFileLookup pathGlobFilter basePath ignoreMissingFiles ignoreCorruptFiles
		maxFilesPerTrigger maxBytesPerTrigger latestFirst cleanSource sourceArchiveDir `
	times   = "dateFormat timestampFormat timestampNTZFormat timeZone "
	parsing = listing + times + "encoding charset lineSep mode columnNameOfCorruptRecord multiLine "
	writing = "path compression partitionBy maxRecordsPerFile "

	kafkaModule  = "spark-sql-kafka-0-10"
	deltaPackage = "io.delta:delta-spark, with spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension " +
		"and spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog"
	jdbcPackage = "org.postgresql:postgresql"
	sparkLog    = "on Spark, only a reader that follows the folder's _spark_metadata sees each row once"
)

var sourceConnectors = map[string]connector{
	"parquet": {files: true, same: listing + "mergeSchema"},
	"avro":    {files: true, same: listing, module: "spark-avro"},
	"text":    {files: true, same: listing + "lineSep wholetext", tuning: "dialect mode"},
	"json": {files: true, tuning: "dialect", same: parsing + `primitivesAsString allowComments allowUnquotedFieldNames allowNumericLeadingZeros
		allowUnquotedControlChars allowBackslashEscapingAnyCharacter allowSingleQuotes allowNonNumericNumbers`},
	"csv": {files: true, tuning: "dialect", same: parsing + `inferSchema header enforceSchema sep delimiter
		quote escape comment nullValue emptyValue
		nanValue positiveInf negativeInf ignoreLeadingWhiteSpace ignoreTrailingWhiteSpace`},
	"delta": {needs: deltaPackage, same: `path versionAsOf timestampAsOf startingVersion startingTimestamp
		maxFilesPerTrigger maxBytesPerTrigger
		ignoreDeletes skipChangeCommits ignoreChanges readChangeFeed readChangeData endingVersion endingTimestamp`},
	"kafka": {module: kafkaModule, continuous: true, tuning: "kafka.group.id", defaults: kafkaDefaults, same: `kafka.*
		subscribe subscribePattern assign
		startingOffsets startingOffsetsByTimestamp startingTimestamp startingOffsetsByTimestampStrategy
		endingOffsets endingOffsetsByTimestamp endingTimestamp
		maxOffsetsPerTrigger minOffsetsPerTrigger maxTriggerDelay minPartitions maxRecordsPerPartition failOnDataLoss includeHeaders`},
	"rate":             {continuous: true, same: "rowsPerSecond rampUpTime numPartitions"},
	"rate-micro-batch": {same: "rowsPerBatch startTimestamp advanceMillisPerBatch numPartitions"},
	"socket": {
		same:   "host port includeTimestamp",
		weaker: "Spark's socket source loses its lines in a failure, and does not connect again",
	},
	"postgres": jdbcSource,
	"jdbc":     jdbcSource,
}

var sinkConnectors = map[string]connector{
	"parquet": {files: true, durable: true, weaker: sparkLog, same: writing},
	"avro":    {files: true, durable: true, weaker: sparkLog, same: writing + "recordName recordNamespace", module: "spark-avro"},
	"text":    {files: true, durable: true, weaker: sparkLog, same: writing + "lineSep"},
	"json": {
		files:    true,
		durable:  true,
		weaker:   sparkLog,
		same:     writing + times + "lineSep encoding charset ignoreNullFields",
		defaults: textDefaults,
	},
	"csv": {files: true, durable: true, weaker: sparkLog, defaults: textDefaults, same: writing + times + `lineSep encoding charset
		header sep delimiter
		quote escape quoteAll nullValue ignoreLeadingWhiteSpace ignoreTrailingWhiteSpace`},
	"delta": {needs: deltaPackage, durable: true, same: writing + "mergeSchema txnAppId txnVersion userMetadata", tuning: "autoCompact"},
	"kafka": {module: kafkaModule, durable: true, continuous: true, same: "kafka.* topic",
		tuning: "atLeastOnce markTopic transactionalIdPrefix", weaker: "Spark writes to Kafka at least once, so a failure may repeat rows"},
	"console":  {continuous: true, same: "numRows truncate"},
	"noop":     {continuous: true},
	"postgres": jdbcSink,
	"jdbc":     jdbcSink,
}

// kafkaDefaults keep aborted records out.
var kafkaDefaults = map[string]text{"kafka.isolation.level": "read_committed"}

// textDefaults keep a timestamp's microseconds and, in CSV, the spaces around a field.
var textDefaults = map[string]text{
	"timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
	"ignoreLeadingWhiteSpace": "false", "ignoreTrailingWhiteSpace": "false",
}

var (
	jdbcDriver = map[string]text{"driver": "org.postgresql.Driver"}
	jdbcSource = connector{format: "jdbc", needs: jdbcPackage, defaults: jdbcDriver, noStream: "read the table without STREAM",
		same: "url user password dbtable query driver fetchsize numPartitions partitionColumn lowerBound upperBound"}
	jdbcSink = connector{format: "jdbc", needs: jdbcPackage, defaults: jdbcDriver,
		noStream: "write to Kafka or Delta, and load PostgreSQL from there with arrowstream run",
		same:     "url user password dbtable driver batchsize numPartitions isolationLevel"}
)

// storePackages are by the scheme of an address.
var storePackages = map[string]string{
	"s3": "org.apache.hadoop:hadoop-aws", "s3a": "org.apache.hadoop:hadoop-aws", "gs": "com.google.cloud.bigdataoss:gcs-connector",
	"abfs": "org.apache.hadoop:hadoop-azure", "abfss": "org.apache.hadoop:hadoop-azure", "wasbs": "org.apache.hadoop:hadoop-azure",
}

// queryOptions are the options that every sink table has, on Spark too.
const queryOptions = " outputMode checkpointLocation asyncProgressTrackingEnabled asyncProgressTrackingCheckpointIntervalMs"

// addressOptions hold a path or a store's address.
const addressOptions = "path basePath sourceArchiveDir checkpointLocation"

// remedies holds a hint for each option that only arrowstream has, by its name in
// lower case. It takes precedence over names that end in *.
var remedies = map[string]string{
	"kafka.sasl.username":     "give kafka.sasl.jaas.config",
	"kafka.sasl.password":     "give kafka.sasl.jaas.config",
	"startinggroup":           "give the group's offsets as startingOffsets",
	"startingsparkcheckpoint": "give that checkpoint as the sink table's checkpointLocation, or its offsets as startingOffsets",
	"laterowstable":           "remove it: Spark drops late rows, and only counts them",
	"badrecordspath":          "declare the column _corrupt_record",
	"rescueddatacolumn":       "declare the column _corrupt_record",
	"schemahints":             "declare the columns",
	"schemaevolutionmode":     "declare the columns",
	"refreshinterval":         "make it a Delta table, which Spark reads anew for each batch",
	"shared":                  "write to a folder of the stream's own, or to a Delta table",
	"replacewhere":            "give the script to arrowstream run: a submitted INSERT only adds rows",
	"primarykey":              "append the rows: Spark does not upsert",
}

// listed reports whether a name is in a space-separated list of options, ignoring case. An entry that ends in * is a prefix.
func listed(list, name string) bool {
	name = strings.ToLower(name)
	for known := range strings.FieldsSeq(strings.ToLower(list)) {
		if prefix, isFamily := strings.CutSuffix(known, "*"); name == known || isFamily && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}
