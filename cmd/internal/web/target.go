package web

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// A Target is a core, a snapshot or the copy of a process, as the explorer shows it.
type Target struct {
	name    string
	session *cli.Session
	earlier *Target             // nil unless there is one to compare with
	sources map[string][]string // the lines of each file that has been asked for
	// notes are about the target as a whole. The runtime makes each only once, so they are kept.
	notes []string
	// remarks are about the request that is being served.
	remarks []string
}

// Open opens a target for a long stay: a live process is copied, and runs on.
func Open(ctx context.Context, s *cli.Session, name string) (*Target, error) {
	t := &Target{name: name, sources: map[string][]string{}}
	note := func(text string) {
		if !slices.Contains(t.notes, text) {
			t.notes = append(t.notes, text)
			s.Notef("%s", text)
		}
	}
	opened, err := s.WithNotes(note, func(text string) { t.remarks = append(t.remarks, text) }).Open(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := opened.KeepTarget(ctx); err != nil {
		return nil, errors.Join(err, opened.Process().Close())
	}
	t.session = opened
	return t, nil
}

// Close frees the target.
func (t *Target) Close() error { return t.session.Process().Close() }

// SelectThread does as --thread does. Zero selects none.
func (t *Target) SelectThread(id int) error {
	if id != 0 && !slices.ContainsFunc(t.session.Process().Threads(), func(t core.Thread) bool { return t.ID == id }) {
		return fmt.Errorf("there is no thread %d; stack lists them", id)
	}
	t.session.SelectThread(id)
	return nil
}

// CompareWith adds the view of what grew since an earlier target.
func (t *Target) CompareWith(earlier *Target) { t.earlier = earlier }

// guard runs work, and fails if the files of either target changed under it.
func (t *Target) guard(work func() error) error {
	t.remarks = nil
	if t.earlier != nil {
		return t.earlier.guard(func() error { return t.session.Guard(work) })
	}
	return t.session.Guard(work)
}

// value evaluates an expression. It drops the remarks on that, which the report of print has.
func (t *Target) value(expr string, raw bool) (value.Value, error) {
	defer func(earlier []string) { t.remarks = earlier }(t.remarks)
	options := t.session.ValueOptions()
	options.Raw = raw
	return t.session.Runtime().Value(expr, options)
}

// readable reports whether the target has the memory at an address.
func (t *Target) readable(addr core.Addr) bool {
	_, err := t.session.Process().Bytes(addr, 1)
	return err == nil
}

// gives reports whether an expression gives the block at addr, or any value if that is 0.
func (t *Target) gives(expr string, addr core.Addr) bool {
	v, err := t.value(expr, false)
	return err == nil && (addr == 0 || render.BlockOf(v) == addr)
}

// A document is a report, and the notes on its target so far.
type document struct {
	render.Document
	General []string `json:"general,omitempty"`
}

// The columns of a document that fills the window, and of one beside the tree of a value.
const fullWidth, halfWidth = 140, 68

// document lays out a report, with the remarks that its command made.
func (t *Target) document(ctx context.Context, report render.Report, remarks []string, width int) (document, error) {
	resolver := render.Resolver{Gives: t.gives, Readable: t.readable, Source: t.sourceLine}
	doc, err := render.NewDocument(ctx, report, slices.Compact(slices.Clone(remarks)), width, resolver)
	return document{doc, t.generalNotes()}, err
}

// generalNotes returns the notes on the target, less those that say what it lacks: every view starts with that.
func (t *Target) generalNotes() []string {
	return slices.DeleteFunc(slices.Clone(t.notes), func(note string) bool {
		return slices.ContainsFunc(t.session.Partial(), func(reason string) bool { return strings.Contains(note, reason) })
	})
}

// source returns the lines of a source file, or nil.
func (t *Target) source(file string) []string {
	lines, known := t.sources[file]
	if reader, ok := t.session.Runtime().(lang.SourceReader); ok && !known {
		lines = reader.Source(file)
		t.sources[file] = lines
	}
	return lines
}

func (t *Target) sourceLine(file string, line int) string {
	lines := t.source(file)
	if line < 1 || line > len(lines) {
		return ""
	}
	return lines[line-1]
}
