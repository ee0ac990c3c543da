package functions

func formatFunctions() []function {
	return []function{
		{"format_string printf", "format[, expr, ...]", "Formats values with a Java format string, such as '%-8s %,.2f'.", bindFormatString},
		{"format_number", "expr, places",
			"Formats a number with commas, rounded half to even to `places` decimals, or with a pattern such as '$#,##0.00'.", bindFormatNumber},
		{"to_char to_varchar", "expr, format",
			"Formats a number with a format such as 'S$9,999.99', a time with a pattern, or a binary as hex, base64 or utf-8.", bindToChar},
		{"to_number", "str, format", "Parses a string as a decimal, with a number format like those of to_char.", bindToNumber},
		{"try_to_number", "str, format", "Like to_number, but NULL for malformed input.", tryVariant(bindToNumber)},
	}
}
