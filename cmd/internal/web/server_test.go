package web

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestPanicLeavesTheExplorerUsable(t *testing.T) {
	calls := 0
	server := httptest.NewServer(api(&server{}, func(*http.Request) (int, error) {
		calls++
		if calls == 1 {
			panic(http.ErrAbortHandler)
		}
		return calls, nil
	}))
	defer server.Close()
	if response, err := http.Get(server.URL); err == nil {
		response.Body.Close()
		t.Fatal("the first request did not fail")
	}
	response, err := http.Get(server.URL)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("the second request gives %v, %v", response, err)
	}
	response.Body.Close()
}
