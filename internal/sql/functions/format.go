package functions

func formatFunctions() []function {
	return []function{
		{"format_string printf", "format[, expr, ...]", "Prints values by a format of Java's, such as '%-8s %,.2f'.", bindFormatString},
		{"format_number", "expr, places", "Prints a number with commas, rounded half to even to so many places, or by a pattern such as '$#,##0.00'.", bindFormatNumber},
		{"to_char to_varchar", "expr, format", "Prints a number by a format such as 'S$9,999.99', a time by a pattern, or a binary as hex, base64 or utf-8.", bindToChar},
		{"to_number", "str, format", "The decimal that a string spells in a format of to_char.", bindToNumber},
		{"try_to_number", "str, format", "Like to_number, but NULL for malformed input.", trying(bindToNumber)},
	}
}
