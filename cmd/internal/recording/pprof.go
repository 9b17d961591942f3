package recording

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// The sample types of each event. The first counts samples, and the second is the default.
var sampleTypes = map[Event][]*profile.ValueType{
	CPU:   {{Type: "samples", Unit: "count"}, {Type: "cpu", Unit: "nanoseconds"}},
	Wall:  {{Type: "samples", Unit: "count"}, {Type: "wall", Unit: "nanoseconds"}},
	Alloc: {{Type: "samples", Unit: "count"}, {Type: "alloc_space", Unit: "bytes"}, {Type: "survived_space", Unit: "bytes"}},
}

// The keys of labels.
const (
	threadLabel     = "thread"
	threadNameLabel = "thread_name"
	domainLabel     = "domain"
	collectorLabel  = "collector"
	waitLabel       = "waits_for"
	lateLabel       = "late"
)

// countsComment is the form in which Counts are kept among a profile's comments.
const countsComment = "samples: %d, lost: %d, truncated: %d, late: %d, shortened: %d"

// WritePprof writes the profile in pprof's gzipped format. Its frames have no
// addresses, so the profiles of different processes merge.
//
// pprof has no field for a frame's kind, or for an approximate line. They are in
// the build id of its mapping, which is otherwise only used to find symbols.
func (p *Profile) WritePprof(w io.Writer) error {
	b := pprofBuilder{program: p.Program, locations: map[string]*profile.Location{}, functions: map[[2]string]*profile.Function{}, ids: map[*Frame]int{}}
	out := &b.profile
	for _, t := range sampleTypes[p.Event] {
		out.SampleType = append(out.SampleType, &profile.ValueType{Type: t.Type, Unit: t.Unit}) // writing changes them
	}
	out.DefaultSampleType = out.SampleType[1].Type
	out.PeriodType, out.Period = &profile.ValueType{Type: string(p.Event), Unit: "nanoseconds"}, int64(p.Period)
	if p.Event == Alloc {
		out.PeriodType, out.Period = &profile.ValueType{Type: "space", Unit: "bytes"}, 1
	}
	out.TimeNanos, out.DurationNanos = p.Start.UnixNano(), int64(p.Duration)
	out.Comments = append([]string{fmt.Sprintf(countsComment, p.Samples, p.Lost, p.Truncated, p.Late, p.Shortened)}, p.Notes...)
	b.mapping("")
	for _, s := range p.Stacks {
		values := []int64{s.Samples, s.Value, s.Survived}[:len(out.SampleType)]
		out.Sample = append(out.Sample, &profile.Sample{Location: b.stack(s.Frames), Value: values, Label: s.pprofLabels()})
	}
	return out.Write(w)
}

func (l Labels) pprofLabels() map[string][]string {
	labels := map[string][]string{}
	set := func(key, value string) {
		if value != "" {
			labels[key] = []string{value}
		}
	}
	if l.Thread != 0 {
		set(threadLabel, strconv.Itoa(l.Thread))
	}
	if l.Late {
		set(lateLabel, "true")
	}
	set(threadNameLabel, l.ThreadName)
	set(domainLabel, l.Domain)
	set(collectorLabel, l.Collector)
	set(waitLabel, l.Wait)
	return labels
}

type pprofBuilder struct {
	program   string
	profile   profile.Profile
	ids       map[*Frame]int
	locations map[string]*profile.Location // by the ids of their frames
	functions map[[2]string]*profile.Function
}

// stack returns a location for each frame and those inlined into it.
func (b *pprofBuilder) stack(frames []*Frame) (locations []*profile.Location) {
	var key []byte
	first := 0
	for i, f := range frames {
		if b.ids[f] == 0 {
			b.ids[f] = len(b.ids) + 1
		}
		key = append(strconv.AppendInt(key, int64(b.ids[f]), 36), ' ')
		if f.Inlined && i < len(frames)-1 {
			continue
		}
		if b.locations[string(key)] == nil {
			b.locations[string(key)] = b.location(frames[first : i+1])
		}
		locations = append(locations, b.locations[string(key)])
		key, first = key[:0], i+1
	}
	return locations
}

func (b *pprofBuilder) location(frames []*Frame) *profile.Location {
	loc := &profile.Location{ID: uint64(len(b.profile.Location) + 1)}
	var kinds []string
	for _, f := range frames {
		loc.Line = append(loc.Line, profile.Line{Function: b.function(f), Line: int64(f.Line)})
		kind := string(f.Kind)
		if f.Approximate {
			kind += "~"
		}
		kinds = append(kinds, kind)
	}
	loc.Mapping = b.mapping(strings.Join(kinds, " "))
	b.profile.Location = append(b.profile.Location, loc)
	return loc
}

func (b *pprofBuilder) mapping(kinds string) *profile.Mapping {
	i := slices.IndexFunc(b.profile.Mapping, func(m *profile.Mapping) bool { return m.BuildID == kinds })
	if i >= 0 {
		return b.profile.Mapping[i]
	}
	m := &profile.Mapping{
		ID: uint64(len(b.profile.Mapping) + 1), File: b.program, BuildID: kinds,
		HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
	}
	b.profile.Mapping = append(b.profile.Mapping, m)
	return m
}

func (b *pprofBuilder) function(f *Frame) *profile.Function {
	key := [2]string{f.Function, f.File}
	if b.functions[key] == nil {
		// With no system name, pprof does not take M.(fun) for C++ and drop its parentheses.
		b.functions[key] = &profile.Function{ID: uint64(len(b.functions) + 1), Name: f.Function, Filename: f.File}
		b.profile.Function = append(b.profile.Function, b.functions[key])
	}
	return b.functions[key]
}

// fromPprof reads any pprof profile of time or bytes, by its default sample type.
func fromPprof(in *profile.Profile) (*Profile, error) {
	if len(in.SampleType) == 0 {
		return nil, errors.New("it has no sample types")
	}
	column := func(name string) int {
		return slices.IndexFunc(in.SampleType, func(t *profile.ValueType) bool { return t.Type == name })
	}
	main := column(in.DefaultSampleType)
	if main < 0 {
		main = len(in.SampleType) - 1
	}
	p := &Profile{Event: Event(in.SampleType[main].Type), Start: time.Unix(0, in.TimeNanos), Duration: time.Duration(in.DurationNanos), Notes: in.Comments}
	switch unit := in.SampleType[main].Unit; {
	case p.Event == "alloc_space":
		p.Event = Alloc
	case unit == "bytes":
		p.Event = Retained
	case unit != "nanoseconds":
		p.Event = Counted
	case p.Event != Wall:
		p.Event = CPU
	}
	if len(in.Mapping) > 0 {
		p.Program = in.Mapping[0].File
	}
	locations := map[*profile.Location][]*Frame{}
	for _, loc := range in.Location {
		locations[loc] = framesOf(loc)
	}
	for _, s := range in.Sample {
		valueOf := func(i int) int64 {
			if i < 0 {
				return 0
			}
			return s.Value[i]
		}
		stack := Stack{Labels: labelsOf(s), Samples: valueOf(column("samples")), Value: s.Value[main], Survived: valueOf(column("survived_space"))}
		for _, loc := range s.Location {
			stack.Frames = append(stack.Frames, locations[loc]...)
		}
		p.Stacks, p.Samples = append(p.Stacks, stack), p.Samples+stack.Samples
	}
	if len(p.Notes) > 0 {
		var c Counts
		if _, err := fmt.Sscanf(p.Notes[0], countsComment, &c.Samples, &c.Lost, &c.Truncated, &c.Late, &c.Shortened); err == nil {
			p.Counts, p.Notes = c, p.Notes[1:]
		}
	}
	return p, nil
}

func framesOf(loc *profile.Location) (frames []*Frame) {
	var kinds []string
	if loc.Mapping != nil {
		kinds = strings.Fields(loc.Mapping.BuildID)
	}
	for i, line := range loc.Line {
		f := &Frame{Line: int(line.Line), Kind: Own, Inlined: i < len(loc.Line)-1}
		if line.Function != nil {
			f.Function, f.File = cmp.Or(line.Function.Name, line.Function.SystemName), line.Function.Filename
		}
		if i < len(kinds) {
			kind, approximate := strings.CutSuffix(kinds[i], "~")
			if slices.Contains([]FrameKind{Own, Library, Native, Marker}, FrameKind(kind)) {
				f.Kind, f.Approximate = FrameKind(kind), approximate
			}
		}
		frames = append(frames, f)
	}
	if frames == nil {
		return []*Frame{{Function: fmt.Sprintf("%#x", loc.Address), Kind: Native}}
	}
	return frames
}

func labelsOf(s *profile.Sample) Labels {
	get := func(key string) string { return strings.Join(s.Label[key], ",") }
	thread, _ := strconv.Atoi(get(threadLabel))
	return Labels{
		Thread: thread, ThreadName: get(threadNameLabel), Domain: get(domainLabel),
		Collector: get(collectorLabel), Wait: get(waitLabel), Late: get(lateLabel) != "",
	}
}
