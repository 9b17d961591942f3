package core_test

import (
	"testing"

	"github.com/camlscope/camlscope/core"
)

func TestIsPlatform(t *testing.T) {
	for name, want := range map[string]bool{
		"libc.so.6": true, "libc-2.31.so": true, "libm.so.6": true, "libstdc++.so.6.0.30": true, "libgcc_s-8-20210514.so.1": true,
		"ld-2.31.so": true, "ld-linux-x86-64.so.2": true, "ld-linux-aarch64.so.1": true, "ld-musl-x86_64.so.1": true, "libc.musl-x86_64.so.1": true,
		"libc-bindings.so": false, "libm.ocaml.so": false, "ld-plugin.so": false, "libcrypto.so.3": false, "libc": false,
	} {
		if got := (&core.Module{Path: "/lib/" + name}).IsPlatform(); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
