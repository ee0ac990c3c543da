package kafka

import (
	"fmt"
	"regexp"
	"strings"
)

// patterns returns globs that cover what the subscription reads. An assigned partition is written as topic/number.
func (s subscription) patterns() (patterns []string) {
	if s.pattern != nil {
		prefix, _ := regexp.MustCompile(strings.TrimPrefix(s.pattern.String(), "^")).LiteralPrefix()
		return []string{prefix + "*"}
	}
	for _, topic := range s.topics {
		if s.assigned == nil {
			patterns = append(patterns, topic)
		}
		for _, number := range s.assigned[topic] {
			patterns = append(patterns, fmt.Sprint(topic, "/", number))
		}
	}
	return patterns
}
