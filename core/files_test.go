package core

import (
	"os"
	"path/filepath"
	"testing"
)

func TestARootThatIsALinkIsNotFollowedAgain(t *testing.T) {
	root := filepath.Join(t.TempDir(), "root")
	if err := os.Symlink(t.TempDir(), root); err != nil {
		t.Fatal(err)
	}
	if got, want := underRoot(root, "/usr/../lib"), filepath.Join(root, "lib"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
