package view

import (
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestMain(m *testing.M) { fixture.SeededMain(m) }

// An arena is memory built by hand: one mapping, and a runtime that knows nothing.
type arena struct {
	data  []byte
	reads int
}

const arenaStart core.Addr = 0x10000

func (m *arena) block(tag repr.Tag, fields ...repr.Word) repr.Word {
	m.data = binary.LittleEndian.AppendUint64(m.data, uint64(len(fields))<<10|uint64(tag))
	w := repr.Word(arenaStart) + repr.Word(len(m.data))
	for _, f := range fields {
		m.data = binary.LittleEndian.AppendUint64(m.data, uint64(f))
	}
	return w
}

func (m *arena) set(w repr.Word, i int, field repr.Word) {
	binary.LittleEndian.PutUint64(m.data[int(w.Addr()-arenaStart)+i*repr.WordSize:], uint64(field))
}

// chain returns n pairs that end in last.
func (m *arena) chain(n int, last repr.Word) repr.Word {
	for ; n > 0; n-- {
		last = m.block(0, tagged(int64(n)), last)
	}
	return last
}

func (m *arena) decode(w repr.Word, o value.Options) value.Value {
	return m.decoder(o).Decode(Ref{Word: w})
}

func (m *arena) decoder(o value.Options) *Decoder {
	return &Decoder{Reader: &repr.Reader{Memory: m, Major: 5, Minor: 3}, Runtime: m, Options: o}
}

func (m *arena) Bytes(a core.Addr, n int) ([]byte, error) {
	m.reads++
	if offset := uint64(a - arenaStart); offset <= uint64(len(m.data)) && uint64(n) <= uint64(len(m.data))-offset {
		return m.data[offset:][:n], nil
	}
	return nil, errors.New("not mapped")
}

func (m *arena) Word(a core.Addr) (uint64, error) {
	b, err := m.Bytes(a, repr.WordSize)
	if err != nil {
		return 0, err
	}
	return binary.LittleEndian.Uint64(b), nil
}

func (m *arena) MappingAt(a core.Addr) (core.Mapping, bool) {
	mapping := core.Mapping{Start: arenaStart, End: arenaStart.Add(int64(len(m.data))), Perm: core.Exec}
	return mapping, mapping.Contains(a)
}

// CString gives every custom block one of the identifiers that have a payload to get wrong.
func (m *arena) CString(a core.Addr, _ int) (string, error) {
	ids := []string{"_bigarr02", repr.ZarithID, repr.ChannelID, repr.MutexID, repr.Int64ID}
	return ids[a%core.Addr(len(ids))], nil
}

func (*arena) SymbolAt(core.Addr) (core.Symbol, bool) { return core.Symbol{}, false }
func (*arena) Check(core.Addr) error                  { return nil }
func (*arena) Function(core.Addr) (string, string)    { return "", "" }
func (*arena) EmptySlot() (repr.Word, bool)           { return 0, true }

func TestDamageSpoilsOneField(t *testing.T) {
	var m arena
	huge := m.block(0, repr.Unit)
	m.set(huge, -1, 1<<50)
	double := m.block(repr.DoubleTag, 0, 0)
	stray := m.block(repr.InfixTag, 1, 1)
	broken := m.chain(3, 0x18)
	got := m.decode(m.block(1, huge, double, stray, broken, tagged(5)), value.Options{}).String()
	for _, want := range []string{
		"run past the end of mapped memory", "tag 253 with 2 words", "is not inside a closure",
		"1 :: 2 :: 3 :: <invalid 0x18: unmapped>", ", 5)",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s\nlacks %q", got, want)
		}
	}
}

// Work is counted in reads, which unlike time are the same on every run.
func TestLongChainsTakeLinearWork(t *testing.T) {
	const n, readsPerCell = 30_000, 20
	for name, last := range map[string]repr.Word{"list": repr.Unit, "pairs": tagged(5)} {
		var m arena
		v := m.decode(m.chain(n, last), value.Options{Thorough: true})
		var out strings.Builder
		outcome, err := value.WriteText(t.Context(), &out, v, value.Limits{}, 80)
		if err != nil || outcome.Cut || !strings.Contains(out.String(), "30000") || m.reads > readsPerCell*n {
			t.Errorf("%s: %d reads, %+v, %v", name, m.reads, outcome, err)
		}
		if isList := out.String()[0] == '['; isList != (name == "list") {
			t.Errorf("%s starts %.20s", name, &out)
		}
	}
}

func TestAScreenOfALongListReadsLittle(t *testing.T) {
	var m arena
	if _, err := value.WriteScreen(io.Discard, m.decode(m.chain(500_000, repr.Unit), value.Options{}), 80); err != nil || m.reads > 50_000 {
		t.Errorf("%d reads, %v", m.reads, err)
	}
}

func TestACircleBeyondTheBudgetEnds(t *testing.T) {
	var m arena
	last := m.chain(1, repr.Unit)
	first := m.chain(15_000, last)
	m.set(last, 1, first)
	var out strings.Builder
	_, err := value.WriteText(t.Context(), &out, m.decode(first, value.Options{}), value.Limits{}, 0)
	if err != nil || !strings.HasSuffix(out.String(), "runs in a circle>]") {
		t.Errorf("%v; the text ends %q", err, out.String()[max(0, out.Len()-80):])
	}
}

func TestRandomMemoryNeverPanics(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m arena
		word := rapid.OneOf(rapid.Uint64Range(0, 9), rapid.Uint64(), rapid.Map(rapid.Uint64Range(0, 100), func(i uint64) uint64 {
			return uint64(arenaStart) + i*repr.WordSize
		}))
		var blocks []repr.Word
		for range 30 {
			var fields []repr.Word
			for _, w := range rapid.SliceOfN(word, 0, 8).Draw(t, "fields") {
				fields = append(fields, repr.Word(w))
			}
			blocks = append(blocks, m.block(repr.Tag(rapid.IntRange(244, 260).Draw(t, "tag")), fields...))
		}
		for _, w := range blocks {
			picture := m.decoder(value.Options{}).Explain(Ref{Word: w}, 0, func(uint8) string { return "" })
			if m.decode(w, value.Options{}).String() == "" || picture.Summary == "" {
				t.Fatalf("nothing to say about %#x", w)
			}
		}
	})
}

func tagged(n int64) repr.Word { return repr.Word(n)<<1 | 1 }

func TestGuessingHasOneBudgetForAValue(t *testing.T) {
	// Both fields of each node lead on, so that each starts a list of all of them.
	const n = 50_000
	var m arena
	nodes := make([]repr.Word, n)
	for i := range nodes {
		nodes[i] = m.block(0, repr.Unit, repr.Unit)
	}
	for i, node := range nodes {
		m.set(node, 0, nodes[(7*i+3)%n])
		m.set(node, 1, nodes[(i+1)%n])
	}
	const shown = 1000
	if _, err := value.WriteText(t.Context(), io.Discard, m.decode(nodes[0], value.Options{}), value.Limits{Depth: 10, Length: 10, Nodes: shown}, 80); err != nil {
		t.Fatal(err)
	}
	if m.reads > 10*(guessBudget+10_000+shown*lateBudget) {
		t.Errorf("%d reads to show %d values", m.reads, shown)
	}
}

func TestGuessesOutlastTheBudget(t *testing.T) {
	var m arena
	lists := make([]repr.Word, 4)
	for i := range lists {
		lists[i] = m.chain(guessBudget/10, repr.Unit)
	}
	v := m.decode(m.block(1, lists...), value.Options{})
	for pass := range 10 {
		if last, _ := v.Children(3)(); last.Value.Len != guessBudget/10 {
			t.Fatalf("at pass %d a list has the length %d", pass, last.Value.Len)
		}
		_ = v.String()
	}
}
