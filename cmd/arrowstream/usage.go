package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// suggestFlag adds the nearest flag to the error for an unknown one.
func suggestFlag(command *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	// With one dash, a flag's name is parsed as a series of shorthands.
	if nearest, ok := fault.Nearest(cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName()), names); ok {
		return fmt.Errorf("%w\n\thint: did you mean --%s?", err, nearest)
	}
	return err
}

// checkHelpTopics makes help on an unknown command an error, with the suggestion that running it would give.
func checkHelpTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	for _, command := range root.Commands() {
		if command.Name() == "help" {
			command.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		}
	}
}

// oneFile checks the arguments of a command that takes a file of SQL.
func oneFile(command *cobra.Command, args []string) error {
	if len(args) == 1 {
		return nil
	}
	err := fmt.Errorf("%s takes one file of SQL, and was given %d", command.Name(), len(args))
	if len(args) > 1 && command.Flags().Changed("trigger") {
		return fmt.Errorf("%w\n\thint: a trigger is one argument, as in continuous=1s or '5 minutes'", err)
	}
	return err
}

// oneScript checks the arguments of sql, which takes the text of a script, or nothing.
func oneScript(_ *cobra.Command, args []string) error {
	switch {
	case len(args) > 1:
		return fmt.Errorf("sql takes one script, and was given %d\n\thint: put it in single quotes", len(args))
	case len(args) == 1 && isScriptFile(args[0]):
		return fmt.Errorf("sql takes SQL, and not a file's name\n\thint: %s", runItHint(args[0]))
	}
	return nil
}

func isScriptFile(arg string) bool {
	return strings.HasSuffix(strings.ToLower(arg), ".sql") && !strings.ContainsAny(arg, " \t\n")
}

func runItHint(file string) string { return "did you mean: arrowstream run " + fault.ShellWord(file) }

// argsFromUsage requires one argument for each placeholder that the command's usage line has before its flags.
func argsFromUsage(command *cobra.Command, args []string) error {
	usage, _, _ := strings.Cut(command.Use, " --")
	wanted := strings.Fields(usage)[1:]
	if len(args) != len(wanted) {
		return fmt.Errorf("%s takes %s, and was given %d", command.Name(), strings.Join(wanted, " and "), len(args))
	}
	// An empty argument usually comes from an unset shell variable, so it is not taken for the working directory.
	if empty := slices.Index(args, ""); empty >= 0 {
		return fmt.Errorf("%s is empty", wanted[empty])
	}
	return nil
}

// knownCommand checks the arguments of a command that only has subcommands. Any argument is then an unknown subcommand.
func knownCommand(group *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, command := range group.Commands() {
		names = append(names, command.Name())
	}
	return fmt.Errorf("%s has no command %q\n\thint: %s", group.Name(), args[0], fault.Suggest(args[0], names))
}
