package cstruct

import (
	"cmp"
	"errors"
	"iter"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/decode/cstruct/internal/cdecl"
	"github.com/camlscope/camlscope/decode/cstruct/internal/cpp"
)

// MaxSourceSize is the most bytes that a source, or a file that it includes, may have.
const MaxSourceSize = cpp.MaxFileSize

// Options says how to read declarations.
type Options struct {
	// ABI also chooses the language: C, Metal or GLSL. A GLSL block that names
	// its own layout keeps it.
	ABI ABI
	// IncludeDirs are searched before the system's, like a compiler's -I.
	IncludeDirs []string
	// Defines are macros, as NAME or NAME=VALUE, like a compiler's -D.
	Defines []string
	// ForRecords allows members after an array whose length is another member.
	// Their offsets hold only if it is empty; [Type.Records] finds the real ones.
	ForRecords bool
	// VulkanBuffers lays out a GLSL buffer block that names no layout as std430,
	// as Vulkan does, and not by ABI.
	VulkanBuffers bool
}

// A File is a set of declared types. Each is laid out when it is first asked
// for, so one that cannot be is no obstacle to the others. It is safe for
// concurrent use.
type File struct {
	name    string
	options Options
	syntax  *cdecl.File
	debug   *debugInfo // nil for a source

	mu        sync.Mutex // guards everything below, and debug
	resolvers map[dialect]*resolver
	depth     int
}

// Parse reads the declarations in src, the contents of the file called name.
// Included files are read from disk; no compiler is needed.
func Parse(name string, src []byte, o Options) (*File, error) {
	if err := o.ABI.check(); err != nil {
		return nil, err
	}
	var tokens []cpp.Token
	if len(src) > 0 {
		var err error
		tokens, err = cpp.Tokens(name, src, o.preprocessor())
		if err != nil {
			return nil, err
		}
	}
	syntax, err := cdecl.Parse(tokens, o.ABI.language())
	if err != nil {
		return nil, err
	}
	return &File{name: name, options: o, syntax: syntax, resolvers: map[dialect]*resolver{}}, nil
}

// ErrNoType is wrapped by the error for a name that a file does not define.
var ErrNoType = errors.New("no such type")

// query is the file name in the position of a name given to Lookup.
const query = "type name"

// Lookup returns a type as C writes it, such as "struct conn", "conn_t *" or
// "float[4]". The word struct may be left out. A shader's loose uniforms are
// "Uniforms". Where the compilation units of a program disagree about a name,
// "struct conn@stubs.c" chooses one.
func (f *File) Lookup(name string) (*Type, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.debug != nil {
		name, f.debug.unit, _ = strings.Cut(name, "@")
		defer func() { f.debug.unit = "" }()
		if t, err := f.debug.lookup(name); !errors.Is(err, ErrNoType) {
			return t, err // it need not be a name that C could write
		}
	}
	for _, keyword := range []string{"uniform ", "buffer "} {
		name = strings.TrimPrefix(name, keyword)
	}
	tokens, err := cpp.Tokens(query, []byte(name), cpp.Config{})
	if err != nil {
		return nil, err
	}
	syntax, err := f.syntax.TypeName(tokens, cpp.Pos{File: query, Line: 1})
	if err != nil {
		return nil, err
	}
	return f.resolver(dialect{abi: f.options.ABI}).resolve(syntax, cpp.Pos{File: query, Line: 1})
}

// Types yields each type that the file itself defines, leaving out those of
// its includes, or the reason why it cannot be laid out.
func (f *File) Types() iter.Seq2[*Type, error] {
	return func(yield func(*Type, error) bool) {
		for _, o := range f.definitions() {
			if !yield(o.t, o.err) {
				return
			}
		}
	}
}

func (f *File) definitions() (list []outcome) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.debug != nil {
		return f.debug.definitions()
	}
	for _, syntax := range f.syntax.Defined {
		if pos, listed := listing(syntax); listed && pos.File == f.name {
			t, err := f.resolver(dialect{abi: f.options.ABI}).resolve(syntax, pos)
			list = append(list, outcome{t, err})
		}
	}
	for _, skipped := range f.syntax.Skipped {
		if skipped.Pos.File == f.name {
			list = append(list, outcome{err: skipped.Err})
		}
	}
	return list
}

// listing says where a definition is, and whether it is a named type with a layout.
func listing(syntax cdecl.Type) (cpp.Pos, bool) {
	if d, ok := syntax.(*cdecl.Typedef); ok {
		return d.Pos, isObject(d.Type)
	}
	head := cdecl.Head(syntax)
	return head.Pos, head.Tag != ""
}

// isObject reports whether t is meant to have a size.
func isObject(t cdecl.Type) bool {
	for range maxDepth {
		switch s := t.(type) {
		case *cdecl.Typedef:
			t = s.Type
		case *cdecl.Qualified:
			t = s.Type
		case *cdecl.Basic:
			return s.Name != "void"
		case *cdecl.Func:
			return false
		default:
			return cmp.Or(cdecl.Head(t), &cdecl.Tagged{Defined: true}).Defined
		}
	}
	return true
}
