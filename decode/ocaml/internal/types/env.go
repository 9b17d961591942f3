package types

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxHintsSize is the longest text of hints that is read, in bytes.
const MaxHintsSize = 4 << 20

// An Env gives meaning to the names in hints: first those that hints declare, then
// the built-in ones, then those that its resolver knows. It is safe for concurrent use.
type Env struct {
	builtins func() *namespace
	resolve  func(path string) (*Decl, error)

	mu    sync.Mutex
	hints *namespace // replaced, never changed
}

// NewEnv returns an environment with no hints. The resolver, which may be nil,
// finds other types by a path such as "Server.session".
func NewEnv(resolve func(path string) (*Decl, error)) *Env {
	e := &Env{builtins: sync.OnceValue(newBuiltins), resolve: resolve}
	e.hints = newNamespace(e.external)
	return e
}

// Load adds the declarations of a hints file. On an error, which is a
// [*SyntaxError] if it has a position, it adds none.
func (e *Env) Load(file string, src []byte) error {
	if len(src) > MaxHintsSize {
		return fmt.Errorf("%s is over the limit of %d MiB for hints", file, MaxHintsSize>>20)
	}
	src, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), src)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	p := newParser(file, string(src), e.current().clone())
	p.items()
	if p.tok.kind != tokenEnd {
		p.expected("a declaration (type, exception, module, open or custom)")
	}
	if p.err != nil {
		return p.err
	}
	p.names.opened = nil
	e.mu.Lock()
	defer e.mu.Unlock()
	e.hints = p.names
	return nil
}

// Parse reads a type, which declarations may precede: "type t = A | B of int;; t list".
// Declarations alone stand for the last type that they declare. They do not
// outlive the call, except that an exception stays known to [Env.Extension].
func (e *Env) Parse(src string) (*Type, error) {
	if len(src) > MaxHintsSize {
		return nil, fmt.Errorf("the type is over the limit of %d MiB for hints", MaxHintsSize>>20)
	}
	p := newParser("", src, e.current().clone())
	var t *Type
	p.items()
	if p.tok.kind == tokenEnd && p.last != nil {
		t = p.last.AnyInstance()
	} else {
		t = p.typ()
	}
	p.accept(";;")
	if p.tok.kind != tokenEnd {
		p.expected("the end of the type")
	}
	p.link()
	if p.err != nil {
		return nil, p.err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	kept := *e.hints
	kept.extensions = p.names.extensions
	e.hints = &kept
	return t, nil
}

// Declared returns the type that hints declare under the given path, or nil.
func (e *Env) Declared(path string) *Decl { return e.current().decls[path] }

// Extension returns the exception or extension constructor that a hint declares,
// or that is predefined, under the name that the runtime keeps: "Server.Timeout".
// A hint may leave out leading modules.
func (e *Env) Extension(name string) (Constructor, bool) {
	for rest, more := name, true; more; _, rest, more = strings.Cut(rest, ".") {
		if c, ok := e.current().extensions[rest]; ok {
			return c, true
		}
	}
	c, ok := e.builtins().extensions[name]
	return c, ok
}

// CType returns the C type that a hint such as
//
//	custom "my.conn" = "struct conn *"
//
// gives to the payload of custom blocks with that identifier.
func (e *Env) CType(identifier string) (ctype string, ok bool) {
	ctype, ok = e.current().customs[identifier]
	return ctype, ok
}

// A Pin is a hint that gives the block at an address its type, as in "val 0x7f3a10 : t".
type Pin struct {
	Addr uint64
	Type *Type
}

// Pins returns those of the hints files, in order.
func (e *Env) Pins() []Pin { return e.current().pins }

func (e *Env) current() *namespace {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.hints
}

func (e *Env) external(path string) (*Decl, error) {
	if d := e.Builtin(strings.TrimPrefix(path, "Stdlib.")); d != nil {
		return d, nil
	}
	if e.resolve == nil {
		return nil, fmt.Errorf("unknown type %s", path)
	}
	return e.resolve(path)
}

// A namespace holds what hints have declared, by full path.
type namespace struct {
	decls      map[string]*Decl
	aliases    map[string]string
	extensions map[string]Constructor
	customs    map[string]string
	pins       []Pin
	external   func(path string) (*Decl, error)

	prefix string // of the module being declared, with its dot
	opened []string
}

func newNamespace(external func(string) (*Decl, error)) *namespace {
	return &namespace{
		decls:      map[string]*Decl{},
		aliases:    map[string]string{},
		extensions: map[string]Constructor{},
		customs:    map[string]string{},
		external:   external,
	}
}

func (n *namespace) clone() *namespace {
	return &namespace{
		decls:      maps.Clone(n.decls),
		aliases:    maps.Clone(n.aliases),
		extensions: maps.Clone(n.extensions),
		customs:    maps.Clone(n.customs),
		pins:       slices.Clone(n.pins),
		external:   n.external,
	}
}

func newParser(file, src string, names *namespace) *parser {
	p := &parser{lexer: lexer{file: file, src: src}, names: names}
	p.next()
	return p
}

// enclosing returns the prefixes under which a name is sought, innermost first.
func (n *namespace) enclosing() []string {
	prefixes := []string{n.prefix}
	for i := len(n.prefix) - 2; i >= -1; i-- {
		if i < 0 || n.prefix[i] == '.' {
			prefixes = append(prefixes, n.prefix[:i+1])
		}
	}
	return prefixes
}

// expand replaces a leading module alias with what it stands for.
func (n *namespace) expand(path string) string {
	for _, prefix := range n.enclosing() {
		full := prefix + path + "."
		for end := len(prefix); end < len(full); end++ {
			if full[end] != '.' {
				continue
			}
			if target, ok := n.aliases[full[:end]]; ok {
				return target + path[end-len(prefix):]
			}
		}
	}
	return path
}

// find resolves a type's path as it was written.
func (n *namespace) find(path string) (*Decl, error) {
	if d := n.local(path); d != nil {
		return d, nil
	}
	for _, module := range slices.Backward(n.opened) {
		if d := n.local(module + "." + path); d != nil {
			return d, nil
		}
		if d, err := n.foreign(module + "." + path); err == nil {
			return d, nil
		}
	}
	return n.foreign(path)
}

func (n *namespace) local(path string) *Decl {
	for _, prefix := range n.enclosing() {
		if d := n.decls[prefix+path]; d != nil {
			return d
		}
	}
	return n.decls[n.expand(path)]
}

// foreign resolves a path that no hint declares. The argument of a standard
// functor may still be a module that one does.
func (n *namespace) foreign(path string) (*Decl, error) {
	full := n.expand(path)
	functor, rest, _ := strings.Cut(strings.TrimPrefix(full, "Stdlib."), "(")
	if arg, ok := strings.CutSuffix(rest, ").t"); ok && !strings.Contains(arg, "(") {
		var key *Type
		if d := n.local(arg + ".t"); d != nil {
			key = d.AnyInstance()
		} else if d, err := n.external(n.expand(arg) + ".t"); err == nil {
			key = d.AnyInstance()
		}
		if container, err := n.external(strings.TrimSuffix(functor, ".Make") + ".t"); err == nil && container.Arity > 0 {
			return container.Keyed(path, key), nil
		}
	}
	return n.external(full)
}
