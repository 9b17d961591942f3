package main

import (
	"os"
	"testing"
)

func TestReferenceIsCurrent(t *testing.T) {
	if stored, err := os.ReadFile("../../../docs/commands.md"); err != nil || string(stored) != markdown() {
		t.Errorf("docs/commands.md is stale (%v); run: go run ./cmd/internal/manual > docs/commands.md", err)
	}
}
