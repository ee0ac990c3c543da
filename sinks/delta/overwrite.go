package delta

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
)

// Overwriting returns the sink with Overwrite set, and limited to a scope as well as to its ReplaceWhere.
func (s Sink) Overwriting(scope sinks.Scope) sinks.Sink {
	s.Overwrite = true
	s.ReplaceWhere = conjoin(s.ReplaceWhere, scope.Where)
	s.partition = scope.Partition
	return &s
}

// conjoin returns the SQL for both of two conditions, either of which may be empty.
func conjoin(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return "(" + a + "\n) AND (" + b + "\n)" // The line breaks end any comment.
}

func (s Sink) isDynamic() bool { return strings.EqualFold(s.PartitionOverwriteMode, "dynamic") }

// checkOverwrite refuses options that contradict each other, or the kind of query.
func (s Sink) checkOverwrite(request sinks.Request) error {
	switch {
	case s.PartitionOverwriteMode != "" && !s.isDynamic() && !strings.EqualFold(s.PartitionOverwriteMode, "static"):
		return invalid("DELTA_ILLEGAL_OPTION", "partitionOverwriteMode cannot be %q", s.PartitionOverwriteMode).WithHint("give static or dynamic")
	case s.Overwrite && request.Streaming:
		return invalid("", "a stream cannot overwrite the Delta table %s", s.Path).
			WithHint("use INSERT INTO; with the option outputMode set to complete, each micro-batch replaces all the rows")
	case s.ReplaceWhere != "" && !s.Overwrite:
		return invalid("", "replaceWhere says which rows are overwritten, and this query only adds rows").
			WithHint("use INSERT OVERWRITE, or set Overwrite in Go; or remove the option")
	case s.OverwriteSchema && (s.ReplaceWhere != "" || s.partition != nil || s.Overwrite && s.isDynamic()),
		s.OverwriteSchema && !s.Overwrite && request.Mode != sinks.Complete:
		return invalid("", "overwriteSchema would leave the rows of %s without their columns, unless they are replaced too", s.Path).
			WithHint("overwrite the whole table, or set outputMode to complete, or use mergeSchema")
	}
	return nil
}

// An overwriter writes the one batch of a query whose rows replace some or all of the table's.
//
// It is a transaction on the version that it has opened, so it never removes rows that its query could not have seen.
type overwriter struct {
	*writer
	tx *transaction
	// where is the condition on the rows that are replaced. If it is empty, dynamic says
	// whether only the partitions that get new rows are replaced, rather than all.
	where   string
	dynamic bool
	// predicate is where as the log records it.
	predicate string
	// actions are those of the commit. They are kept, since Publish is called again after a transient error.
	actions []deltalog.Action
	// edit is set once the rows that meet where have been looked for.
	edit *edit
}

func newOverwriter(w *writer) (*overwriter, error) {
	o := &overwriter{writer: w, tx: w.begin(), where: w.ReplaceWhere}
	o.dynamic = w.isDynamic() && o.where == "" && len(w.partition) < len(w.fitting.partitionBy)
	for _, name := range slices.Sorted(maps.Keys(w.partition)) {
		key := w.fitting.definition().PartitionKey(name)
		if key == nil {
			return nil, invalid("NON_PARTITION_COLUMN", "%q is not a partition column of the Delta table %s", name, w.Path).
				WithHint("to replace rows by any other column, use INSERT INTO table REPLACE WHERE condition")
		}
		if !o.dynamic {
			quoted := "`" + strings.ReplaceAll(name, "`", "``") + "`"
			o.where = conjoin(o.where, fmt.Sprintf("%s <=> CAST(%s AS %s)", quoted, w.partition[name], key.Type.DDL()))
		}
	}
	if o.where == "" {
		return o, nil
	}
	holds, err := w.rules.compile("the condition on the rows that are replaced", o.where, types.Boolean)
	if err != nil {
		return nil, err
	}
	o.predicate = strings.ReplaceAll(holds[0].String(), "\n)", ")")
	w.rules.checks = append(w.rules.checks, check{
		title:          fmt.Sprintf("the condition on the rows that are replaced (%s)", o.predicate),
		errorCondition: "DELTA_REPLACE_WHERE_MISMATCH",
		hint:           "write only rows that meet it, or widen it",
		holds:          holds,
	})
	return o, nil
}

func (o *overwriter) Publish(ctx context.Context, batchID int64, data json.RawMessage) error {
	staged, err := o.parseReceipt(batchID, data)
	if err != nil {
		return err
	}
	if o.actions == nil {
		removals, err := o.removals(ctx, staged.Files)
		if err != nil {
			return err
		}
		o.actions = slices.Concat(o.fitting.changes, o.txnActions(), removals)
		for _, add := range staged.Files {
			o.actions = append(o.actions, deltalog.Action{Add: add})
		}
		if o.TxnAppID != "" {
			o.tx.readTxn(o.TxnAppID)
		}
	}
	err = o.tx.commit(ctx, o.info(staged), o.actions)
	if err == nil {
		o.maintenance.wake()
	} else if isConflict(err) {
		o.abandon(staged.Files)
	}
	return err
}

// abandon deletes the staged files and all others that were written for a commit which has not been made.
func (o *overwriter) abandon(staged []*deltalog.Add) {
	var files []fanout.File
	for _, add := range staged {
		files = append(files, fanout.File{Name: deltalog.Unescape(add.Path)})
	}
	o.discard(files)
	if o.edit != nil {
		o.edit.Close()
	}
}

func (o *overwriter) info(staged receipt) deltalog.Info {
	partitionBy, _ := json.Marshal(o.fitting.partitionBy) // Marshaling strings cannot fail.
	parameters := map[string]string{"mode": "Overwrite", "partitionBy": string(partitionBy), viewParameter: ""}
	if o.where != "" {
		parameters["predicate"] = o.predicate
	}
	removed := 0
	for _, a := range o.actions {
		if a.Remove != nil {
			removed++
		}
	}
	metrics := writeMetrics(staged.Files)
	metrics["numRemovedFiles"] = strconv.Itoa(removed)
	return deltalog.Info{Operation: "WRITE", Parameters: parameters, Metrics: metrics}
}

// removals returns the actions that take the replaced rows out of the table, given the files with the new ones.
func (o *overwriter) removals(ctx context.Context, added []*deltalog.Add) (actions []deltalog.Action, err error) {
	if o.where != "" {
		return o.removeWhere(ctx, added)
	}
	var isReplaced func(*deltalog.Add) bool
	if o.dynamic {
		if isReplaced, err = o.inPartitionsOf(added); err != nil {
			return nil, err
		}
	}
	for _, file := range o.tx.readFiles(isReplaced) {
		actions = append(actions, file.Removal(true))
	}
	return actions, nil
}

// inPartitionsOf returns a test of whether a file is in the same partition as one of the added files.
func (o *overwriter) inPartitionsOf(added []*deltalog.Add) (func(*deltalog.Add) bool, error) {
	written := map[string]bool{}
	for i, file := range slices.Concat(added, o.tx.snapshot.Ordered()) {
		partition, err := o.partitionOf(file)
		if err != nil {
			return nil, err
		}
		written[partition] = written[partition] || i < len(added)
	}
	return func(file *deltalog.Add) bool {
		partition, err := o.partitionOf(file)
		return err != nil || written[partition] // Only a concurrent writer's file can fail here, and it then counts as a conflict.
	}, nil
}

// partitionOf returns a text that identifies a file's partition, however its writer has spelled the values.
func (o *overwriter) partitionOf(file *deltalog.Add) (string, error) {
	var values []string
	for _, name := range o.fitting.partitionBy {
		key := o.fitting.schema.Part(name)
		value, err := file.Partition(key, key.Type, o.request.TimeZone)
		if err != nil {
			return "", err
		}
		values = append(values, strconv.Quote(*cmp.Or(deltalog.FormatPartition(value, key.Type), new(""))))
	}
	return strings.Join(values, ""), nil
}
