package code

import "github.com/camlscope/camlscope/core"

// ShortestCaller returns the shortest name that the calls in [start, end) give the
// function they are in, or "". It reports whether only allocations give that name.
func (r *Index) ShortestCaller(start, end core.Addr) (name string, allocatesOnly bool) {
	const enough = 32
	calls := r.Descriptors(start, end)
	for i := range calls[:min(len(calls), enough)] {
		own, allocation := r.ownLocation(&calls[i]).Function, calls[i].flags&allocates != 0
		switch {
		case own == name:
			allocatesOnly = allocatesOnly && allocation
		case own != "" && (name == "" || len(own) < len(name)):
			name, allocatesOnly = own, allocation
		}
	}
	return name, allocatesOnly
}
