package web

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
)

// panicky fails on its first report.
type panicky struct {
	Target
	calls int
}

func (*panicky) Guard(work func() error) error { return work() }

func (p *panicky) JSON(context.Context, string, ...string) ([]byte, error) {
	p.calls++
	if p.calls == 1 {
		panic(http.ErrAbortHandler)
	}
	return []byte("{}"), nil
}

func TestPanicLeavesTheExplorerUsable(t *testing.T) {
	server := httptest.NewServer(Handler(t.Context(), &panicky{}))
	defer server.Close()
	if response, err := http.Get(server.URL + "/api/report/info"); err == nil {
		response.Body.Close()
		t.Fatal("the first request did not fail")
	}
	response, err := http.Get(server.URL + "/api/report/info")
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("the second request gives %v, %v", response, err)
	}
	response.Body.Close()
}
