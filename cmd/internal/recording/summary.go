package recording

import (
	"cmp"
	"slices"
)

// A Summary says where most of a profile is. Values are nanoseconds, or bytes.
type Summary struct {
	Event    Event   `json:"event"`
	Program  string  `json:"program"`
	Duration float64 `json:"seconds"`
	Counts
	Total    int64 `json:"total"`
	Survived int64 `json:"survived,omitempty"`
	// Idle is the time of threads that slept with no frame of the program on their
	// stacks, as the runtime's helpers do. It is in no other figure.
	Idle int64 `json:"idle,omitempty"`
	// Collector divides the time in the collector by its work.
	Collector []Part `json:"collector"`
	// Waits divides the time that threads slept by what they waited for.
	Waits     []Part     `json:"waits,omitempty"`
	Functions []Function `json:"functions"`
	Lines     []Line     `json:"lines"`
	Notes     []string   `json:"notes,omitempty"`
}

// A Part is a named part of the total.
type Part struct {
	Name  string `json:"name"`
	Value int64  `json:"value"`
}

// A Function has Self where it was innermost, and Total where it was on the stack.
// For allocation and for a wait, the runtime's frames do not count as innermost.
type Function struct {
	Name  string `json:"name"`
	Self  int64  `json:"self"`
	Total int64  `json:"total"`
}

// A Line is a line of the program's own code. Its value includes the libraries
// and the runtime that it called, but not the program's own functions.
type Line struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	// Position is the line as it is shown; see [Frame.Position].
	Position string `json:"position"`
	Value    int64  `json:"value"`
	Survived int64  `json:"survived,omitempty"`
	// In is what the line called, if most of its value lies in that.
	In string `json:"in,omitempty"`
}

// Summarise returns the summary, whose lists have the largest first.
func (p *Profile) Summarise() Summary {
	sum := Summary{Event: p.Event, Program: p.Program, Duration: p.Duration.Seconds(), Counts: p.Counts, Notes: p.Notes}
	collector, waits, self := totals{}, totals{}, totals{}
	total, lastStack := map[string]int64{}, map[string]int{}
	lines := map[Frame]*lineTotals{}
	for _, s := range p.Stacks {
		sum.Idle += s.Value
	}
	busy := p.Busy()
	for i := range busy {
		s := &busy[i]
		sum.Idle -= s.Value
		sum.Total += s.Value
		sum.Survived += s.Survived
		if s.Wait == "" && p.Event != Alloc {
			collector.add(s.Collector, s.Value)
		}
		waits.add(s.Wait, s.Value)
		self.add(p.innermost(s), s.Value)
		for _, f := range s.Frames {
			if lastStack[f.Function] != i+1 { // a function that recurses counts once
				lastStack[f.Function] = i + 1
				total[f.Function] += s.Value
			}
		}
		addLine(lines, s)
	}
	sum.Collector, sum.Waits, sum.Functions, sum.Lines = collector.sorted(), waits.sorted(), []Function{}, sortedLines(lines)
	for _, part := range self.sorted() {
		sum.Functions = append(sum.Functions, Function{Name: part.Name, Self: part.Value, Total: total[part.Name]})
	}
	return sum
}

// Busy returns the stacks less those of threads that slept with no frame of the
// program, unless it has no such frames at all.
func (p *Profile) Busy() []Stack {
	inProgram := func(s Stack) bool { return slices.ContainsFunc(s.Frames, (*Frame).managed) }
	hasProgram := slices.ContainsFunc(p.Stacks, inProgram)
	return slices.DeleteFunc(slices.Clone(p.Stacks), func(s Stack) bool { return hasProgram && s.Wait != "" && !inProgram(s) })
}

// innermost returns the function that a stack's value is charged to.
func (p *Profile) innermost(s *Stack) string {
	if len(s.Frames) == 0 {
		return ""
	}
	i := -1
	if p.Event == Alloc || s.Wait != "" {
		i = slices.IndexFunc(s.Frames, (*Frame).managed)
	}
	if i < 0 {
		i = slices.IndexFunc(s.Frames, func(f *Frame) bool { return f.Kind != Marker })
	}
	return s.Frames[max(i, 0)].Function
}

// totals adds up values by name.
type totals map[string]int64

func (t totals) add(name string, value int64) {
	if name != "" && value > 0 {
		t[name] += value
	}
}

func (t totals) sorted() []Part {
	parts := []Part{}
	for name, value := range t {
		parts = append(parts, Part{name, value})
	}
	slices.SortFunc(parts, func(a, b Part) int { return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Name, b.Name)) })
	return parts
}

type lineTotals struct {
	Line
	callees     totals
	approximate bool
}

// addLine charges a stack to its innermost line of the program's own code, or failing
// that of a library, or of anything. Once stripped, a function that calls nothing has no line.
func addLine(lines map[Frame]*lineTotals, s *Stack) {
	i := -1
	for _, kind := range []FrameKind{Own, Library, Native} {
		if i < 0 {
			i = slices.IndexFunc(s.Frames, func(f *Frame) bool { return f.Kind == kind && f.Position() != "" })
		}
	}
	if i < 0 {
		return
	}
	f := s.Frames[i]
	key := Frame{Function: f.Function, File: f.File, Line: f.Line}
	if lines[key] == nil {
		lines[key] = &lineTotals{Line: Line{Function: f.Function, File: f.File, Line: f.Line}, callees: totals{}}
	}
	line := lines[key]
	line.Value += s.Value
	line.Survived += s.Survived
	line.approximate = line.approximate || f.Approximate
	line.callees.add(callee(s, i), s.Value)
}

// callee says in a few words what frame i of a stack called.
func callee(s *Stack, i int) string {
	const glue = "caml_c_call"
	switch {
	case s.Wait != "":
		return "a wait for " + s.Wait
	case s.Collector != "":
		return "the collector"
	}
	for _, f := range slices.Backward(s.Frames[:i]) {
		if f.Function != glue {
			return f.Function
		}
	}
	return ""
}

func sortedLines(lines map[Frame]*lineTotals) []Line {
	sorted := []Line{}
	for key, line := range lines {
		key.Approximate = line.approximate
		line.Position = key.Position()
		if callees := line.callees.sorted(); len(callees) > 0 && 2*callees[0].Value > line.Value {
			line.In = callees[0].Name
		}
		sorted = append(sorted, line.Line)
	}
	slices.SortFunc(sorted, func(a, b Line) int {
		return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Position, b.Position), cmp.Compare(a.Function, b.Function))
	})
	return sorted
}
