package inspect

import (
	"context"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Export is the export command.
var Export = &cli.Command{
	Name:    "export",
	Args:    "TARGET EXPR",
	Summary: "Write a value as plain JSON, a line for each element",
	Help: `Write a value whole, as JSON for jq and the like. A list, array, table or other
collection gives one line for each element, and any other value one line.

The forms are those of ppx_deriving_yojson: a record is an object; a list, array
or tuple is an array; a constructor is ["Member", 3] or ["Admin"]; None is null.
A binding of a map or table is {"key": K, "value": V}. The rest is marked:

  {"$bytes": BASE64, "text": S}   a string that is not UTF-8
  {"$float": "nan"}               also "infinity" and "neg_infinity"
  {"$untyped": V}                 a part whose type is not known
  {"$cycle": ADDRESS}             a block that contains itself
  {"$opaque": TEXT}               a function, a channel or the like
  {"$invalid": REASON}            damaged memory

EXPR is as for print.`,
	Examples: []string{
		"export core Server.sessions | jq -r 'select(.value.age > 3600) | .value.user'",
		"export 4242 'Server.(3)' --type '(string * int) list'",
	},
	Completes: cli.CompleteExpression,
	Flags:     exportFlags,
}

func exportFlags(flags *pflag.FlagSet) cli.Action {
	hint := flags.String("type", "", "decode as this OCaml `TYPE`, which may follow declarations")
	return func(_ context.Context, s *cli.Session, args []string) (render.Report, error) {
		runtime, err := cli.As[lang.Runtime](s, "export")
		if err != nil {
			return nil, err
		}
		options := s.ValueOptions()
		options.Type, options.Thorough = *hint, true
		v, err := runtime.Value(args[0], options)
		return exportReport{v}, err
	}
}

// An exportReport is the same with and without --json.
type exportReport struct{ value value.Value }

func (r exportReport) WriteText(p *render.Page) {
	p.EscapeJSON()
	r.WriteJSON(p)
}

func (r exportReport) WriteJSON(p *render.Page) {
	p.OmitPartialKey()
	exported, err := value.Export(p.Context(), p, r.value)
	p.Fail(err)
	if exported.Untyped > 0 {
		p.Notef(`%s of unknown type, marked "$untyped"; --types DIR or --type gives types`, value.Plural(exported.Untyped, "part"))
	}
	if len(exported.Guesses) > 0 {
		p.Notef("guessed from the shape: %s", strings.Join(exported.Guesses, ", "))
	}
	if exported.Invalid > 0 {
		p.Notef(`incomplete: %s could not be read, marked "$invalid"`, value.Plural(exported.Invalid, "part"))
	}
}
