// Package cpp turns a C, Metal or GLSL source into preprocessed tokens that
// know their file, their line and the #pragma pack in force.
//
// The preprocessor is modernc.org/cc's. It reports no positions with its
// output, so every line that it reads is preceded by a pragma that says where
// the line came from. Directives take no part in macro expansion, so these
// cannot change what a source means.
package cpp

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"modernc.org/cc/v4"
)

// Limits on one source with all that it includes.
const (
	MaxFileSize     = 16 << 20
	maxIncludeDepth = 200
	maxLines        = 2_000_000
	maxExpansion    = 8_000_000 // tokens read, rescans included
)

// A Pos is a line of a file.
type Pos struct {
	File string
	Line int
}

// Errorf returns an error that starts with the position.
func (p Pos) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", p.File, p.Line, fmt.Errorf(format, args...))
}

// A Token is one word, literal or operator of the preprocessed source.
type Token struct {
	Text string
	Pos  Pos
	Pack int // the cap that #pragma pack puts on alignment here; 0 for none
}

// Config says where headers are and which macros are predefined.
type Config struct {
	Prelude     string   // directives read before the source
	IncludeDirs []string // searched first
	SystemDirs  []string // searched after the compiler's own headers, which are built in
	HasLibc     bool     // SystemDirs hold a C library for the target
	Triple      string   // the target, for messages
}

// Tokens preprocesses src, the contents of the file called name.
func Tokens(name string, src []byte, c Config) (tokens []Token, err error) {
	text, err := stamp(name, src)
	if err != nil {
		return nil, err
	}
	out := &collector{pos: Pos{name, 1}, once: map[string]bool{}}
	fsys := &files{}
	dirs := c.searchPath()
	config := &cc.Config{
		FS:              fsys,
		FSOnly:          true,
		IncludePaths:    append([]string{""}, dirs...),
		SysIncludePaths: dirs,
		PragmaHandler:   out.pragma,
		ExpansionLimit:  maxExpansion,
	}
	// A panic is the only way to stop the library from a pragma, and the way
	// that it stops itself on some malformed directives.
	defer func() {
		switch r := recover().(type) {
		case nil:
		case stop:
			tokens, err = nil, r.error
		default:
			tokens, err = nil, out.pos.Errorf("malformed preprocessor directive or macro call")
		}
	}()
	// Only a source of this name may define the standard macros.
	sources := []cc.Source{{Name: "<predefined>", Value: c.Prelude}, {Name: name, Value: text}}
	if err := cc.Preprocess(config, sources, out); err != nil {
		if fsys.err != nil {
			return nil, fsys.err
		}
		return nil, c.explain(err)
	}
	return out.tokens, nil
}

// explain keeps the library's first complaint and adds what to do about it.
func (c Config) explain(err error) error {
	first, _, _ := strings.Cut(err.Error(), "\n")
	first = regexp.MustCompile(`^(.*?:\d+):\d+:`).ReplaceAllString(first, "$1:")
	first = strings.Replace(first, "Config.ExpansionLimit", "in tokens,", 1)
	if strings.Contains(first, "include file not found") {
		first += "; name its directory with -I"
		if !c.HasLibc && c.Triple != "" {
			first += " (no C library for " + c.Triple + " is installed)"
		}
	}
	return errors.New(first)
}

// stop is the panic that abandons preprocessing.
type stop struct{ error }

// A collector receives the preprocessor's output and its pragmas, in order.
type collector struct {
	tokens []Token
	pos    Pos
	lines  int
	depth  int
	once   map[string]bool
	pack   packState
}

// Write takes one token, or white space.
func (c *collector) Write(p []byte) (int, error) {
	if text := bytes.TrimSpace(p); len(text) > 0 {
		c.tokens = append(c.tokens, Token{string(text), c.pos, c.pack.current})
	}
	return len(p), nil
}

func (c *collector) pragma(tokens []cc.Token) error {
	var words []string
	for i := range tokens {
		if word := strings.TrimSpace(tokens[i].SrcStr()); word != "" {
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		return nil
	}
	var err error
	switch words[0] {
	case linePragma:
		c.pos.File = tokens[0].Position().Filename
		c.pos.Line, _ = strconv.Atoi(words[len(words)-1])
		c.lines++
		if c.lines > maxLines {
			err = fmt.Errorf("more than %d lines, counting included files", maxLines)
		}
	case enterPragma:
		c.depth++
		if c.depth > maxIncludeDepth {
			err = fmt.Errorf("includes nest more than %d deep; does a file include itself?", maxIncludeDepth)
		}
	case leavePragma:
		c.depth--
	case "once":
		if c.once[c.pos.File] {
			c.depth--
			return cc.SkipSource
		}
		c.once[c.pos.File] = true
	case "pack":
		err = c.pack.apply(words[1:])
	case "ms_struct", "scalar_storage_order", "options", "align":
		err = fmt.Errorf("#pragma %s changes layouts in a way that is not supported", words[0])
	}
	if err != nil {
		panic(stop{c.pos.Errorf("%w", err)})
	}
	return nil
}
