package sampler

import (
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/stack"
)

// The parts of a site's Detail.
const (
	kindMask    = 0xff
	interrupted = 1 << 8
	isBlock     = 1 << 9 // the site is one block of the allocation whose descriptor is at PC
	blockShift  = 16
)

func siteOf(pc code.PC) lang.Site {
	site := lang.Site{PC: pc.Addr, Detail: uint64(pc.Kind)}
	if pc.Interrupted {
		site.Detail |= interrupted
	}
	return site
}

func blockSite(d *code.Descriptor, block int) lang.Site {
	return lang.Site{PC: d.PC, Detail: uint64(code.OCaml) | isBlock | uint64(block)<<blockShift}
}

// Describe implements [lang.Sampler].
func (s *Sampler) Describe(site lang.Site) lang.SiteInfo {
	pc := code.PC{Addr: site.PC, Kind: code.Kind(site.Detail & kindMask), Interrupted: site.Detail&interrupted != 0}
	frame := unwind.Frame{PC: pc.Addr, Interrupted: pc.Interrupted}
	var info lang.SiteInfo
	var found []code.Location
	if site.Detail&isBlock != 0 {
		found = s.r.BlockLocations(s.r.DescriptorAt(pc.Addr), int(site.Detail>>blockShift))
	}
	if found == nil {
		found = s.r.LocationsAt(pc)
		info.Approximate = s.lacksLine(pc, frame.Site())
	}
	// Its calls name a unit's top level after the unit, and its symbol adds a word.
	if own := &found[len(found)-1]; strings.HasSuffix(s.r.SymbolName(frame.Site()), "entry") {
		own.Function = strings.TrimSuffix(own.Function, ".entry")
	}
	info.Frames = s.r.Describe(&frame, pc.Kind, found)
	inOCaml := info.Frames[0].Lang == stack.OCaml
	for i, loc := range found {
		if inOCaml {
			info.Frames[i].Function = loc.Name()
		}
		module, _, _ := strings.Cut(info.Frames[i].Function, ".")
		info.Installed = append(info.Installed, s.installed(module))
	}
	if !inOCaml {
		name := s.r.SymbolName(frame.Site())
		info.Collector, info.Wait = collectorWork(name), waitUnder(name)
	}
	return info
}

// lacksLine reports whether native code has neither a descriptor nor DWARF at pc.
func (s *Sampler) lacksLine(pc code.PC, site core.Addr) bool {
	if pc.Kind != code.OCaml || !pc.Interrupted && s.r.DescriptorAt(pc.Addr) != nil {
		return false
	}
	_, _, ok := s.r.Unwinder().Line(site)
	return !ok
}

// collectorWork names the collection that a function of the runtime does, if any.
func collectorWork(function string) string {
	switch threads.CollectionIn(function) {
	case threads.MinorCollection:
		return "minor"
	case threads.MajorCollection:
		return "major"
	case threads.Compaction:
		return "compaction"
	}
	switch function {
	case "caml_gc_dispatch", "caml_poll_gc_work", "caml_handle_gc_interrupt", "caml_handle_incoming_interrupts",
		"caml_try_run_on_all_domains_with_spin_work", "caml_minor_collection", "caml_garbage_collection":
		return lang.OtherCollection
	}
	return ""
}

// waitUnder says what a thread waits for when it sleeps under a function of the runtime.
func waitUnder(function string) string {
	switch function {
	case "caml_leave_blocking_section", "caml_thread_yield", "caml_c_thread_register",
		"caml_do_pending_actions_res": // where a thread is preempted, by a function without a symbol
		return "the runtime lock"
	case "caml_mutex_lock", "caml_ml_mutex_lock":
		return "a mutex"
	case "caml_condition_wait", "caml_ml_condition_wait":
		return "a condition"
	case "caml_channel_lock":
		return "a channel's lock"
	case "caml_thread_join":
		return "a thread to end"
	}
	return ""
}
