package functions

import "testing"

func TestFromJSON(t *testing.T) {
	const pair = `=string: "a INT, b STRING"`
	option := func(name, value string) string {
		return `=map<string,string>: [{"key": "` + name + `", "value": "` + value + `"}]`
	}
	checkExamples(t, ansiMode, []example{
		{"from_json", of(`string: "{\"a\":\"x\",\"b\":[1.50, {}]}", "{\"a\":1,", " ", null`, pair),
			`struct<a:int,b:string>: {"a":null,"b":"[1.5,{}]"}, {"a":null,"b":null}, null, null`},
		{"from_json", of(`string: "x", "{\"a\":1}"`, `=string: "_corrupt_record STRING, a INT"`),
			`struct<_corrupt_record:string,a:int>: {"_corrupt_record":"x","a":null}, {"_corrupt_record":null,"a":1}`},
		{"from_json", of(`string: "[1,2]", "[1,\"x\"]", "x"`, `=string: "array<int>"`), `array<int>: [1,2], null, null`},
		{"from_json", of(`string: "{\"a\":1}"`, `=string: "array<struct<a:int>>"`), `array<struct<a:int>>: [{"a":1}]`},
		{"from_json", of(`string: "{\"a\":/* c */ 1} // d"`, pair, option("allowComments", "true")), `struct<a:int,b:string>: {"a":1,"b":null}`},
		{"from_json", of(`string: "{a:1}"`, pair, option("allowUnquotedFieldNames", "true")), `struct<a:int,b:string>: {"a":1,"b":null}`},
		{"from_json", of(`string: "{"`, pair, option("mode", "failfast")), "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION"},
		{"from_json", of(`string: "{}"`, pair, option("mode", "DROPMALFORMED")), "PARSE_MODE_UNSUPPORTED"},
		{"from_json", of(`string: "{}"`, pair, option("mood", "x")), "INVALID_OPTIONS"},
		{"from_json", of(`string: "1"`, `=string: "int"`), "DATATYPE_MISMATCH.INVALID_JSON_SCHEMA"},
		{"from_json", of(`string: "{}"`, `=string: "map<int,int>"`), "DATATYPE_MISMATCH.INVALID_JSON_MAP_KEY_TYPE"},
	})
}
