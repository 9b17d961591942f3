package recording

import (
	"fmt"

	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/stack"
)

// A siteID indexes a siteTable.
type siteID uint32

// The sites that every table starts with.
const (
	truncatedSite siteID = iota
	shortenedSite
	kernelSite
)

// A siteTable numbers the sites that samples pass through, and names them afterwards.
type siteTable struct {
	ids    map[lang.Site]siteID
	sites  []site
	named  int // how many of sites
	frames map[Frame]*Frame
}

type site struct {
	lang.Site
	frames          []*Frame
	collector, wait string
}

func newSiteTable() *siteTable {
	t := &siteTable{ids: map[lang.Site]siteID{}, frames: map[Frame]*Frame{}}
	for _, name := range []string{truncatedMarker, shortenedMarker, kernelMarker} {
		t.sites = append(t.sites, site{frames: []*Frame{t.marker(name)}})
	}
	t.named = len(t.sites)
	return t
}

func (t *siteTable) id(s lang.Site) siteID {
	id, ok := t.ids[s]
	if ok {
		return id
	}
	id = siteID(len(t.sites))
	t.ids[s], t.sites = id, append(t.sites, site{Site: s})
	return id
}

// forget is called when addresses change their meaning. Sites seen so far keep their names.
func (t *siteTable) forget() { clear(t.ids) }

func (t *siteTable) intern(f Frame) *Frame {
	if t.frames[f] == nil {
		t.frames[f] = &f
	}
	return t.frames[f]
}

func (t *siteTable) marker(name string) *Frame { return t.intern(Frame{Function: name, Kind: Marker}) }

// nameOne names the oldest site that has no name, and reports whether there was one.
func (t *siteTable) nameOne(prog *program) bool {
	if t.named == len(t.sites) {
		return false
	}
	s := &t.sites[t.named]
	t.named++
	info := prog.sampler.Describe(s.Site)
	s.collector, s.wait = info.Collector, info.Wait
	for i, f := range info.Frames {
		frame := Frame{Function: f.Function, File: f.File, Line: f.Line, Kind: kindOf(info, i), Approximate: info.Approximate, Inlined: f.Inlined}
		if frame.Function == "" {
			frame.Function = prog.unnamed(f)
		}
		s.frames = append(s.frames, t.intern(frame))
	}
	return true
}

// kindOf says whose code frame i of a site runs.
func kindOf(info lang.SiteInfo, i int) FrameKind {
	switch {
	case info.Frames[i].Lang == stack.C:
		return Native
	case i < len(info.Installed) && info.Installed[i]:
		return Library
	}
	return Own
}

// unnamed names a function that has no symbol by where it starts in its file,
// so that its samples add up.
func (prog *program) unnamed(f stack.Frame) string {
	if f.Module == "" {
		return "[unknown]"
	}
	offset := f.Offset
	if start, ok := prog.unwinder.FunctionStart(f.PC - 1); ok && f.Lang == stack.C {
		offset -= f.PC - start
	}
	return fmt.Sprintf("%s+%#x", f.Module, uint64(offset))
}
