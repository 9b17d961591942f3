package gcheap

import (
	"fmt"
	"path"
	"slices"
	"sort"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
)

// pluginTables returns the tables of roots that Dynlink has registered. It does
// not need the plugins' files.
func (r *Heap) pluginTables() ([]core.Addr, error) {
	const next = 8
	user := "caml_register_dyn_global"
	if r.Exports(user + "s") {
		user += "s"
	}
	head := r.Static("caml_dyn_globals", user, func(a core.Addr, _ []core.Addr) int {
		m := r.Peek()
		return cmem.ScoreIf(r.Process().ModuleAt(m.Addr(m.Addr(a))) != nil)
	})
	if head == 0 {
		return nil, nil
	}
	var tables []core.Addr
	m := r.Peek()
	for link := range m.List(m.Addr(head), next) {
		tables = append(tables, m.Addr(link))
	}
	return tables, m.Err
}

// namelessTables returns the pluginTables that are no known unit's, as when a
// plugin's file is gone.
func (r *Heap) namelessTables() ([]core.Addr, error) {
	if r.Bytecode() {
		return nil, nil
	}
	tables, err := r.pluginTables()
	if len(tables) == 0 {
		return nil, err
	}
	units, _ := r.Units() // their absence is reported with their roots
	known := map[core.Addr]bool{}
	for _, u := range units {
		known[u.GCRoots] = true
	}
	return slices.DeleteFunc(tables, func(table core.Addr) bool { return known[table] }), err
}

func (r *Heap) namelessGlobals(set *RootSet) {
	tables, err := r.namelessTables()
	set.Missing.add("global values of plugins", err)
	m := r.Peek()
	for _, table := range tables {
		mapping, _ := r.Process().MappingAt(table)
		name := "a global of the plugin " + path.Base(mapping.File)
		for block := range m.Table(table) {
			for slot := range m.Fields(block) {
				set.add(m, Root{Kind: RuntimeRoot, Name: name, Slot: slot})
			}
		}
		set.Missing.take(m, name)
	}
}

// noteHooks says that a library scans roots by itself, where no reader can follow.
func (r *Heap) noteHooks(set *RootSet) {
	hook := r.Peek().Global("caml_scan_roots_hook")
	if r.inThreadLibrary(hook) {
		hook = r.chainedHook(hook)
	}
	if hook != 0 {
		set.Missing = append(set.Missing, fmt.Sprintf("those of a library that set caml_scan_roots_hook (to %v)", hook))
	}
}

// inThreadLibrary reports whether a hook may be the Thread library's, which has no symbol once
// stripped. The hook of a library linked next to it passes too, but that hook calls the Thread
// library's in turn.
func (r *Heap) inThreadLibrary(hook core.Addr) bool {
	const librarySize = 32 << 10
	self, err := r.Symbol("caml_thread_self")
	return err == nil && max(hook, self)-min(hook, self) <= librarySize
}

// chainedHook returns the hook that the Thread library's found in place and
// calls in turn, or 0. It is the only code that any of its variables points to.
func (r *Heap) chainedHook(hook core.Addr) core.Addr {
	for _, variable := range r.variablesAt(hook) {
		previous := r.Peek().Addr(variable)
		if mapping, _ := r.Process().MappingAt(previous); mapping.Perm&core.Exec != 0 {
			return previous
		}
	}
	return 0
}

// variablesAt returns the variables of the C function that starts at entry.
func (r *Heap) variablesAt(entry core.Addr) []core.Addr {
	module := r.Process().ModuleAt(entry)
	if module == nil {
		return nil
	}
	const largest = 4096
	size := sort.Search(largest, func(n int) bool {
		start, _ := r.Unwinder().FunctionStart(entry.Add(int64(n)))
		return start != entry
	})
	return r.Variables(core.Symbol{Addr: entry, Size: uint64(size), Module: module})
}
