package cmi

import (
	"errors"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// ErrMissing is what a [Source] wraps in its error when it finds no file at all.
var ErrMissing = errors.New("not found")

// A Source supplies the type files of one program, by the names that [UnitKey] gives.
type Source interface {
	Interface(unit string) (*Interface, error)
	Implementation(unit string) (*Implementation, error)
	// BlockSize returns the wosize of a unit's module block, or -1 if it is not linked.
	BlockSize(unit string) int
	// Report hears why some types are not known. It may hear one error many times.
	Report(error)
}

// A Library is the modules of one program. It is safe for concurrent use, and
// calls its source from one goroutine at a time.
type Library struct {
	source Source
	env    *types.Env

	mu       sync.Mutex
	units    map[string]*module
	packages map[*types.Decl]*item // the module type of each type of first-class modules
	depth    int
	steps    int
	failures []error
}

// NewLibrary returns a library that has read nothing yet. Built-in types, and hints
// that define abstract ones, come from env.
func NewLibrary(source Source, env *types.Env) *Library {
	return &Library{source: source, env: env, units: map[string]*module{}, packages: map[*types.Decl]*item{}}
}

const stdlibPrefix = "Stdlib__"

// UnitKey returns the name by which a unit is known here. It differs from the
// compiler's only before 4.13, which spells Stdlib__List as Stdlib__list.
func UnitKey(unit string) string {
	if module, ok := strings.CutPrefix(unit, stdlibPrefix); ok && module != "" {
		return stdlibPrefix + strings.ToUpper(module[:1]) + module[1:]
	}
	return unit
}

// Limits on one question. Only a corrupt file, whose graph may have cycles
// anywhere, comes near them.
const (
	maxDepth = 1000
	maxSteps = 5_000_000
)

// enter counts a level of recursion, and reports whether it is within the limits.
func (l *Library) enter() bool {
	if l.depth >= maxDepth || l.steps >= maxSteps {
		return false
	}
	l.depth++
	l.steps++
	return true
}

func (l *Library) leave() { l.depth-- }

// begin starts a question, and end finishes it. Definitions are questions too, so
// nothing in between may ask for a type's layout.
func (l *Library) begin() {
	l.mu.Lock()
	l.steps = 0
}

func (l *Library) end() {
	defer l.mu.Unlock()
	for _, err := range l.failures {
		l.source.Report(err)
	}
	l.failures = nil
}

// endQuietly is end for a question whose failures the user need not hear of.
func (l *Library) endQuietly() {
	l.failures = nil
	l.end()
}

func (l *Library) fail(err error) { l.failures = append(l.failures, err) }

// newDecl returns a declaration that is read from the files when first needed.
func (l *Library) newDecl(name string, arity int, define func() types.Definition) *types.Decl {
	return types.NewDecl(name, arity, func() types.Definition {
		l.begin()
		defer l.end()
		return define()
	})
}

// hinted returns a type that no file declares, though a hint may.
func (l *Library) hinted(name string, arity int) *types.Decl {
	if d := l.env.Declared(name); d != nil && d.Arity == arity {
		return d
	}
	return opaque(name, arity)
}

func (l *Library) emptyModule(name string) *module { return &module{lib: l, name: name} }

func (l *Library) root(f format) *frame { return &frame{lib: l, format: f, owner: l.emptyModule("")} }

// unit returns a compilation unit as its interface shows it.
func (l *Library) unit(name string) *module {
	name = UnitKey(name)
	if m := l.units[name]; m != nil {
		return m
	}
	m := &module{lib: l, name: repr.UnitName(name), place: &blockPath{unit: name}, standard: name == "Lwt" || name == "Z"}
	if name == "Stdlib" || strings.HasPrefix(name, stdlibPrefix) {
		m.name, m.standard = strings.TrimPrefix(name[len("Stdlib"):], "__"), true
	}
	m.load = func() body {
		i, err := l.source.Interface(name)
		if err != nil {
			l.fail(err)
			return body{}
		}
		return body{frame: l.root(i.format).instantiate(i.signature, m)}
	}
	var reveal func() *module
	reveal = func() *module {
		tree, err := l.source.Implementation(name)
		if err != nil {
			// What the standard library keeps abstract is best left to heuristics anyway.
			if !m.standard || !errors.Is(err, ErrMissing) {
				l.fail(err)
				m.reveal = reveal // this caller may only be probing, and the next must be told
			}
			return nil
		}
		source := &module{lib: l, name: m.name, standardSource: m.standard}
		source.body.frame = l.root(tree.format).structure(tree.structure, source)
		return source
	}
	m.reveal, l.units[name] = reveal, m
	return m
}

// Report passes an error to the source, in turn with the library's own calls.
func (l *Library) Report(err error) {
	l.begin()
	defer l.end()
	l.fail(err)
}
