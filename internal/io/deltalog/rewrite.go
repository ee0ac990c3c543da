package deltalog

import (
	"strconv"
	"time"
)

// Optimization returns the commit info that Spark writes for OPTIMIZE or for an automatic compaction.
func Optimization(automatic bool) Info {
	return Info{Operation: "OPTIMIZE", Parameters: map[string]string{"auto": strconv.FormatBool(automatic)}}
}

// PrimaryKeyParameter is the commit parameter that lists the key of an upsert.
const PrimaryKeyParameter = "primaryKey"

// rewriteTime returns when a commit removed files. It reports false if the commit removed none, or if its
// writer copes with conflicts by itself, as an automatic compaction and an upserting sink do.
func (c *Commit) rewriteTime() (at time.Time, rewrites bool) {
	for _, a := range c.Actions {
		switch {
		case a.Info != nil && a.Info.survivesConflicts():
			return time.Time{}, false
		case a.Remove != nil:
			at, rewrites = time.UnixMilli(a.Remove.DeletionTimestamp), true
		}
	}
	return at, rewrites
}

func (i *Info) survivesConflicts() bool {
	switch parameters := i.Parameters.(type) {
	case map[string]string: // as it was written
		return parameters["auto"] == "true" || parameters[PrimaryKeyParameter] != ""
	case map[string]any: // as it was read
		return parameters["auto"] == "true" || parameters["auto"] == true || parameters[PrimaryKeyParameter] != nil
	}
	return false
}
