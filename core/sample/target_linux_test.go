package sample

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/camlscope/camlscope/core"
)

func TestParseCPUs(t *testing.T) {
	if got := parseCPUs("0-2,5,8-9\n"); !slices.Equal(got, []int{0, 1, 2, 5, 8, 9}) {
		t.Errorf("got %v", got)
	}
}

func TestASampleHidesTheRunningStackUntilTheNextFocus(t *testing.T) {
	// Once cat has echoed, it has been loaded.
	cat := exec.CommandContext(t.Context(), "cat")
	in, _ := cat.StdinPipe()
	out, _ := cat.StdoutPipe()
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(nil, cat.Start())
	t.Cleanup(func() { _ = cat.Wait() }) // it has been killed
	must(in.Write([]byte{'\n'}))
	must(out.Read(make([]byte, 1)))

	target, err := Attach(cat.Process.Pid, core.Options{})
	must(nil, err)
	defer target.Close()
	must(target.Reload(false))
	p := target.Process()
	var sp core.Addr // the foot of the highest writable mapping, which is the stack
	for _, m := range p.Mappings() {
		if m.Perm&core.Write != 0 {
			sp = m.Start
		}
	}

	target.Focus(&Sample{Thread: core.Thread{Regs: core.Regs{SP: sp}}, Stack: []byte("a sample")})
	if got, err := p.Bytes(sp, 8); string(got) != "a sample" || target.ReadBeyondSample() {
		t.Errorf("within the sample: %q, %v", got, err)
	}
	if _, err := p.Word(sp + 8); err != nil || !target.ReadBeyondSample() {
		t.Errorf("a read beyond the sample went unnoticed: %v", err)
	}
	target.Focus(nil)
	if got, err := p.Word(sp); got != 0 || err != nil {
		t.Errorf("afterwards: %#x, %v", got, err)
	}
	if replaced, err := target.Reload(false); replaced || err != nil {
		t.Errorf("reloading the same modules: %v, %v", replaced, err)
	}
}
