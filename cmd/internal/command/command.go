// Package command is the one table of camlscope's commands. The command line,
// the shell, Delve, the explorer and the reference all come from it.
package command

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/pflag"
)

// A Command is one row of the table.
type Command struct {
	Name string
	// Args names the arguments, as in "TARGET [PATTERN]": brackets make one
	// optional and "..." repeats it. A leading TARGET is opened for the
	// command, and is left out inside a session.
	Args     string
	Summary  string
	Help     string   // paragraphs, wrapped at 80 columns
	Examples []string // whole command lines, without the program's name
	// Flags declares the command's own flags, and returns the action that reads them.
	Flags func(*pflag.FlagSet) Action
	// Completes, if set, proposes endings for the argument after TARGET.
	Completes func(s *Session, prefix string) []string

	Standalone bool // takes over the terminal, so cannot run inside a session
	OwnSignals bool // Ctrl-C does not cancel its context
	OwnFlags   bool // gets its arguments unparsed
	Settles    bool // a live TARGET is stopped again until its heap is at rest
	NoReport   bool // returns no report, so has no --json
}

// An Action does a command's work and returns what it found. It writes nothing
// itself but notes. The arguments do not include TARGET.
type Action func(ctx context.Context, s *Session, args []string) (Report, error)

// A Report is the result of a command. With --json it goes through encoding/json.
type Report interface {
	// WriteText writes the report for a person. The page keeps any error.
	WriteText(p *Page)
}

// A streamedReport is too large or deep for encoding/json, and writes its own.
type streamedReport interface {
	WriteJSON(p *Page)
}

// A verdict is a report that sets the exit status.
type verdict interface {
	ExitStatus() int
}

// A group is a heading in the help, and the commands under it.
type group struct {
	title    string
	commands []*Command
}

func table() []group {
	return []group{
		{"Look at a target", []*Command{infoCommand(), printCommand(), explainCommand(), globalsCommand(), stackCommand(), actorsCommand()}},
		{"Find who holds the memory", []*Command{
			topCommand(), whyCommand(), heapCommand(), sizeCommand(), findCommand(), diffCommand(), profileCommand(),
		}},
		{"Find what corrupted the heap", []*Command{verifyCommand(), runCommand()}},
		{"Explore", []*Command{demoCommand(), shellCommand(), webCommand(), dlvCommand()}},
		{"Other", []*Command{dumpCommand(), layoutCommand(), versionCommand()}},
	}
}

func (c *Command) needsTarget() bool { return strings.HasPrefix(c.Args, "TARGET") }

// checkArgs compares the arguments given with the names in usage.
func checkArgs(usage string, args []string) error {
	var required []string
	most := 0
	for name := range strings.FieldsSeq(usage) {
		switch {
		case name == "--":
			continue
		case strings.Contains(name, "..."):
			most = math.MaxInt
		case most < math.MaxInt:
			most++
		}
		if name[0] != '[' && !strings.Contains(name, "...") {
			required = append(required, name)
		}
	}
	if len(args) < len(required) {
		return usagef("missing %s", strings.Join(required[len(args):], " and "))
	}
	if len(args) > most {
		return usagef("unexpected argument %q", args[most])
	}
	return nil
}

// A usageError is a mistake in the command line, as opposed to a failure to do it.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An exitStatus ends the program with that status, and no message.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }
