package lua

import (
	"maps"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/stack"
)

// A sampler gives a native frame a site with no detail. That of a Lua call is
// one more than its index in named.
type sampler struct {
	*vm
	unwinder *unwind.Unwinder
	native   lang.Sampler
	named    []stack.Frame
	indices  map[[2]core.Addr]int // by the sites of a call and of its caller, which names it
}

func (r runtime) Sampler() (lang.Sampler, error) {
	return &sampler{vm: r.vm, unwinder: unwind.New(r.vm.proc), native: lang.NativeSampler(r.vm.proc), indices: map[[2]core.Addr]int{}}, nil
}

func (s *sampler) Walk(t core.Thread, out *lang.Stack) {
	native, whole := lang.Unwind(s.unwinder, t, lang.MaxSites)
	out.Whole = whole
	holders := s.findHolders(native)
	called := map[*lang.Frame][]lang.Site{}
	for _, thread := range s.threadsAmong(slices.Collect(maps.Keys(holders))) {
		calls, err := thread.calls()
		out.Whole = out.Whole && err == nil
		for _, r := range thread.runs(calls, holders) {
			for i := r.from; i < r.to && !calls[i].callee.isNil(); i++ {
				called[r.native] = append(called[r.native], s.site(thread, calls, i))
			}
		}
	}
	for _, f := range native {
		for _, site := range append(called[f], lang.Site{PC: f.Site()}) {
			if !out.Add(site) {
				out.Whole = false
				return
			}
		}
	}
}

// site names a call at once, since its function may be collected before Describe is called.
func (s *sampler) site(t thread, calls []call, i int) lang.Site {
	key := [2]core.Addr{t.site(calls[i])}
	if i+1 < len(calls) && calls[i].status&t.callIsTail == 0 {
		key[1] = t.site(calls[i+1])
	}
	index, known := s.indices[key]
	if !known {
		index, s.named = len(s.named), append(s.named, t.frame(calls, i))
		s.indices[key] = index
	}
	return lang.Site{PC: key[0], Detail: uint64(index + 1)}
}

func (s *sampler) Describe(site lang.Site) lang.SiteInfo {
	if site.Detail == 0 {
		return s.native.Describe(site)
	}
	return lang.SiteInfo{Frames: slices.Clone(s.named[site.Detail-1 : site.Detail])}
}
