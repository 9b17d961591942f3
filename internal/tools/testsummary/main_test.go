package main

import (
	"strings"
	"testing"
)

func TestSummary(t *testing.T) {
	const events = `
{"Action":"output","Package":"p","Test":"TestQuiet","Output":"    a_test.go:3: chatter\n"}
{"Action":"pass","Package":"p","Test":"TestQuiet"}
{"Action":"output","Package":"p","Test":"TestTool","Output":"    a_test.go:5: needs clang\n"}
{"Action":"skip","Package":"p","Test":"TestTool"}
{"Action":"skip","Package":"p","Test":"TestRoot"}
{"Action":"output","Package":"p","Test":"TestWrong","Output":"    a_test.go:9: got 1\n"}
{"Action":"fail","Package":"p","Test":"TestWrong"}
{"Action":"output","Package":"p","Test":"TestHangs","Output":"panic: test timed out\n"}
{"Action":"output","Package":"p","Output":"FAIL\tp\n"}
{"Action":"fail","Package":"p"}`
	const want = `    a_test.go:9: got 1
FAIL	p
--- UNFINISHED: TestHangs
panic: test timed out

1 passed, 1 failed, 2 skipped
    1 skipped for lack of clang
    1 skipped that do not apply here
To install what is lacking, on Debian 12 as root: scripts/setup
`
	var out strings.Builder
	if err := summarize(strings.NewReader(events), &out); err != nil || out.String() != want {
		t.Errorf("got %v and:\n%s", err, &out)
	}
}
