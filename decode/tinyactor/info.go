package tinyactor

import (
	"fmt"
	"strings"

	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/value"
)

// Info describes the VM: its layout, its actors and how their memory divides.
func (vm *VM) Info() info.Report {
	var used, rest, other, mailboxes, chunks, messages int64
	states := map[State]int{}
	actors := vm.actors().actors
	for _, a := range actors {
		states[a.state]++
		used, rest = used+int64(len(a.heap.data)), rest+a.allocated-int64(len(a.heap.data))
		other += int64(a.other.end - a.other.start)
		mailboxes, messages = mailboxes+a.mailboxBytes(), messages+int64(len(a.messages))
		for _, chunk := range a.chunks[min(1, len(a.chunks)):] { // the first is part of the actor's own block
			chunks += int64(chunk.end - chunk.start)
		}
	}
	parts := []info.Part{
		{Name: "actors' heaps, objects", Bytes: used},
		{Name: "actors' stacks and free space", Bytes: rest},
		{Name: "other semispaces", Bytes: other},
		{Name: "mailboxes", Bytes: mailboxes + messages*messageHeaderSize},
		{Name: "actors' structs", Bytes: int64(len(actors) * vm.layout.size)},
	}
	if vm.layout.hasArena() {
		parts = append(parts, info.Part{Name: "arenas of C calls", Bytes: chunks})
	}
	report := info.New(vm.proc, parts)
	report.Runtime, report.Version, report.Backend = "tinyactor", "layout "+vm.layout.name, "bytecode"
	source := "the known field lists"
	if vm.layout.fromDWARF {
		source = "DWARF"
	}
	report.Facts = []info.Fact{
		{Name: "VM", Text: fmt.Sprintf("at %v, with offsets from %s", vm.addr, source)},
		{Name: "actors", Text: describeStates(len(actors), states) + fmt.Sprintf("; %s spawned in all", value.Count(int(vm.procs.len)))},
		{Name: "messages", Text: value.Count(messages) + " queued"},
		{Name: "program", Text: fmt.Sprintf("%s in %s of code", value.Plural(int(vm.functions.len), "function"), value.Bytes(int64(vm.code.len)))},
	}
	report.Notes = append(report.Notes, vm.gaps()...)
	return report
}

func describeStates(total int, states map[State]int) string {
	var counts []string
	for _, state := range []State{Running, Receiving, WaitingIO, Dead, Damaged} {
		if states[state] > 0 {
			counts = append(counts, value.Count(states[state])+" "+string(state))
		}
	}
	if counts == nil {
		return "none"
	}
	return fmt.Sprintf("%s (%s)", value.Count(total), strings.Join(counts, ", "))
}
