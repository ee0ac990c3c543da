package options

// onlyInSpark holds a hint for each common Spark option that a connector may lack, by its name in lower case. Such a name is
// reported as unsupported, and not as a typo.
var onlyInSpark = map[string]string{
	"chartoescapequoteescaping":       "leave it out: inside quotes, the escape character escapes itself",
	"cloudfiles.allowoverwrites":      "give each file a new name",
	"cloudfiles.includeexistingfiles": "move the files that are not wanted out of the folder",
	"cloudfiles.usenotifications":     "leave it out: the folder is listed",
	"dropfieldifallnull":              "declare the columns",
	"fetchoffset.numretries":          "say how long requests are repeated with kafka.default.api.timeout.ms",
	"fetchoffset.retryintervalms":     "say how long requests are repeated with kafka.default.api.timeout.ms",
	"filenameonly":                    "leave it out: a file is known by its path in the table's folder",
	"groupidprefix":                   "leave it out: no group is joined, and kafka.group.id names one to commit to",
	"infertimestamp":                  "name such columns in schemaHints",
	"kafkaconsumer.polltimeoutms":     "say how long requests are repeated with kafka.default.api.timeout.ms",
	"locale":                          "set decimalSeparator; the names of months and days are English",
	"maxcharspercolumn":               "leave it out: a record may have up to 64 MiB",
	"maxcolumns":                      "leave it out: up to 20,480 columns are inferred",
	"maxfileage":                      "leave it out: a file is read however old it is",
	"modifiedafter":                   "filter by _metadata.file_modification_time, which skips the other files",
	"modifiedbefore":                  "filter by _metadata.file_modification_time, which skips the other files",
	"preferdate":                      "name such columns in schemaHints",
	"prefersdecimal":                  "name such columns in schemaHints",
	"readchangefeed":                  "only a Delta table has a change data feed",
	"samplingratio":                   "declare the columns, to spare reading every file",
	"unescapedquotehandling":          "leave it out: a field with a stray quote is taken as it is written",
}
