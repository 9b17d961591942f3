package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/tinyactor"
	"github.com/camlscope/camlscope/decode/value"
)

// Actors is the actors command.
var Actors = &cli.Command{
	Name:    "actors",
	Args:    "TARGET",
	Summary: "List the actors of a tinyactor VM",
	Help: `List each actor of a tinyactor VM: its state, how much of its heap is used and
how much is live, its calls, its queued messages and, inside a C call, its arena.

Text shows 20 actors and the start of each list; JSON shows every actor. For
one message in full, use: print TARGET 'actor5.mailbox.(0)'.`,
	Examples: []string{
		"actors core",
		"actors 4242 --sort mailbox --limit 5",
		"actors core --pid 5 --length 0",
	},
	Flags: actorFlags,
}

func actorFlags(flags *pflag.FlagSet) cli.Action {
	order := flags.String("sort", "live", "the `ORDER`: live or used (bytes of heap), mailbox (messages), or pid")
	pids := flags.IntSlice("pid", nil, "show only the actors with these `IDS`")
	limit := cli.LimitFlag(flags, 20)
	length := cli.CountFlag(flags, "length", 8, "show `N` frames, messages and objects of each; 0 means all")
	return func(ctx context.Context, s *cli.Session, _ []string) (render.Report, error) {
		q := tinyactor.Query{Order: tinyactor.Order(*order), PIDs: *pids, Limit: *limit, Length: *length}
		if !slices.Contains([]tinyactor.Order{tinyactor.ByLive, tinyactor.ByUsed, tinyactor.ByMailbox, tinyactor.ByPID}, q.Order) {
			return nil, cli.Usagef("--sort is one of live, used, mailbox and pid")
		}
		asJSON, _ := flags.GetBool("json") // every command that reports has it
		if asJSON && !flags.Changed("limit") {
			q.Limit = 0
		}
		if asJSON && !flags.Changed("length") {
			q.Length = 10_000
		}
		vm, err := cli.As[*tinyactor.VM](s, "actors")
		if err != nil {
			return nil, err
		}
		listing, err := vm.Actors(ctx, q)
		return actorsReport{listing}, err
	}
}

type actorsReport struct{ tinyactor.Listing }

// WriteJSON writes one actor to a line: there may be a million.
func (r actorsReport) WriteJSON(p *render.Page) {
	totals, err := json.Marshal(r.Totals)
	p.Fail(err)
	_, _ = p.Write(append(bytes.TrimSuffix(totals, []byte("}")), ",\"actors\":[\n"...)) // the page keeps any error
	encoder := json.NewEncoder(p)
	for i, a := range r.Actors {
		if i > 0 {
			p.Printf(",")
		}
		spellOut(a.Mailbox)
		for _, chunk := range a.Arena {
			spellOut(chunk.Objects)
		}
		p.Fail(encoder.Encode(a))
	}
	p.Printf("]}\n")
}

// spellOut gives each value its whole text, as print does in JSON.
func spellOut(values []value.Value) {
	const width = 2000
	for i, v := range values {
		if v.Children != nil {
			values[i].Text = value.Summary(v, width)
		}
	}
}

func (r actorsReport) WriteText(p *render.Page) {
	for _, a := range r.Actors {
		writeActor(p, a)
		p.Printf("\n")
	}
	p.Printf("%s: %s live of %s used, %s queued\n",
		value.Plural(r.Total, "actor"), value.Bytes(r.LiveBytes), value.Bytes(r.UsedBytes), value.Plural(r.Messages, "message"))
	if len(r.Actors) < r.Total {
		p.Notef("showing %d; --limit 0 shows all", len(r.Actors))
	}
	for _, why := range r.Missing {
		p.Notef("the figures may be too low: %s", why)
	}
}

func writeActor(p *render.Page, a tinyactor.Actor) {
	name, state := fmt.Sprint("actor ", a.PID), string(a.State)
	if a.Main {
		name += " (main)"
	}
	if a.FD != nil {
		state = fmt.Sprint("waiting for fd ", *a.FD)
	}
	if a.Arena != nil {
		state += ", inside a C call"
	}
	p.Printf("%s: %s; %s live of %s used\n", render.Bold(name), state, value.Bytes(a.LiveBytes), value.Bytes(a.UsedBytes))
	for _, damage := range a.Damage {
		p.Printf("  %s\n", render.Red(damage))
	}
	if a.Depth > 0 {
		p.Printf("  %s %s\n", render.Dim("in"), describeCalls(a))
	}
	if a.Messages > 0 {
		writeMailbox(p, a)
	}
	for i, chunk := range a.Arena {
		p.Printf("  %s at %v: %d of %d bytes used, %s\n",
			render.Dim(fmt.Sprint("arena chunk ", i)), chunk.Addr, chunk.Used, chunk.Capacity, value.Plural(chunk.Count, "object"))
		writeValues(p, chunk.Objects, chunk.Count, func(i int) string { return chunk.Objects[i].Addr.String() })
	}
}

// describeCalls writes the frames on one line, innermost first.
func describeCalls(a tinyactor.Actor) string {
	names := make([]string, len(a.Frames))
	for i, f := range a.Frames {
		names[i] = f.Function
	}
	if more := a.Depth - len(names); more > 0 {
		names = append(names, "... "+value.Count(more)+" more")
	}
	return strings.Join(names, " < ")
}

func writeMailbox(p *render.Page, a tinyactor.Actor) {
	p.Printf("  %s %s, %s", render.Dim("mailbox:"), value.Plural(a.Messages, "message"), value.Bytes(a.MailboxBytes))
	if a.Skipped > 0 {
		p.Printf("; %s matched no pattern", value.Count(a.Skipped))
	}
	p.Printf("\n")
	writeValues(p, a.Mailbox, a.Messages, func(i int) string { return fmt.Sprint(i) })
}

// writeValues writes the first values of total, one to a line.
func writeValues(p *render.Page, values []value.Value, total int, label func(int) string) {
	for i, v := range values {
		p.Printf("    %s  %s\n", render.Dim(label(i)), value.Summary(v, p.Width-6-len(label(i))))
	}
	if total > len(values) {
		p.Printf("    %s\n", render.Dim("... "+value.Count(total-len(values))+" more"))
	}
}
