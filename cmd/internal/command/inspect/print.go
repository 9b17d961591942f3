package inspect

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// ExpressionHelp lists the forms of an expression.
const ExpressionHelp = `An EXPR is one of:

  Server.sessions      a top-level value; needs the unit's .cmi or .cmt
  Server               a unit's module block; needs no type files
  loop (a.ml:9) > st   a variable of a frame or a closure, as top names it
  0x7f3a10, 0x55       this word, as a pointer or a tagged integer
  *0x7f3a10            the word stored at this address
  $rax, $x0            a register of the selected thread
  caml_exn_Not_found   any other symbol that names a value
  E.(3)                field 3 of a block, element 3 of an array
  E.name               a record field, when the type is known
  E.[3]                element 3 of a list, queue, set or other collection
  E.{"ada"}            what a map or table binds to this key
  (E : T)              E, read at the type T`

// Print is the print command.
var Print = &cli.Command{
	Name:    "print",
	Args:    "TARGET EXPR",
	Summary: "Show a value",
	Help: `Show a value in OCaml's syntax: by its type where the build's .cmi and .cmt
files or a hint give one, and otherwise by what its memory looks like. A note
names any guess. Without --depth or --length it is cut to a screen or two.

` + ExpressionHelp + `

With --json, "fields" follow memory block by block, whatever the type.`,
	Examples: []string{
		"print core Server.sessions",
		"print 4242 'Server.(3)' --type '(string * int) list'",
		"print core '$rax' --raw --depth 0 --length 0",
		"print core Server.routes --dot | dot -Tsvg > routes.svg",
	},
	Completes: cli.CompleteExpression,
	Needs:     cli.FewValues,
	Flags:     printFlags,
}

func printFlags(flags *pflag.FlagSet) cli.Action {
	hint := flags.String("type", "", "decode as this OCaml `TYPE`, which may follow declarations")
	raw := flags.Bool("raw", false, "show plain blocks: no guesses, no types")
	dot := flags.Bool("dot", false, "write a Graphviz graph")
	depth := cli.CountFlag(flags, "depth", 0, "show `N` levels of nesting; 0 means all")
	length := cli.CountFlag(flags, "length", 0, "show `N` elements of each collection; 0 means all")
	ctype := flags.String("ctype", "", "read the memory at EXPR as this C `TYPE`, such as 'struct conn'")
	return func(_ context.Context, s *cli.Session, args []string) (render.Report, error) {
		switch {
		case *dot && flags.Changed("json"):
			return nil, cli.Usagef("choose one of --dot and --json")
		case *raw && *hint != "":
			return nil, cli.Usagef("choose one of --raw and --type")
		case *ctype != "" && *hint != "":
			return nil, cli.Usagef("choose one of --ctype and --type")
		}
		report := printReport{dot: *dot}
		if flags.Changed("depth") {
			report.depth = depth
		}
		if flags.Changed("length") {
			report.length = length
		}
		options := s.ValueOptions()
		options.Type, options.Raw, options.Thorough = *hint, *raw, report.length != nil && *length == 0
		if *ctype != "" {
			v, err := readC(s, args[0], *ctype)
			report.value, report.memory = v, v
			return report, err
		}
		runtime, err := cli.As[lang.Runtime](s, "print")
		if err != nil {
			return nil, err
		}
		report.value, err = runtime.Value(args[0], options)
		if err != nil || !flags.Changed("json") {
			return report, err
		}
		options.Raw, options.Type = true, ""
		report.memory, err = runtime.Value(args[0], options)
		return report, err
	}
}

type printReport struct {
	value         value.Value // as a person should see it
	memory        value.Value // block by block, for JSON
	depth, length *int        // nil unless the user chose
	dot           bool
}

// limits returns what the user chose, and the rest from defaults.
func (r printReport) limits(defaults value.Limits) value.Limits {
	if r.depth != nil {
		defaults.Depth, defaults.Nodes = *r.depth, 0
	}
	if r.length != nil {
		defaults.Length, defaults.Nodes = *r.length, 0
	}
	return defaults
}

func (r printReport) WriteText(p *render.Page) {
	var outcome value.Outcome
	var err error
	if r.dot {
		outcome, err = value.WriteDOT(p.Context(), p, r.value, r.limits(value.Limits{Depth: 20, Length: 20, Nodes: 200}))
	} else {
		outcome, err = r.writeSource(p.Context(), p, p.Width)
		p.Printf("\n")
	}
	p.Fail(err)
	if len(outcome.Guesses) > 0 {
		p.Notef("guessed from the shape: %s (--raw makes no guesses; --type names the type)", strings.Join(outcome.Guesses, ", "))
	}
	noteCut(p, outcome)
}

// writeSource writes the value in its language's syntax.
func (r printReport) writeSource(ctx context.Context, w io.Writer, width int) (value.Outcome, error) {
	if r.depth == nil && r.length == nil {
		return value.WriteScreen(w, r.value, width)
	}
	return value.WriteText(ctx, w, r.value, r.limits(value.Limits{Depth: 100, Length: 100}), width)
}

func (r printReport) WriteJSON(p *render.Page) {
	var text strings.Builder
	source, err := r.writeSource(p.Context(), &text, 0)
	p.Fail(err)

	root := r.memory
	root.Text, root.Guess, root.Reason = text.String(), strings.Join(source.Guesses, ", "), cmp.Or(root.Reason, r.value.Reason)
	outcome, err := value.WriteJSON(p.Context(), p, root, r.limits(value.Limits{Depth: 200, Length: 1000, Nodes: 20000}))
	p.Fail(err)
	p.Printf("\n")
	noteCut(p, outcome)
}

func noteCut(p *render.Page, outcome value.Outcome) {
	if outcome.Cut {
		p.Notef("cut short; --depth N and --length N show more, and 0 means no limit")
	}
}
