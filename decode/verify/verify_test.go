package verify

import (
	"slices"
	"strconv"
	"testing"

	"github.com/camlscope/camlscope/core"
)

func TestCausesComeBeforeSymptoms(t *testing.T) {
	var g Groups
	g.Add(Warning, WildPointer, "", 8, func(*Finding) {})
	g.Add(Error, "another runtime's", "", 32, func(*Finding) {})
	g.Add(Error, Dangling, "", 16, func(*Finding) {})
	g.Add(Error, BadHeader, "", 24, func(*Finding) {})
	var got []Kind
	for _, f := range g.Findings() {
		got = append(got, f.Kind)
	}
	if want := []Kind{BadHeader, Dangling, "another runtime's", WildPointer}; !slices.Equal(got, want) {
		t.Errorf("order is %v, want %v", got, want)
	}
}

func TestGroupsAreBoundedAndLoseNoCount(t *testing.T) {
	var g Groups
	described := 0
	for i := range 10000 {
		g.Add(Error, Dangling, strconv.Itoa(i%100), core.Addr(i), func(*Finding) { described++ })
	}
	report := Report{Findings: g.Findings()}
	if len(report.Findings) != maxGroups+1 || described != maxGroups+1 {
		t.Errorf("%d groups, %d described; want %d", len(report.Findings), described, maxGroups+1)
	}
	if first := report.Findings[0]; first.Count != 100 || len(first.Others) != maxOthers {
		t.Errorf("first group has count %d and %d others", first.Count, len(first.Others))
	}
	if report.Count(Error) != 10000 || report.Count(Warning) != 0 {
		t.Errorf("counted %d errors and %d warnings", report.Count(Error), report.Count(Warning))
	}
}
