package functions

import (
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A urlPart is a component of a URL. An absent component differs from an empty one.
type urlPart struct {
	text    string
	present bool
}

// A uri is a URL that has been parsed by the rules of java.net.URI. Its percent escapes are not decoded.
type uri struct{ protocol, authority, userinfo, host, path, query, file, ref urlPart }

func bindParseURL(c *call) expr.Expr {
	c.want(types.String)
	parse := func(c *rowState, s string) uri {
		u, ok := parseURI(s)
		c.nullIf(!ok)
		if !ok && c.raises {
			c.raise(fault.Failed("INVALID_URL", "%.*q is not a URL", quotedLength, s).WithHint("use try_parse_url to get NULL"))
		}
		return u
	}
	if len(c.args) == 2 {
		return c.lifted(types.String, failsIfANSI, lift2(func(c *rowState, s, name string) string {
			part := parse(c, s).part(name)
			c.nullIf(!part.present)
			return part.text
		}))
	}
	return c.lifted(types.String, failsIfANSI, lift3(func(c *rowState, s, name, key string) string {
		if name == "QUERY" {
			for pair := range strings.SplitSeq(parse(c, s).query.text, "&") {
				if rest, ok := strings.CutPrefix(pair, key); ok && strings.HasPrefix(rest, "=") {
					return rest[1:]
				}
			}
		}
		c.null = true
		return ""
	}))
}

func (u uri) part(name string) urlPart {
	switch name {
	case "PROTOCOL":
		return u.protocol
	case "AUTHORITY":
		return u.authority
	case "USERINFO":
		return u.userinfo
	case "HOST":
		return u.host
	case "PATH":
		return u.path
	case "QUERY":
		return u.query
	case "FILE":
		return u.file
	case "REF":
		return u.ref
	}
	return urlPart{}
}

func parseURI(s string) (u uri, ok bool) {
	s, u.ref.text, u.ref.present = strings.Cut(s, "#")
	if !isURIText(s) || !isURIText(u.ref.text) {
		return u, false
	}
	if end := strings.IndexAny(s, ":/?"); end >= 0 && s[end] == ':' {
		u.protocol, s = (urlPart{s[:end], true}), s[end+1:]
		if !isWord(u.protocol.text, "+-.") || u.protocol.text[0] <= '9' {
			return u, false
		}
		if !strings.HasPrefix(s, "/") { // as in mailto:
			return u, s != ""
		}
	}
	if rest, found := strings.CutPrefix(s, "//"); found {
		end := strings.IndexAny(rest, "/?")
		if end < 0 {
			end = len(rest)
		}
		s = rest[end:]
		if rest == "" || !u.setAuthority(rest[:end]) {
			return u, false
		}
	}
	u.file, u.path.present = urlPart{s, true}, true
	u.path.text, u.query.text, u.query.present = strings.Cut(s, "?")
	return u, !strings.ContainsAny(u.path.text, "[]")
}

// setAuthority parses the authority, and reports whether it is valid. The host and
// user stay absent unless it has the form [user@]host[:port].
func (u *uri) setAuthority(authority string) bool {
	u.authority = urlPart{authority, authority != ""}
	user, host, hasUser := strings.Cut(authority, "@")
	if !hasUser {
		user, host = "", user
	}
	if colon := strings.LastIndexByte(host, ':'); colon >= 0 && strings.Trim(host[colon+1:], "0123456789") == "" {
		host = host[:colon]
	}
	if !isHost(host) {
		return !strings.ContainsAny(authority, "[]")
	}
	u.userinfo, u.host = urlPart{user, hasUser}, urlPart{host, true}
	return true
}

func isHost(host string) bool {
	if len(host) > 2 && host[0] == '[' && host[len(host)-1] == ']' {
		address, err := netip.ParseAddr(host[1 : len(host)-1])
		return err == nil && address.Is6()
	}
	labels, last := 0, ""
	for label := range strings.SplitSeq(strings.TrimSuffix(host, "."), ".") {
		labels, last = labels+1, label
		if !isWord(label, "-") || label[len(label)-1] == '-' {
			return false
		}
	}
	if labels == 1 || last[0] > '9' {
		return true
	}
	_, err := netip.ParseAddr(host)
	return err == nil
}

// isWord reports whether s starts with a letter or a digit, and contains only letters, digits and the characters in marks.
func isWord(s, marks string) bool {
	for _, char := range bytesOf(s) {
		if !isAlphanumeric(char) && strings.IndexByte(marks, char) < 0 {
			return false
		}
	}
	return s != "" && isAlphanumeric(s[0])
}

func isURIText(s string) bool {
	const hexDigits = "0123456789abcdefABCDEF"
	for i, r := range s {
		switch {
		case r == '%':
			if len(s) < i+3 || strings.Trim(s[i+1:i+3], hexDigits) != "" {
				return false
			}
		case r >= utf8.RuneSelf:
			if unicode.IsControl(r) || unicode.IsSpace(r) {
				return false
			}
		case !isAlphanumeric(byte(r)) && !strings.ContainsRune("_-!.~'()*,;:$&+=?/[]@", r):
			return false
		}
	}
	return true
}
