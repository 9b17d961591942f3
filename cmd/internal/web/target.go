package web

import (
	"context"
	"errors"
	"fmt"
	"slices"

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

	// targetNotes are those about the target as a whole, such as a missing file. Each
	// is made once, by whichever command first needs the thing. commandNotes are those
	// of the command that is running.
	targetNotes, commandNotes []string
}

// Open opens a target for a long stay: a live process is copied, and runs on.
func Open(ctx context.Context, s *cli.Session, name string) (*Target, error) {
	t := &Target{name: name, sources: map[string][]string{}}
	opened, err := s.WithNotes(func(note string) {
		s.Notef("%s", note)
		t.targetNotes = append(t.targetNotes, note)
	}).Open(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := opened.KeepTarget(ctx); err != nil {
		return nil, errors.Join(err, opened.Process().Close())
	}
	t.session = opened.WithNotes(func(note string) { t.commandNotes = append(t.commandNotes, note) })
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
	t.commandNotes = nil
	if t.earlier != nil {
		return t.earlier.guard(func() error { return t.session.Guard(work) })
	}
	return t.session.Guard(work)
}

func (t *Target) value(expr string, raw bool) (value.Value, error) {
	options := t.session.ValueOptions()
	options.Raw = raw
	return t.session.Runtime().Value(expr, options)
}

// gives reports whether an expression gives the block at addr, or any value if that is 0.
func (t *Target) gives(expr string, addr core.Addr) bool {
	v, err := t.value(expr, false)
	return err == nil && (addr == 0 || render.BlockOf(v) == addr)
}

// document lays out a report, with the notes that its command made.
func (t *Target) document(ctx context.Context, report render.Report) (render.Document, error) {
	return render.NewDocument(ctx, report, t.commandNotes, render.Resolver{Gives: t.gives, Source: t.sourceLine})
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
