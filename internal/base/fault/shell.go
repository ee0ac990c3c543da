package fault

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./:@+,][\w./:@+,=-]*$`)

// ShellWord spells a path as one argument of a command that a hint offers.
func ShellWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if plainWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// RollbackCommand returns the command that takes a checkpoint back to a batch.
func RollbackCommand(checkpoint string, batch int64) string {
	return fmt.Sprintf("arrowstream checkpoint rollback %s --to %d", ShellWord(cmp.Or(checkpoint, "DIR")), batch)
}
