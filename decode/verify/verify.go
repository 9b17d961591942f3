// Package verify is the result of checking a heap: findings, grouped by cause
// with the likeliest first. It knows no language.
package verify

import (
	"cmp"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// A Severity says whether a finding is certainly a fault.
type Severity string

// The severities.
const (
	Error   Severity = "error"   // a rule of the runtime is broken
	Warning Severity = "warning" // it may be, or soon will be
)

// A Kind is a class of fault.
type Kind string

// The kinds of fault.
const (
	BadHeader       Kind = "bad-header"       // no block can have this header
	BadPadding      Kind = "bad-padding"      // a string's last word gives no length
	BadCustom       Kind = "bad-custom"       // a custom block lacks its operations
	BadClosure      Kind = "bad-closure"      // a closure lacks its code or its layout
	BadMalloc       Kind = "bad-malloc"       // the C allocator's records are overwritten
	MissingBarrier  Kind = "missing-barrier"  // an old block points to a young one, unbeknown to the collector
	BadRoot         Kind = "bad-root"         // a registered root holds what the collector cannot take
	Dangling        Kind = "dangling"         // a pointer to freed, moved or unallocated heap space
	InteriorPointer Kind = "interior-pointer" // a pointer into the middle of a block
	WildPointer     Kind = "wild-pointer"     // a pointer outside the runtime's memory
	TypeMismatch    Kind = "type-mismatch"    // memory contradicts a known type
	Unrooted        Kind = "unrooted"         // C holds a heap pointer that no root covers
)

// The kinds of fault that show in what a thread does, and not in what memory holds.
const (
	NoLock             Kind = "no-lock"             // C code uses the runtime or the heap without the runtime's lock
	UnregisteredThread Kind = "unregistered-thread" // on a thread that the runtime does not know
	Noalloc            Kind = "noalloc"             // a function that promised not to allocate or raise does
	Unfilled           Kind = "unfilled"            // the collector can reach fields that were never set
	Overrun            Kind = "overrun"             // an access lies past the end of its block
)

// rank orders kinds from causes to symptoms: an overrun or a lost store makes
// pointers dangle later, and a dangling pointer then seems to be anything.
// A runtime's own kinds come last.
func (k Kind) rank() int {
	order := []Kind{
		UnregisteredThread, NoLock, BadHeader, BadPadding, BadCustom, BadClosure, MissingBarrier, BadRoot,
		Dangling, InteriorPointer, WildPointer, BadMalloc, TypeMismatch, Unrooted,
	}
	if i := slices.Index(order, k); i >= 0 {
		return i
	}
	return len(order)
}

// A Finding is one fault, and how many others seem to share its cause.
type Finding struct {
	Severity Severity `json:"severity"`
	Kind     Kind     `json:"kind"`

	// Addr is the malformed block, or else the word that holds the bad pointer.
	Addr core.Addr `json:"addr"`

	// Path leads from a root to the fault. It is "" if none does.
	Path string `json:"path"`

	Message  string   `json:"message"`            // what is wrong, in a sentence
	Evidence []string `json:"evidence,omitempty"` // the bytes, the neighbour...
	Cause    string   `json:"cause,omitempty"`    // the likely mistake
	Fix      string   `json:"fix,omitempty"`

	// Count is the size of the group, this finding included. Others has the
	// addresses of the next few.
	Count  int         `json:"count"`
	Others []core.Addr `json:"others,omitempty"`
}

// A Report is the result of checking one target.
type Report struct {
	Findings []Finding `json:"findings"`
	Blocks   int64     `json:"blocks"` // how many were checked

	// Skipped says which checks could not be made, and why.
	Skipped []string `json:"skipped,omitempty"`

	// Notes are observations that are not faults.
	Notes []string `json:"notes,omitempty"`
}

// Count returns the number of faults of a severity, in all groups.
func (r Report) Count(s Severity) int {
	n := 0
	for _, f := range r.Findings {
		if f.Severity == s {
			n += f.Count
		}
	}
	return n
}

const (
	maxOthers = 8
	maxGroups = 20 // of one kind: past that, the heap is rubble
)

// Groups gathers findings by cause. The zero value is empty.
type Groups struct {
	findings []Finding
	index    map[groupKey]int
	perKind  map[Kind]int
}

type groupKey struct {
	severity Severity
	kind     Kind
	cause    string
}

// Add records a fault at addr. Faults that agree in severity, kind and cause
// make one group, and describe is called only for the first, to fill in its
// text. Past 20 groups of one kind, the rest make a last group together.
func (g *Groups) Add(severity Severity, kind Kind, cause string, addr core.Addr, describe func(*Finding)) {
	if g.index == nil {
		g.index, g.perKind = map[groupKey]int{}, map[Kind]int{}
	}
	key := groupKey{severity, kind, cause}
	if _, ok := g.index[key]; !ok && g.perKind[kind] >= maxGroups {
		key.cause = "\x00the rest"
	}
	if i, ok := g.index[key]; ok {
		f := &g.findings[i]
		f.Count++
		if len(f.Others) < maxOthers {
			f.Others = append(f.Others, addr)
		}
		return
	}
	f := Finding{Severity: severity, Kind: kind, Addr: addr, Count: 1}
	describe(&f)
	g.index[key] = len(g.findings)
	g.perKind[kind]++
	g.findings = append(g.findings, f)
}

// Findings returns one finding for each group: errors before warnings, causes
// before symptoms, and otherwise in the order added.
func (g *Groups) Findings() []Finding {
	findings := append([]Finding{}, g.findings...)
	slices.SortStableFunc(findings, compareFindings)
	return findings
}

func compareFindings(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.Kind.rank(), b.Kind.rank()))
}

// Merge adds findings to r, in the order of [Groups.Findings].
func (r *Report) Merge(findings []Finding) {
	r.Findings = append(r.Findings, findings...)
	slices.SortStableFunc(r.Findings, compareFindings)
}
