package functions

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash/crc32"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func encodingFunctions() []function {
	str, bin := types.String, types.Binary
	return []function{
		{"base64", "bin", "Encodes bytes in base 64, in lines of 76 characters.", ofBytes(str, neverFails, lift1(toBase64))},
		{"unbase64", "str", "Decodes a base 64 string to bytes.", scalar(bin, alwaysFails, lift1(fromBase64), str)},
		{"hex", "expr", "Formats an integer, or the bytes of a string or binary, in hexadecimal.", bindHex},
		{"unhex", "str", "Decodes a hexadecimal string to bytes. Malformed input gives NULL.", scalar(bin, neverFails, lift1(fromHex), str)},
		{"url_encode", "str", "Encodes a string in the format application/x-www-form-urlencoded.", scalar(str, neverFails, lift1(toURL), str)},
		{"url_decode", "str", "Decodes a string in the format application/x-www-form-urlencoded.", scalar(str, alwaysFails, lift1(fromURL), str)},
		{"try_url_decode", "str", "Like url_decode, but NULL for malformed input.", scalar(str, neverFails, lift1(fromURL), str)},
		{"parse_url", "url, part[, key]",
			"A URL's HOST, PATH, QUERY, REF, PROTOCOL, FILE, AUTHORITY or USERINFO, or the value of a key in its QUERY.", bindParseURL},
		{"try_parse_url", "url, part[, key]", "Like parse_url, but NULL for malformed input.", tryVariant(bindParseURL)},
		{"encode", "str, charset", "Encodes a string in US-ASCII, ISO-8859-1, UTF-8, UTF-16BE, UTF-16LE, UTF-16 or UTF-32.",
			charsetFunction(str, bin, charset.encode)},
		{"decode", "expr, arg[, ...]",
			"With a binary and a character set, the inverse of encode. With more arguments, it compares `expr` with each search value " +
				"and gives the result that follows the first equal one, or else an optional last default.",
			bindDecode},
		{"to_binary", "str[, format]", "Converts a string to bytes. The format is hex (the default), base64 or utf-8.", bindToBinary},
		{"try_to_binary", "str[, format]", "Like to_binary, but NULL for malformed input.", tryVariant(bindToBinary)},
		{"is_valid_utf8", "str", "Whether the string is valid UTF-8.", scalar(types.Boolean, neverFails, pure1(utf8.ValidString), str)},
		{"make_valid_utf8", "str", "Replaces each invalid UTF-8 sequence with U+FFFD.", scalar(str, neverFails, lift1(repairUTF8), str)},
		{"validate_utf8", "str", "The string itself. It is an error if the string is not valid UTF-8.",
			scalar(str, alwaysFails, lift1(validUTF8), str)},
		{"try_validate_utf8", "str", "The string itself, or NULL if it is not valid UTF-8.", scalar(str, neverFails, lift1(validUTF8), str)},
		{"md5", "bin", "The MD5 digest, in hexadecimal.", ofBytes(str, neverFails, lift1(func(c *rowState, s string) string {
			sum := md5.Sum(bytesOf(s))
			return c.digest(sum[:])
		}))},
		{"sha1 sha", "bin", "The SHA-1 digest, in hexadecimal.", ofBytes(str, neverFails, lift1(func(c *rowState, s string) string {
			sum := sha1.Sum(bytesOf(s))
			return c.digest(sum[:])
		}))},
		{"sha2", "bin, bits", "The SHA-2 digest, in hexadecimal. `bits` is 224, 256, 384 or 512, and 0 means 256.",
			ofBytes(str, neverFails, lift2(sha2))},
		{"hash", "expr[, ...]", "Spark's 32-bit Murmur3 hash of the values. It is never NULL.", murmur3.binding(types.Int)},
		{"xxhash64", "expr[, ...]", "Spark's 64-bit xxHash of the values. It is never NULL.", xxh64.binding(types.Long)},
		{"crc32", "bin", "The CRC-32 checksum, as a bigint.", ofBytes(types.Long, neverFails, pure1(func(s string) int64 {
			return int64(crc32.ChecksumIEEE(bytesOf(s)))
		}))},
	}
}

// ofBytes binds a function whose first argument is a binary, and whose second, if it has one, is an int.
func ofBytes(result *types.Type, p failurePolicy, l loop) binding {
	return scalar(result, p, l, types.Binary, types.Int)
}

// bytesOf returns the bytes of a string without copying them. They must not be changed.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func (c *rowState) digest(sum []byte) string { return c.keep(hex.AppendEncode(c.buffer(), sum)) }

func sha2(c *rowState, s string, size int32) string {
	switch size {
	case 224:
		sum := sha256.Sum224(bytesOf(s))
		return c.digest(sum[:])
	case 0, 256:
		sum := sha256.Sum256(bytesOf(s))
		return c.digest(sum[:])
	case 384:
		sum := sha512.Sum384(bytesOf(s))
		return c.digest(sum[:])
	case 512:
		sum := sha512.Sum512(bytesOf(s))
		return c.digest(sum[:])
	}
	c.null = true
	return ""
}

func toBase64(c *rowState, s string) string {
	const bytesPerLine = 57
	buf := c.buffer()
	for ; len(s) > bytesPerLine; s = s[bytesPerLine:] {
		buf = append(base64.StdEncoding.AppendEncode(buf, bytesOf(s[:bytesPerLine])), "\r\n"...)
	}
	return c.keep(base64.StdEncoding.AppendEncode(buf, bytesOf(s)))
}

// fromBase64 skips characters outside the alphabet, as Java's MIME decoder does.
func fromBase64(c *rowState, s string) string {
	buf := c.buffer()
	for _, char := range bytesOf(s) {
		if isAlphanumeric(char) || char == '+' || char == '/' {
			buf = append(buf, char)
		}
	}
	digits := len(buf)
	buf, err := base64.RawStdEncoding.AppendDecode(buf, buf)
	if err != nil {
		c.fail("CONVERSION_INVALID_INPUT", "%.*q is not in base 64", quotedLength, s)
	}
	return c.keep(buf)[digits:]
}

func bindHex(c *call) expr.Expr {
	upperCase := func(c *rowState, buf []byte) string {
		flipCase(buf, buf, 'a')
		return c.keep(buf)
	}
	if c.typeOf(0).IsNumeric() {
		c.want(types.Long)
		return c.lifted(types.String, neverFails, lift1(func(c *rowState, n int64) string {
			return upperCase(c, strconv.AppendUint(c.buffer(), uint64(n), 16))
		}))
	}
	c.want(types.String)
	return c.lifted(types.String, neverFails, lift1(func(c *rowState, s string) string {
		return upperCase(c, hex.AppendEncode(c.buffer(), bytesOf(s)))
	}))
}

func fromHex(c *rowState, s string) string {
	digits := append(append(c.buffer(), "0"[:len(s)%2]...), s...)
	buf, err := hex.AppendDecode(digits, digits)
	c.nullIf(err != nil)
	return c.keep(buf)[len(digits):]
}

func toURL(c *rowState, s string) string {
	const digits = "0123456789ABCDEF"
	buf := c.buffer()
	for _, char := range bytesOf(s) {
		switch {
		case isAlphanumeric(char) || strings.IndexByte("-_.*", char) >= 0:
			buf = append(buf, char)
		case char == ' ':
			buf = append(buf, '+')
		default:
			buf = append(buf, '%', digits[char>>4], digits[char&15])
		}
	}
	return c.keep(buf)
}

func fromURL(c *rowState, s string) string {
	decoded, err := url.QueryUnescape(s)
	if err != nil {
		c.fail("CANNOT_DECODE_URL", "in %.*q, each %% must be followed by two hexadecimal digits", quotedLength, s)
	}
	return strings.ToValidUTF8(decoded, string(utf8.RuneError))
}

func isAlphanumeric(char byte) bool {
	return 'a' <= char|0x20 && char|0x20 <= 'z' || '0' <= char && char <= '9'
}
