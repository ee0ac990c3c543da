package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/arrowstream/arrowstream/checkpoint"
	"github.com/arrowstream/arrowstream/internal/base/fault"
)

func checkpointCommand(term terminal) *cobra.Command {
	command := &cobra.Command{
		Use:   "checkpoint",
		Short: "Inspect, verify, back up, restore or roll back a checkpoint",
		Long:  "These commands work on a query's checkpoint, in a folder or at a remote address.",
		Args:  knownCommand,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(
		inspectCommand(term),
		verifyCommand(term),
		checkCommand(term),
		backupCommand(term),
		restoreCommand(term),
		rollbackCommand(term),
	)
	return command
}

// checkpointAction is action for a command whose arguments are all addresses of checkpoints.
// A pipeline keeps a checkpoint for each flow, which these commands take one at a time.
func checkpointAction(term terminal, do func(context.Context, []*checkpoint.Checkpoint) error) func(*cobra.Command, []string) error {
	return action(func(ctx context.Context, addresses []string) (err error) {
		folders := make([]*checkpoint.Checkpoint, len(addresses))
		for i, address := range addresses {
			if folders[i], err = checkpoint.At(ctx, address, checkpoint.Options{Stores: allStores()}); err != nil {
				return err
			}
		}
		flows, onlyFlows := folders[0].Flows(ctx)
		list := strings.Join(flows, ", ")
		if onlyFlows {
			return fault.Invalid(fault.Position{File: folders[0].String()}, "", "this folder has a checkpoint for each flow of a pipeline").
				WithHint("give one of them: %s", list)
		}
		if flows != nil {
			term.view.log().Warn("the checkpoints of the pipeline's flows are left out; give each by itself: " + list)
		}
		return do(ctx, folders)
	})
}

func inspectCommand(term terminal) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "inspect DIR",
		Short: "Say how far a checkpoint has come, and what it holds",
		Args:  argsFromUsage,
		RunE: checkpointAction(term, func(ctx context.Context, folders []*checkpoint.Checkpoint) error {
			report, err := folders[0].Inspect(ctx)
			if err != nil {
				return err
			}
			if !asJSON {
				_, err := fmt.Fprint(escapingWriter{term.out}, report)
				return err
			}
			encoder := json.NewEncoder(escapingWriter{term.out})
			encoder.SetIndent("", "  ")
			encoder.SetEscapeHTML(false)
			return encoder.Encode(report)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

func verifyCommand(term terminal) *cobra.Command {
	return &cobra.Command{
		Use:   "verify DIR",
		Short: "Read all of a checkpoint, and name each damaged file",
		Args:  argsFromUsage,
		RunE: checkpointAction(term, func(ctx context.Context, folders []*checkpoint.Checkpoint) error {
			report, err := folders[0].Verify(ctx)
			if err != nil {
				return err
			}
			for _, damage := range report.Damage {
				fmt.Fprintln(escapingWriter{term.out}, damage)
			}
			fmt.Fprintf(term.out, "Batches that are whole: %s.\n", report.Restorable)
			if len(report.Damage) > 0 {
				damaged := fault.Failed("", "the checkpoint is damaged").WithHint("%s", report.Remedy)
				return fault.At(fault.Position{File: folders[0].String()}, damaged)
			}
			fmt.Fprintln(term.out, "Nothing is damaged.")
			return nil
		}),
	}
}

func checkCommand(term terminal) *cobra.Command {
	var f flags
	command := &cobra.Command{
		Use:   "check DIR FILE",
		Short: "Say whether a pipeline can resume from a checkpoint, and what it would keep",
		Args:  argsFromUsage,
		RunE: action(func(ctx context.Context, args []string) error {
			script, err := readFile(args[1])
			if err != nil {
				return err
			}
			f.checkpoint = args[0]
			pipeline, err := f.load(args[1], script, term)
			if err != nil {
				return err
			}
			notes, err := pipeline.CheckCheckpoint(ctx)
			if err != nil {
				return err
			}
			for _, note := range notes {
				fmt.Fprintln(escapingWriter{term.out}, note)
			}
			fmt.Fprintf(term.out, "%s can resume from %s.\n", args[1], args[0])
			return nil
		}),
	}
	f.addPlanning(command)
	f.addAccept(command)
	return command
}

func backupCommand(term terminal) *cobra.Command {
	return &cobra.Command{
		Use:     "backup DIR TO",
		Short:   "Copy a checkpoint's last batch to an empty folder, even while its query runs",
		Args:    argsFromUsage,
		Example: "  arrowstream checkpoint backup checkpoint s3://bucket/backups/monday",
		RunE: checkpointAction(term, func(ctx context.Context, folders []*checkpoint.Checkpoint) error {
			batch, err := folders[0].Backup(ctx, folders[1])
			if err == nil {
				fmt.Fprintf(term.out, "Backed up %s to %s, as it was %s.\n", folders[0], folders[1], afterBatch(batch))
			}
			return err
		}),
	}
}

func restoreCommand(term terminal) *cobra.Command {
	return &cobra.Command{
		Use:   "restore FROM DIR",
		Short: "Put a backup in place of a checkpoint, stopping any query that runs on it",
		Args:  argsFromUsage,
		RunE: checkpointAction(term, func(ctx context.Context, folders []*checkpoint.Checkpoint) error {
			batch, err := folders[1].Restore(ctx, folders[0])
			if err == nil {
				fmt.Fprintf(term.out, "Restored %s as it was %s.\n", folders[1], afterBatch(batch))
				fmt.Fprintf(term.out, recomputedNotice, "Any batch since the backup", batch+1)
			}
			return err
		}),
	}
}

func rollbackCommand(term terminal) *cobra.Command {
	var batch int64
	command := &cobra.Command{
		Use:   "rollback DIR --to BATCH",
		Short: "Take a checkpoint back to an earlier batch, stopping any query that runs on it",
		Args:  argsFromUsage,
		Long: "Rollback takes a checkpoint back to an earlier batch, and stops any query that runs on it.\n" +
			"Later batches are removed from the checkpoint permanently. Their output stays, and is written again by the next run.",
		RunE: checkpointAction(term, func(ctx context.Context, folders []*checkpoint.Checkpoint) error {
			previous, err := folders[0].Rollback(ctx, batch)
			if err != nil {
				return err
			}
			fmt.Fprintf(term.out, "Rolled %s back to how it was %s.\n", folders[0], afterBatch(batch))
			undone := "The checkpoint showed no later batch, but any that was lost from it"
			if previous > batch {
				undone = fmt.Sprintf("What was undone (batch %s)", checkpoint.Span{First: batch + 1, Last: previous})
			}
			fmt.Fprintf(term.out, recomputedNotice, undone, batch+1)
			return nil
		}),
	}
	command.Flags().Int64Var(&batch, "to", 0, "the `batch` to keep as the last, or -1 for the start")
	_ = command.MarkFlagRequired("to") // This fails only for an unknown flag.
	return command
}

const recomputedNotice = `%s is computed again by the next run.
Output that was already written stays, so its rows will be there twice unless you remove it first.
In a folder of Parquet files, that is those named part-%010d-* and later.
`

func afterBatch(batch int64) string {
	if batch < 0 {
		return "before its first batch"
	}
	return fmt.Sprint("after batch ", batch)
}
