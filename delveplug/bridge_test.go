package delveplug

import "testing"

const sampleRequest = "print $rax\n41 42 1\n42 Rip:16:0x10 Rsp:7:0x20 Rax:0:0x55 Rflags:49:0x246"

func TestParseRequest(t *testing.T) {
	r, err := parseRequest(sampleRequest)
	if err != nil || r.line != "print $rax" || r.process.PID != 41 || r.thread != 42 || r.frame != 1 {
		t.Fatalf("got %+v, %v", r, err)
	}
	if regs := r.process.Threads[0].Regs; regs.PC != 0x10 || regs.SP != 0x20 || regs.GP[0] != 0x55 {
		t.Errorf("got %+v", regs)
	}
}

func FuzzParseRequest(f *testing.F) {
	f.Add(sampleRequest)
	f.Add("x\n1 1 0\n1 Rax:-1:0")
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := parseRequest(text); err == nil && len(r.process.Threads) == 0 {
			t.Error("a request without threads was accepted")
		}
	})
}
