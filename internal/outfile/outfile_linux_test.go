package outfile

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

// What has no name while it is written cannot be left behind by any signal.
func TestUnfinishedFileHasNoName(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	for earlier, text := range []string{"new", "replaced"} {
		err := Write(path, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			if entries, _ := os.ReadDir(dir); len(entries) != earlier {
				t.Errorf("while writing, the folder has %v", entries)
			}
			return err
		})
		got, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(dir)
		if err != nil || string(got) != text || len(entries) != 1 {
			t.Fatalf("got %q and %v among %v", got, err, entries)
		}
		if info, _ := entries[0].Info(); info.Mode() != 0o600 {
			t.Errorf("its mode is %v", info.Mode())
		}
	}
}
