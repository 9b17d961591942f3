// Package cli runs a table of commands: it parses their lines, opens their
// targets and writes their reports. It knows no command in particular.
package cli

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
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

	// OpenFile, if set, is offered TARGET first. It returns the runtime of a file
	// that is no core, or nil to have TARGET opened as usual.
	OpenFile func(path string, o core.Options) (lang.Runtime, error)

	// Needs says at what instant a live TARGET should stop.
	Needs Need

	Standalone bool // takes over the terminal, so cannot run inside a session
	OwnSignals bool // Ctrl-C does not cancel its context
	NoReport   bool // returns no report, so has no --json
}

// An Action does a command's work and returns what it found. It writes nothing
// itself but notes. The arguments do not include TARGET.
type Action func(ctx context.Context, s *Session, args []string) (render.Report, error)

// A Verdict is a report that sets the exit status.
type Verdict interface {
	render.Report
	ExitStatus() int
}

// A Group is a heading in the help, and the commands under it.
type Group struct {
	Title    string
	Commands []*Command
}

func (c *Command) needsTarget() bool { return strings.HasPrefix(c.Args, "TARGET") }

// argsInSession returns Args without TARGET.
func (c *Command) argsInSession() string {
	if !c.needsTarget() {
		return c.Args
	}
	_, rest, _ := strings.Cut(c.Args, " ")
	return rest
}

// CheckArgs compares the arguments given with the names in usage.
func CheckArgs(usage string, args []string) error {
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
		return Usagef("missing %s", strings.Join(required[len(args):], " and "))
	}
	if len(args) > most {
		return Usagef("unexpected argument %q", args[most])
	}
	return nil
}

// A usageError is a mistake in the command line, as opposed to a failure to do it.
type usageError struct{ error }

// Usagef returns an error that ends the program with status 2, and points to the help.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An ExitStatus ends the program with that status, and no message.
type ExitStatus int

func (e ExitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }
