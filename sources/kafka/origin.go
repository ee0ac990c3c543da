package kafka

import (
	"fmt"
	"regexp"
	"strings"
)

// patterns returns globs that cover what the subscription reads. A partition is named as if it were a file in its topic.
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
