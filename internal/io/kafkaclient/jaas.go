package kafkaclient

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

const jaasProperty = "sasl.jaas.config"

// A JAAS entry is a class, a flag, and keys with values, which may be quoted.
const jaasPair = `([\w.$-]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s"';]+)`

var (
	jaasEntry   = regexp.MustCompile(`^([\w.$]+)\s+(?i:required|requisite|sufficient|optional)((?:\s+` + jaasPair + `)*)\s*;?$`)
	jaasPairs   = regexp.MustCompile(jaasPair)
	jaasEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`, `\n`, "\n", `\r`, "\r", `\t`, "\t")
	// continuation ends each line but the last of a value that was pasted from a properties file.
	continuation = regexp.MustCompile(`\\\r?\n`)
)

// jaas returns the key-value pairs in sasl.jaas.config. The login module must have the given class name, in any
// Java package, and each key must match one of the given patterns. Errors quote nothing from the entry, because a
// misplaced quote can turn any part of it into a piece of the password.
func (p *properties) jaas(module string, keys ...string) map[string]string {
	text := p.text(jaasProperty)
	if text == "" {
		return nil
	}
	entry := jaasEntry.FindStringSubmatch(continuation.ReplaceAllString(text, " "))
	if entry == nil || !strings.HasSuffix("."+entry[1], "."+module) {
		p.refuse(jaasProperty, "is not one entry for the "+module+" that kafka.sasl.mechanism needs",
			"write it as: "+module+` required `+keys[0]+`="..." `+keys[1]+`="...";`)
		return nil
	}
	values := map[string]string{}
	for _, pair := range jaasPairs.FindAllStringSubmatch(entry[2], -1) {
		key, value := pair[1], pair[2]
		if value[0] == '"' || value[0] == '\'' {
			value = jaasEscapes.Replace(value[1 : len(value)-1])
		}
		values[key] = value
		// Only Kerberos uses serviceName, but entries for other mechanisms often have it.
		if key != "serviceName" && !matchesAny(keys, key) {
			p.refuse(jaasProperty, "has a key that is not supported", "the keys are "+strings.Join(keys, ", "))
		}
	}
	return values
}

func matchesAny(patterns []string, key string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, key) // the patterns are valid constants
		return matches
	})
}
