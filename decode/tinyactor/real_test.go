package tinyactor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/tinyactor"
	"github.com/camlscope/camlscope/internal/fixture"
)

// TestRealVM needs CAMLSCOPE_TINYACTOR to name a folder in which tinyactor has
// been built. The VM's own print is the oracle for the messages.
func TestRealVM(t *testing.T) {
	root := os.Getenv("CAMLSCOPE_TINYACTOR")
	if root == "" {
		t.Skip("CAMLSCOPE_TINYACTOR is not set")
	}
	tavm, program := filepath.Join(root, "tavm"), filepath.Join(t.TempDir(), "hoard.tabc")
	fixture.Run(t, root, tavm, "lib/bootstrap.tabc", fixture.Path("tinyactor/hoard.ta"), program)
	// With one worker, a program whose actors all wait stays alive.
	process := fixture.Executable{Command: []string{fixture.Need(t, "env"), "NWORKERS=1", tavm, program}}.Start(t)
	vm := open(t, process.KernelCore(t))

	hoarder := list(t, vm, tinyactor.Query{})[0]
	var mailbox []string
	for _, message := range hoarder.Mailbox {
		mailbox = append(mailbox, strings.Trim(fmt.Sprint(message), `"`))
	}
	if want := process.Lines; !slices.Equal(mailbox, want) {
		t.Errorf("the mailbox holds %q, but the VM printed %q", mailbox, want)
	}
	const list = 1000 * 24
	if got := calls(hoarder); !strings.HasPrefix(got, "hoard<outer<lambda#") || hoarder.LiveBytes < list || hoarder.LiveBytes > list+500 {
		t.Errorf("the hoarder is in %s, with %d live bytes", got, hoarder.LiveBytes)
	}
	if got := findings(t, vm); got != "warning stale-parent actor2.stack.(2)" {
		t.Errorf("verify found %q", got)
	}
}
