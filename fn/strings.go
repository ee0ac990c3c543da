package fn

// Upper converts a string to upper case.
func Upper(text Column) Column { return builtIn("upper", text) }

// Lower converts a string to lower case.
func Lower(text Column) Column { return builtIn("lower", text) }

// InitCap capitalizes the first letter of each word.
func InitCap(text Column) Column { return builtIn("initcap", text) }

// Length counts a string's characters or a binary's bytes.
func Length(text Column) Column { return builtIn("length", text) }

// Concat joins strings, binaries or arrays. It is NULL if any part is.
func Concat(parts ...any) Column { return builtIn("concat", parts...) }

// ConcatWS joins strings with a separator, skipping NULLs.
func ConcatWS(separator string, parts ...any) Column {
	return builtIn("concat_ws", append([]any{separator}, parts...)...)
}

// Substring is the characters from a position, counted from 1, or from the end if negative.
func Substring(text Column, position, length any) Column {
	return builtIn("substring", text, position, length)
}

// Split splits a string at each match of a regular expression.
func Split(text Column, pattern string) Column { return builtIn("split", text, pattern) }

// SplitPart is one piece between delimiters, counted from 1, or from the end if negative.
func SplitPart(text Column, delimiter string, part int) Column {
	return builtIn("split_part", text, delimiter, part)
}

// Trim removes spaces from both ends.
func Trim(text Column) Column { return builtIn("trim", text) }

// LTrim removes spaces from the start.
func LTrim(text Column) Column { return builtIn("ltrim", text) }

// RTrim removes spaces from the end.
func RTrim(text Column) Column { return builtIn("rtrim", text) }

// LPad pads a string on the left to a length, or truncates it to that length.
func LPad(text Column, length int, pad string) Column { return builtIn("lpad", text, length, pad) }

// RPad pads a string on the right to a length, or truncates it to that length.
func RPad(text Column, length int, pad string) Column { return builtIn("rpad", text, length, pad) }

// Replace replaces each occurrence of search.
func Replace(text Column, search, replacement any) Column {
	return builtIn("replace", text, search, replacement)
}

// Instr is the position at which part first occurs, counted from 1, or else 0.
func Instr(text Column, part any) Column { return builtIn("instr", text, part) }

// Contains tests whether part occurs in a string.
func Contains(text Column, part any) Column { return builtIn("contains", text, part) }

// StartsWith tests for a prefix.
func StartsWith(text Column, prefix any) Column { return builtIn("startswith", text, prefix) }

// EndsWith tests for a suffix.
func EndsWith(text Column, suffix any) Column { return builtIn("endswith", text, suffix) }

// RegexpExtract is a group of the first match, or an empty string.
func RegexpExtract(text Column, pattern string, group int) Column {
	return builtIn("regexp_extract", text, pattern, group)
}

// RegexpReplace replaces each match. In the replacement, $1 is a group.
func RegexpReplace(text Column, pattern, replacement string) Column {
	return builtIn("regexp_replace", text, pattern, replacement)
}

// FormatString formats values with a Java format string, such as "%s: %,.2f".
func FormatString(format string, values ...any) Column {
	return builtIn("format_string", append([]any{format}, values...)...)
}

// FormatNumber formats a number with thousands separators and the given number of decimal places.
func FormatNumber(c Column, places int) Column { return builtIn("format_number", c, places) }

// Base64 encodes bytes in base 64.
func Base64(bytes Column) Column { return builtIn("base64", bytes) }

// Unbase64 is the inverse of Base64.
func Unbase64(text Column) Column { return builtIn("unbase64", text) }

// MD5 is the MD5 digest, in hexadecimal.
func MD5(bytes Column) Column { return builtIn("md5", bytes) }

// SHA2 is the SHA-2 digest of 224, 256, 384 or 512 bits, in hexadecimal.
func SHA2(bytes Column, bits int) Column { return builtIn("sha2", bytes, bits) }

// ParseURL is a part of a URL, such as "HOST", "PATH" or "QUERY".
func ParseURL(url Column, part string) Column { return builtIn("parse_url", url, part) }

// FromJSON parses JSON text into a struct with the given columns, such as "id INT, ts TIMESTAMP".
func FromJSON(text Column, schema string) Column { return builtIn("from_json", text, schema) }

// ToJSON formats a struct, array or map as JSON.
func ToJSON(value Column) Column { return builtIn("to_json", value) }

// FromAvro decodes Avro data that was written with a schema, given as JSON. For options, use Call.
func FromAvro(data Column, schema string) Column { return builtIn("from_avro", data, schema) }

// FromProtobuf decodes a message. The descriptor is the path of a descriptor set or of a .proto file,
// or the text of the latter. For options, use Call.
func FromProtobuf(data Column, message, descriptor string) Column {
	return builtIn("from_protobuf", data, message, descriptor)
}

// ToProtobuf encodes a struct as a message. The descriptor is as for FromProtobuf.
func ToProtobuf(value Column, message, descriptor string) Column {
	return builtIn("to_protobuf", value, message, descriptor)
}

// ToAvro encodes a value in a schema, given as JSON. For options, use Call.
func ToAvro(value Column, schema string) Column { return builtIn("to_avro", value, schema) }

// GetJSONObject is the text at a path such as "$.items[0].name", or NULL.
func GetJSONObject(text Column, path string) Column { return builtIn("get_json_object", text, path) }

// FromCSV parses a CSV record into a struct with the given columns.
func FromCSV(text Column, schema string) Column { return builtIn("from_csv", text, schema) }

// ToCSV formats a struct as a CSV record.
func ToCSV(value Column) Column { return builtIn("to_csv", value) }
