package ocaml

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/scope"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/outfile"
)

// TypeFiles implements [lang.TypeSurveyor].
func (t *Target) TypeFiles(ctx context.Context, bundle string) (lang.TypeFiles, error) {
	return survey(ctx, t.names(), bundle)
}

// Source returns the lines of a source file whose digest is the one in its .cmt.
func (t *Target) Source(file string) []string { return t.names().Source(file) }

// An Executable is an OCaml program that is not running. It has types, but no values.
type Executable struct{ scope *scope.Scope }

var (
	_ lang.Runtime      = Executable{}
	_ lang.TypeLoader   = Executable{}
	_ lang.TypeSurveyor = Executable{}
)

// ErrNotExecutable is the error of [OpenExecutable] for anything but an executable, such as a core.
var ErrNotExecutable = scope.ErrNotExecutable

// OpenExecutable reads a native program, stripped or not, or a bytecode one. It holds nothing open.
func OpenExecutable(path string, o core.Options) (Executable, error) {
	program, err := scope.ReadExecutable(path, o)
	if err != nil {
		return Executable{}, err
	}
	return Executable{scope.New(func() scope.Program { return program })}, nil
}

// Name returns "OCaml".
func (Executable) Name() string { return "OCaml" }

// Value fails.
func (Executable) Value(string, value.Options) (value.Value, error) {
	return value.Value{}, errors.New("an executable has no values; give a process id or a core")
}

// AddTypes is as [Target.AddTypes].
func (e Executable) AddTypes(path string) error { return addTypes(e.scope, path) }

// TypeFiles implements [lang.TypeSurveyor].
func (e Executable) TypeFiles(ctx context.Context, bundle string) (lang.TypeFiles, error) {
	return survey(ctx, e.scope, bundle)
}

func survey(ctx context.Context, s *scope.Scope, bundle string) (lang.TypeFiles, error) {
	units, err := s.Survey(ctx)
	if err != nil {
		return lang.TypeFiles{}, err
	}
	linked := slices.DeleteFunc(slices.Clone(units), func(u scope.UnitFiles) bool { return !u.Linked })
	report := lang.TypeFiles{Advice: advise(linked)}
	for _, u := range linked {
		row := lang.UnitTypes{Name: repr.UnitName(u.Name), Own: u.Own, Interface: u.Interface, Implementation: u.Implementation}
		if u.Refused != nil {
			row.Refused = u.Refused.Error()
		}
		report.Units = append(report.Units, row)
	}
	if bundle == "" {
		return report, nil
	}
	if !slices.ContainsFunc(units, func(u scope.UnitFiles) bool { return u.Interface != "" }) {
		return report, errors.New("no type files were found to bundle; run this where the program was built, or name their folder with --types")
	}
	report.Bundle = bundle
	if info, err := os.Stat(bundle); err == nil && info.IsDir() {
		report.Bundle = filepath.Join(bundle, s.BundleName())
	}
	return report, outfile.Write(report.Bundle, func(w io.Writer) error { return s.WriteBundle(ctx, w, units) })
}

// advise returns one remedy for each kind of file that is missing.
func advise(units []scope.UnitFiles) []string {
	advice := []string{}
	built := slices.ContainsFunc(units, func(u scope.UnitFiles) bool { return u.Own && u.Interface != "" })
	standard := slices.ContainsFunc(units, func(u scope.UnitFiles) bool { return u.Name == "Stdlib" && u.Interface != "" })
	for _, u := range units {
		var remedy string
		switch {
		case u.Implementation != "":
			continue
		case u.Refused != nil && u.Own:
			remedy = "Some of the program's files are from another build. Build the same source again, or name that build's folder or bundle with --types."
		case u.Interface == "" && (u.Own || !built || !standard):
			remedy = "Some units have no file here. Where the program was built, run `camlscope types EXECUTABLE --bundle EXECUTABLE.types`, " +
				"and keep the bundle beside the executable; or name the build's folder with --types."
		case !u.Own:
			remedy = "Some libraries were installed without all their type files, so their private types and closures stay untyped. " +
				"If you build them yourself, name their build folder with --types."
		case strings.Contains(u.Interface, "objs/byte/") || strings.HasPrefix(u.Name, "Dune__exe"):
			remedy = "Run `dune build @check`, with the same --profile or --release as the build, to make the program's .cmt files."
		default:
			remedy = "Compile with -bin-annot to make the program's .cmt files."
		}
		if !slices.Contains(advice, remedy) {
			advice = append(advice, remedy)
		}
	}
	return advice
}
