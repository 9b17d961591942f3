package tasks

import (
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/task"
)

// addFibers makes a node and an edge of each parked fiber.
func (f *finder) addFibers() {
	if !f.Runtime.AtLeast(5, 0) {
		return
	}
	var conts []core.Addr
	f.eachBlock("Finding fibers", func(b repr.Block) {
		if b.Tag() == repr.ContTag && f.Runtime.IsParked(b.Addr) {
			conts = append(conts, b.Addr)
		}
	})
	running := f.runningFibers()
	sites := map[string]int32{}
	for _, cont := range conts {
		if f.ctx.Err() != nil {
			return
		}
		site, parked := f.fiberSite(cont, running, sites)
		if !parked {
			continue
		}
		n, e := int32(len(f.nodes)), int32(len(f.edges))
		f.nodes = append(f.nodes, node{addr: cont, firstEdge: e, endEdge: e + 1, input: none})
		f.edges = append(f.edges, edge{word: repr.Word(cont), from: n, to: none, site: site, task: none, after: none})
		f.addWait(n, wait{kind: task.Effect, object: repr.Word(cont), fd: none})
		f.handles[cont] = n
	}
	if f.isLinked("Eio") {
		f.report.Libraries = append(f.report.Libraries, "eio")
		f.addEioWaits()
	}
}

// runningFibers returns the handlers of the fibers that threads are in.
func (f *finder) runningFibers() map[core.Addr]bool {
	running := map[core.Addr]bool{}
	all, _ := f.Runtime.Threads() // the analysis has reported any fault
	for _, t := range all {
		_ = f.Runtime.Walk(t, func(frame *threads.Frame) bool {
			running[frame.Handler] = frame.Handler != 0
			return true
		})
	}
	return running
}

// fiberSite returns the site of a continuation, and false if that holds no parked fiber.
func (f *finder) fiberSite(cont core.Addr, running map[core.Addr]bool, sites map[string]int32) (int32, bool) {
	var key []byte
	var handler core.Addr // of the latest frame
	damaged := f.Runtime.WalkFiber(cont, func(frame *threads.Frame) bool {
		key, handler = binary.LittleEndian.AppendUint64(key, uint64(frame.PC)), frame.Handler
		return !running[handler]
	}) != nil
	// During a callback, the runtime keeps the parents of a running fiber in a continuation.
	if running[handler] || handler == 0 && !damaged {
		return none, false
	}
	site, known := sites[string(key)]
	if !known {
		var functions []*function
		for _, frame := range f.TraceFiber(cont).Frames {
			functions = append(functions, f.newFunction(frame))
		}
		site = f.addSite(functions)
		sites[string(key)] = site
	}
	return site, true
}

// A fiberFrame is a frame of a parked fiber.
type fiberFrame struct {
	functions []*function // those inlined into it, and last its own
	pointers  []repr.Word
	names     []string // of the pointers, in the program's own code
}

// in reports whether the frame is of one of the named functions, in a module whose name ends in suffix.
func (frame fiberFrame) in(suffix string, names ...string) bool {
	return slices.ContainsFunc(frame.functions, func(fn *function) bool {
		return fn.library && fn.within(names...) && slices.ContainsFunc(fn.path, func(part string) bool { return strings.HasSuffix(part, suffix) })
	})
}

// framesOf returns the frames of a parked fiber, innermost first.
func (f *finder) framesOf(cont core.Addr) (frames []fiberFrame) {
	_ = f.Runtime.WalkFiber(cont, func(frame *threads.Frame) bool { // the trace of its group reports damage
		functions, known := f.callSites[frame.PC]
		if !known {
			for _, location := range f.Runtime.Locations(frame) {
				functions = append(functions, f.newFunction(stack.Frame{Lang: stack.OCaml, Function: location.Name()}))
			}
			f.callSites[frame.PC] = functions
		}
		out := fiberFrame{functions: functions}
		isOwn := !functions[len(functions)-1].library
		for slot := range f.Runtime.Slots(frame) {
			if slot.Value.IsInt() || !frame.Holds(slot) {
				continue
			}
			out.pointers = append(out.pointers, slot.Value)
			if isOwn {
				out.names = append(out.names, f.SlotName(frame, slot))
			}
		}
		frames = append(frames, out)
		return true
	})
	return frames
}

// secondsUntil returns how long after the stop a time on the clock of the Mtime library is.
func (f *finder) secondsUntil(nanoseconds int64) (float64, bool) {
	clocks, ok := f.Runtime.Process().Clocks()
	return (time.Duration(nanoseconds) - clocks.Boot).Seconds(), ok
}
