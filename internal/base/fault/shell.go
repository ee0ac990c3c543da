package fault

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./:@+,][\w./:@+,=-]*$`)

// ShellWord quotes a path as one argument of a shell command that a hint suggests.
func ShellWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if plainWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// RollbackCommand returns the command that rolls a checkpoint back to a batch.
func RollbackCommand(checkpoint string, batch int64) string {
	return fmt.Sprintf("arrowstream checkpoint rollback %s --to %d", ShellWord(cmp.Or(checkpoint, "DIR")), batch)
}
